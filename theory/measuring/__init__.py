"""Theorem 1 by experiment: the excess risk of any learner on any model."""
