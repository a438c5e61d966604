"""The classifier: all that lies between a user's images and the paper's networks."""
