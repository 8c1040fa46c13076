"""A model, and its file."""

from midge.model.model import Model

__all__ = ["Model"]
