"""From a model to the one file that a board needs."""

from midge.exporter.module import LayerCost, Module, build_module, modules_by_board

__all__ = ["LayerCost", "Module", "build_module", "modules_by_board"]
