"""A fitted classifier as plain data, and its answers. It imports nothing of training."""
