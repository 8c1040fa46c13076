"""Readers that turn a TensorFlow Lite or ONNX file into a float graph."""

from midge.importers.imported import Imported
from midge.importers.read import read_model

__all__ = ["Imported", "read_model"]
