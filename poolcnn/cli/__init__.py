"""The `poolcnn` command."""

from .app import main

__all__ = ["main"]
