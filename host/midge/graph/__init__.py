"""The float graph: what the trainer and the importers make, and the quantiser reads."""

from midge.graph import features
from midge.graph.input_range import InputRange
from midge.graph.layout import Concat, MaxPool, Reshape, Transpose
from midge.graph.ops import Activation, Add, Affine, AveragePool, Conv, Dense, Depthwise, Softmax
from midge.graph.structure import Graph, Grid, Input, Node, Op, Outputs, Shape, State, every_class
from midge.graph.window import Window

__all__ = [
    "Activation",
    "Add",
    "Affine",
    "AveragePool",
    "Concat",
    "Conv",
    "Dense",
    "Depthwise",
    "Graph",
    "Grid",
    "Input",
    "InputRange",
    "MaxPool",
    "Node",
    "Op",
    "Outputs",
    "Reshape",
    "Shape",
    "Softmax",
    "State",
    "Transpose",
    "Window",
    "every_class",
    "features",
]
