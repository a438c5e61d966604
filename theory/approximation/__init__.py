"""Lemma 18: ReLU networks of constant width in place of the g's of any model."""
