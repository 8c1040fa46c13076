from math import prod

import numpy as np

from midge import graph
from midge.errors import require
from midge.graph import Shape
from midge.nn.layer import Layer, Pass, Weighted, flatten, unflatten


class Dense(Weighted):
    """Reads its input flat. With `inputs` None, it takes as many as it is given."""

    def __init__(self, inputs: int | None, outputs: int) -> None:
        self.inputs, self.outputs = inputs, outputs
        require(outputs > 0 and (inputs is None or inputs > 0), f"{self} needs sizes of at least 1")

    def __repr__(self) -> str:
        return f"Dense({self.inputs}, {self.outputs})"

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        require(self.inputs in (None, prod(shape)), f"it takes {self.inputs} values, not {prod(shape)}")
        self.draw(self.outputs, prod(shape), random)
        return 1, 1, self.outputs

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        columns = flatten(x)
        y = self.weights.value @ columns
        y += self.bias.value[:, None]

        def backward(gradient: np.ndarray) -> np.ndarray:
            flat = gradient[:, 0, 0]
            self.weights.gradient += flat @ columns.T
            self.bias.gradient += np.add.reduce(flat, 1)
            if not self.passes_gradient:
                return gradient
            return unflatten(self.weights.value.T @ flat, self.input_shape)

        return y[:, None, None], backward

    def op(self) -> graph.Op:
        return graph.Dense(self.weights.value.T.copy(), self.bias.value.copy())


class Flatten(Layer):
    """An image or a series as one vector, in row, column, channel order."""

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        return 1, 1, prod(shape)

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        return flatten(x)[:, None, None], lambda gradient: unflatten(gradient, self.input_shape)

    def op(self) -> graph.Op:
        return graph.Reshape(self.output_shape)
