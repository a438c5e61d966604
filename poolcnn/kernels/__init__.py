"""The operations on feature maps, as JAX primitives with a lowering for each platform.

A map is an array (C, H, W, N): channels, rows, columns, images. How it lies in memory is left to
each lowering.
"""
