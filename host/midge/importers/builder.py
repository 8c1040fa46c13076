"""The graph under construction, and the file's tensors as views of its values.

A file's tensor is an array of positions in a stored value. Reshaping, transposing, slicing and padding act on
those positions, with the NumPy call that acts on a constant, and so cost the device nothing. Values move only
when a layer needs an order that they do not have.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from midge.errors import require
from midge.graph import Grid, Node, Op, Shape
from midge.integer.proof import MAX_ELEMENTS

PADDING = -1  # the position of a zero that no value holds
_MAX_AXES = 8
_MAX_ARRAY = 1 << 24  # numbers in one array
_MAX_NUMBERS = 1 << 26  # in all tensors and constants; it bounds the time and memory that a file can ask for
_MAX_TAPS = 1 << 24  # inputs that one layer's windows cover
_MAX_MACS = 1 << 30

Move = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Constant:
    array: np.ndarray  # in real units
    steps: np.ndarray | None = None  # where the file quantised it, each element's scale

    def move(self, how: Move) -> "Constant":
        return Constant(np.asarray(how(self.array)), None if self.steps is None else how(self.steps))


@dataclass(frozen=True)
class Computed:
    builder: "Builder"
    value: int
    array: np.ndarray  # each element's position in the flat value, or PADDING
    codes: np.dtype | None = None  # the integer type that an ONNX file holds it in, until it is dequantised

    def move(self, how: Move) -> "Computed":
        return replace(self, array=np.asarray(how(self.array)))

    @property
    def stored(self) -> Shape:
        return self.builder.shapes[self.value]

    @property
    def grid(self) -> Grid | None:
        return self.builder.grids[self.value]

    @property
    def whole(self) -> bool:
        """Whether it holds each element of its value exactly once."""
        counts = np.bincount(self.array.ravel() + 1, minlength=prod(self.stored) + 1)
        return bool(counts[0] == 0 and (counts[1:] == 1).all())

    def then(self, op: Op, *others: int, grid: Grid | None = None) -> "Computed":
        """The result of an operator that leaves every element in its place."""
        return replace(self, value=self.builder.emit(op, self.value, *others, grid=grid).value)


Operand = Constant | Computed


class Builder:
    def __init__(self, shape: Sequence[int]) -> None:
        require(len(shape) <= _MAX_AXES, f"the input has over {_MAX_AXES} axes")
        require(min(shape, default=1) > 0, f"the input's shape {list(shape)} is not fixed")
        require(prod(shape) <= MAX_ELEMENTS, f"the input has over {MAX_ELEMENTS} values")
        require(len(shape) < 2 or shape[0] == 1, f"the input is {list(shape)}: export it with a batch of 1")
        *leading, columns, channels = (1, 1, *shape)
        self.shapes: list[Shape] = [(prod(leading), columns, channels)]
        self.grids: list[Grid | None] = [None]
        self.nodes: list[Node] = []
        self._numbers = self._macs = 0
        self.input = self._view(0).move(lambda a: a.reshape(shape))

    def charge(self, shape: Sequence[int]) -> None:
        """Account for an array, before it is made."""
        require(len(shape) <= _MAX_AXES, f"a tensor has over {_MAX_AXES} axes")
        size = prod(map(int, shape))
        self._numbers += abs(size)
        require(0 <= size <= _MAX_ARRAY, f"a tensor of {list(map(int, shape))} is too large for a board")
        require(self._numbers <= _MAX_NUMBERS, f"the model is too large: it has over {_MAX_NUMBERS} numbers")

    def emit(self, op: Op, *inputs: int, grid: Grid | None = None) -> Computed:
        """Add a node, and return its value as (rows, columns, channels)."""
        source = self.shapes[inputs[0]]
        shape = op.shape(*(self.shapes[i] for i in inputs))
        require(0 < prod(shape) <= MAX_ELEMENTS, f"a result of {shape} is not 1 to {MAX_ELEMENTS} values")
        if window := getattr(op, "window", None):
            padded = (source[0] + sum(window.padding[:2])) * (source[1] + sum(window.padding[2:]))
            taps = max(padded, shape[0] * shape[1] * prod(window.size)) * source[2]
            require(taps <= _MAX_TAPS, f"its windows cover over {_MAX_TAPS} values")
        self._macs += op.macs(shape)
        require(self._macs <= _MAX_MACS, f"the model is too large: it has over {_MAX_MACS} multiplications")
        self.charge(shape)
        if op.keeps_grid:
            grid = self.grids[inputs[0]]
        self.nodes.append(Node(op, inputs, grid))
        self.shapes.append(shape)
        self.grids.append(grid)
        return self._view(len(self.nodes))

    def _view(self, value: int) -> Computed:
        shape = self.shapes[value]
        return Computed(self, value, np.arange(prod(shape), dtype=np.int32).reshape(shape))
