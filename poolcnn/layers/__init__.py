"""The kinds of layer, as objects and as pure functions."""
