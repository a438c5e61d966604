"""A network that scores every window of a large image, whatever the image's size."""
