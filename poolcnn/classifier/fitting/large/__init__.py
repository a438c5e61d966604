"""The fits for large images, in which held-out images choose how the images are read."""
