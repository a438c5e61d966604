"""How an image becomes the array that a network scans."""
