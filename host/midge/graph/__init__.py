"""The float graph: what the trainer and the importers make, and the quantiser reads."""

from midge.graph import features
from midge.graph.input_range import InputRange
from midge.graph.layout import Concat, MaxPool, Reshape, Transpose
from midge.graph.ops import Activation, Add, Affine, AveragePool, Conv, Dense, Depthwise, Softmax
from midge.graph.structure import Graph, Grid, Node, Op, Shape, every_class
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
    "InputRange",
    "MaxPool",
    "Node",
    "Op",
    "Reshape",
    "Shape",
    "Softmax",
    "Transpose",
    "Window",
    "every_class",
    "features",
]
