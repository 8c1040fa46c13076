"""The integer graph: exactly the arithmetic that a device does.

It starts with `Encode` and ends with `Decode`. Every node between has a grid, and stores 0..grid.top.
The operators of `midge.graph.layout` may stand in it too.
"""

from midge.integer import features
from midge.integer.ops import (
    INPUT_TYPES,
    LIMIT,
    ONE,
    Add,
    AveragePool,
    Conv,
    Curve,
    Decode,
    Depthwise,
    Encode,
    Lookup,
    Rescale,
    Softmax,
)
from midge.integer.proof import prove

__all__ = [
    "INPUT_TYPES",
    "LIMIT",
    "ONE",
    "Add",
    "AveragePool",
    "Conv",
    "Curve",
    "Decode",
    "Depthwise",
    "Encode",
    "Lookup",
    "Rescale",
    "Softmax",
    "features",
    "prove",
]
