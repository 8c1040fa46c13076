"""The float graph: what the trainer and the importers make, and the quantiser reads.

Every float operator of `midge.ops` can be imported from here, by the name that model files give it.
"""

from importlib import import_module
from typing import Any

from midge.graph.input_range import InputRange
from midge.graph.op import Op, Shape, operator_in
from midge.graph.structure import Graph, Grid, Input, Node, Outputs, State, every_class
from midge.graph.window import Window

__all__ = ["Graph", "Grid", "Input", "InputRange", "Node", "Op", "Outputs", "Shape", "State", "Window"]
__all__ += ["every_class"]


def __getattr__(name: str) -> Any:
    return import_module("midge.graph.features") if name == "features" else operator_in("graph", name)
