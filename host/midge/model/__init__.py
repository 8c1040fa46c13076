"""A model, and its file."""

from midge.model.make import make_model
from midge.model.model import Model, load

__all__ = ["Model", "load", "make_model"]
