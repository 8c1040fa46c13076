"""Operators that only move or pick values, and so mean the same in floats and in integers."""

from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np

from midge.errors import require
from midge.graph.structure import Op, Shape
from midge.graph.window import Window


@dataclass(frozen=True)
class Reshape(Op, stored_as="graph.Reshape"):
    to: Shape

    def shape(self, *inputs: Shape) -> Shape:
        require(min(self.to) > 0 and prod(self.to) == prod(inputs[0]), f"{inputs[0]} cannot become {self.to}")
        return self.to

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0].reshape(-1, *self.to)


@dataclass(frozen=True)
class Transpose(Op, stored_as="graph.Transpose"):
    axes: tuple[int, int, int]

    def shape(self, *inputs: Shape) -> Shape:
        require(sorted(self.axes) == [0, 1, 2], f"{self.axes} is not an order of three axes")
        return inputs[0][self.axes[0]], inputs[0][self.axes[1]], inputs[0][self.axes[2]]

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0].transpose(0, *(axis + 1 for axis in self.axes))


@dataclass(frozen=True)
class Concat(Op, stored_as="graph.Concat"):
    """Joins its inputs along the channels."""

    def shape(self, *inputs: Shape) -> Shape:
        require(len({shape[:2] for shape in inputs}) == 1, f"cannot join the shapes {inputs}")
        return inputs[0][0], inputs[0][1], sum(shape[2] for shape in inputs)

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return np.concatenate(inputs, axis=3)


@dataclass(frozen=True)
class MaxPool(Op, stored_as="graph.MaxPool"):
    window: Window

    def shape(self, *inputs: Shape) -> Shape:
        return self.window.output(inputs[0], inputs[0][2])

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        x = inputs[0]
        patches = self.window.patches(x, -np.inf if x.dtype.kind == "f" else 0)
        # Over a few taps, NumPy's own reduction is several times slower.
        return reduce(
            np.maximum, (patches[:, :, :, row, column] for row, column in np.ndindex(self.window.size))
        )
