"""A model, and its file."""

from midge.model.file import load
from midge.model.make import make_model
from midge.model.model import Model

__all__ = ["Model", "load", "make_model"]
