"""Graphs of operators. The float graph and the integer graph share this structure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from midge.errors import require
from midge.graph.input_range import InputRange

# Height, width, channels. A series is (1, time, channels) and a vector is (1, 1, size).
Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Grid:
    """How a tensor is stored: whole numbers 0..top, each standing for (stored - zero) * scale."""

    scale: float
    zero: int
    top: int = 255


class Op:
    """An operator: a frozen dataclass of numbers, text, arrays and other such dataclasses."""

    def shape(self, *inputs: Shape) -> Shape:
        """The result's shape. Raises MidgeError where the inputs do not suit the operator."""
        return inputs[0]

    def macs(self, output: Shape) -> int:
        return 0

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        """The result in floats, for a batch. Integer operators run in `midge.simulator` instead."""
        raise NotImplementedError(type(self).__name__)


@dataclass(frozen=True)
class Node:
    op: Op
    inputs: tuple[int, ...]  # Value 0 is the graph's input, and node i makes value i + 1.
    grid: Grid | None = None  # In a float graph, set only where an imported file fixed it.


@dataclass(frozen=True)
class Graph:
    """Nodes in running order. The last one makes the output."""

    input_shape: Shape
    nodes: tuple[Node, ...]
    input_grid: Grid | None = None
    input_range: InputRange | None = None  # in a float graph that was trained through one

    @cached_property
    def shapes(self) -> list[Shape]:
        """The shape of every value, the input first."""
        shapes = [self.input_shape]
        for node in self.nodes:
            require(all(0 <= i < len(shapes) for i in node.inputs), "a layer reads a value not yet made")
            shapes.append(node.op.shape(*(shapes[i] for i in node.inputs)))
        return shapes

    @property
    def macs(self) -> int:
        return sum(node.op.macs(shape) for node, shape in zip(self.nodes, self.shapes[1:], strict=True))

    def values(self, x: np.ndarray) -> list[np.ndarray]:
        """Every value in floats, for a batch of inputs in raw units."""
        x = np.asarray(x, np.float32).reshape(-1, *self.input_shape)
        values = [self.input_range(x) if self.input_range else x]
        for node in self.nodes:
            values.append(node.op.forward(*(values[i] for i in node.inputs)))
        return values

    def __call__(self, x: np.ndarray, batch: int = 256) -> np.ndarray:
        """The outputs in floats, one flat row an input."""
        parts = [self.values(x[start : start + batch])[-1] for start in range(0, len(x), batch)]
        return np.concatenate(parts).reshape(len(x), -1)


def every_class(probabilities: np.ndarray) -> np.ndarray:
    """A classifier's outputs with one column a class. A single column is the second of two."""
    return np.hstack([1 - probabilities, probabilities]) if probabilities.shape[1] == 1 else probabilities
