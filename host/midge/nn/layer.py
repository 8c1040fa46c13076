"""What all layers share.

A layer keeps nothing of a batch: `forward` returns the way back with its output, and gradients add up. So one
layer may be applied many times, as at each step of a series, and the passes undone in reverse.

Between layers a batch is (channels, rows, columns, examples). A small network has few channels, and with the
examples last every copy, sum and broadcast still runs over long stretches of memory.
"""

from collections.abc import Callable, Iterator

import numpy as np

from midge.errors import require
from midge.graph import Graph, Op, Shape
from midge.graph.rewrite import extended

MAX_WEIGHTS = 1 << 24  # in one layer: more than the flash of any board holds

# Given the output's gradient, adds to those of the layer's parameters, and returns the input's.
Backward = Callable[[np.ndarray], np.ndarray]
Pass = tuple[np.ndarray, Backward]


class Parameter:
    """An array that training changes. A network moves all of them into one buffer."""

    def __init__(self, value: np.ndarray, trained: bool = True) -> None:
        self.value = value
        self.gradient = np.zeros_like(value)
        self.trained = trained  # False for running statistics


class Layer:
    input_shape: Shape
    output_shape: Shape
    passes_gradient: bool  # False for a network's first layer, whose input learns nothing

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def build(self, shape: Shape, random: np.random.Generator) -> Shape:
        """Draw new parameters for inputs of this shape, and return the output's."""
        self.input_shape, self.passes_gradient = shape, True
        self.output_shape = self.create(shape, random)
        return self.output_shape

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        return shape

    def parameters(self) -> list[Parameter]:
        return [parameter for leaf in self.leaves() if leaf is not self for parameter in leaf.parameters()]

    def leaves(self) -> Iterator["Layer"]:
        """The layers that this one is made of."""
        yield self

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        raise NotImplementedError

    def op(self) -> Op:
        """The operator that does this layer's work at inference."""
        raise NotImplementedError

    def emit(self, graph: Graph) -> Graph:
        """The graph with this layer after it."""
        return extended(graph, self.op())


class Weighted(Layer):
    """A layer with one row of weights and one bias for each output channel."""

    weights: Parameter
    bias: Parameter

    def draw(self, outputs: int, inputs: int, random: np.random.Generator) -> None:
        """He et al. 2015, "Delving deep into rectifiers"."""
        count = outputs * inputs
        require(count <= MAX_WEIGHTS, f"it would have {count:,} weights, and the limit is {MAX_WEIGHTS:,}")
        self.weights = Parameter(random.normal(0, (2 / inputs) ** 0.5, (outputs, inputs)))
        self.bias = Parameter(np.zeros(outputs))

    def parameters(self) -> list[Parameter]:
        return [self.weights, self.bias]


def examples_last(x: np.ndarray, shape: Shape) -> np.ndarray:
    """A view of a batch with one example a row, as layers take it."""
    return x.reshape(len(x), *shape).transpose(3, 1, 2, 0)


def flatten(x: np.ndarray) -> np.ndarray:
    """A batch as one column an example, in the graph's order: row, column, channel."""
    return x.transpose(1, 2, 0, 3).reshape(-1, x.shape[3])


def unflatten(x: np.ndarray, shape: Shape) -> np.ndarray:
    return x.reshape(*shape, -1).transpose(2, 0, 1, 3)
