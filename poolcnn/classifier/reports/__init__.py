"""Judging a fitted classifier: its scores, leaks into them, and explanations."""
