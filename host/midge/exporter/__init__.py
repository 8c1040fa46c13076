"""From a model to the one file that a board needs."""

from midge.exporter.library import build_library
from midge.exporter.module import LayerCost, Module, build_module, modules_by_board
from midge.exporter.trainable import build_trainable

__all__ = ["LayerCost", "Module", "build_library", "build_module", "build_trainable", "modules_by_board"]
