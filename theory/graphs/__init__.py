"""Lemmas 1 and 3 on ONNX graphs. Nothing here imports JAX."""
