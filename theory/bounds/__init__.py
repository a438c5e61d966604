"""Lemmas 6 and 9 to 17 and Theorem 1, as numbers."""
