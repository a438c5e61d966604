"""One training loop. `start`, `step` and `finish` are its parts, for a loop of your own."""

import lazy_loader

# Lazy, so that opening a model, which holds a `Recipe`, does not wait for optax.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
