"""The graph under construction, and the file's tensors as views of its values.

A file's tensor is an array of positions in a stored value. Reshaping, transposing, slicing and padding act on
those positions, with the NumPy call that acts on a constant, and so cost the device nothing. Values move only
when a layer needs an order that they do not have.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from midge.graph import Activation, Conv, Dense, Graph, Grid, MaxPool, Node, Op, Reshape, Shape, Transpose
from midge.graph.structure import require
from midge.graph.window import Window
from midge.integer.proof import MAX_ELEMENTS

PADDING = -1  # the position of a zero that no value holds
MAX_CONSTANT = 1 << 24  # numbers in one constant
_MAX_NUMBERS = 1 << 26  # in all tensors and constants; it bounds the time and memory that a file can ask for
_MAX_TAPS = 1 << 24  # inputs that one layer's windows cover
_MAX_MACS = 1 << 30
_MAX_SELECTION = 1 << 16  # weights in a dense layer that only picks values

Move = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Constant:
    array: np.ndarray  # in real units
    steps: np.ndarray | None = None  # where the file quantised it, each element's scale

    def move(self, how: Move) -> "Constant":
        return Constant(np.asarray(how(self.array)), None if self.steps is None else how(self.steps))


@dataclass(frozen=True)
class Tensor:
    builder: "Builder"
    value: int
    array: np.ndarray  # each element's position in the flat value, or PADDING
    codes: np.dtype | None = None  # the integer type that an ONNX file holds it in, until it is dequantised

    def move(self, how: Move) -> "Tensor":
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

    def then(self, op: Op, *others: int, grid: Grid | None = None) -> "Tensor":
        """The result of an operator that leaves every element in its place."""
        return replace(self, value=self.builder.emit(op, self.value, *others, grid=grid).value)


Operand = Constant | Tensor


class Builder:
    def __init__(self, shape: Sequence[int]) -> None:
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
        size = prod(map(int, shape))
        self._numbers += abs(size)
        require(0 <= size <= MAX_CONSTANT, f"a tensor of {list(map(int, shape))} is too large for a board")
        require(self._numbers <= _MAX_NUMBERS, f"the model is too large: it has over {_MAX_NUMBERS} numbers")

    def emit(self, op: Op, *inputs: int, grid: Grid | None = None) -> Tensor:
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
        if isinstance(op, Reshape | Transpose | MaxPool):
            grid = self.grids[inputs[0]]
        self.nodes.append(Node(op, inputs, grid))
        self.shapes.append(shape)
        self.grids.append(grid)
        return self._view(len(self.nodes))

    def graph(self, output: Tensor) -> Graph:
        """The nodes up to the one that holds `output` in the file's order."""
        last = in_order(output)
        if last.value == 0:
            last = last.then(Activation("identity"), grid=last.grid)
        return Graph(self.shapes[0], tuple(self.nodes[: last.value]), self.grids[0])

    def _view(self, value: int) -> Tensor:
        shape = self.shapes[value]
        return Tensor(self, value, np.arange(prod(shape), dtype=np.int32).reshape(shape))


def in_order(x: Tensor) -> Tensor:
    """The same tensor, on a value that holds just its elements, in its own order."""
    flat = x.array.ravel()
    require(flat.size, "a tensor is empty")
    if flat.size == prod(x.stored) and (flat == np.arange(flat.size)).all():
        return x
    axes = _strided_axes(flat) if x.whole else None
    return (_transposed(x, axes) if axes else _selected(x)).move(lambda a: a.reshape(x.array.shape))


def stored_as(x: Tensor, shape: Shape) -> Tensor:
    x = in_order(x)
    return x if x.stored == shape else x.then(Reshape(shape))


def channels_last(x: Tensor) -> Tensor:
    """The same tensor, in order, with its last axis as the value's channels."""
    x, channels = in_order(x), x.array.shape[-1]
    return x if x.stored[2] == channels else x.then(Reshape((1, x.array.size // channels, channels)))


def _strided_axes(flat: np.ndarray) -> list[tuple[int, int]] | None:
    """The (stride, length) of each axis, outermost first, of a view that reads these positions."""
    axes: list[tuple[int, int]] = []
    while len(flat) > 1:
        stride = int(flat[1] - flat[0])
        length = int(np.append(np.diff(flat) != stride, True).argmax()) + 1
        if stride < 0 or len(flat) % length or (np.diff(flat.reshape(-1, length)) != stride).any():
            return None
        axes.insert(0, (stride, length))
        flat = flat[::length]
    return axes


def _transposed(x: Tensor, wanted: list[tuple[int, int]]) -> Tensor:
    """Bring each axis to its place in turn, by swapping two neighbouring blocks of axes."""
    axes = sorted(wanted, reverse=True)
    for place, axis in enumerate(wanted):
        lengths, at = [length for _, length in axes], axes.index(axis)
        if at != place:
            blocks = Reshape((prod(lengths[:place]), prod(lengths[place:at]), prod(lengths[at:])))
            x = x.builder.emit(Transpose((0, 2, 1)), x.builder.emit(blocks, x.value).value)
            axes[place:] = axes[at:] + axes[place:at]
    return x


def _selected(x: Tensor) -> Tensor:
    """A layer of ones and zeros that picks, repeats or pads values."""
    size, channels = prod(x.stored), x.stored[2]
    pixels = size // channels
    by_pixel = x.array.size % pixels == 0
    if by_pixel:
        rows = x.array.reshape(pixels, -1)
        same = np.where(rows[0] == PADDING, PADDING, rows[0] + channels * np.arange(pixels)[:, None])
        by_pixel = pixels > 1 and bool((rows == same).all())
    inputs, picks = (channels, rows[0]) if by_pixel else (size, x.array.ravel())
    require(inputs * len(picks) <= _MAX_SELECTION, "it needs a slice or a repeat that the device cannot make")
    weights = (np.arange(inputs)[:, None] == picks).astype(np.float32)
    bias, steps = np.zeros(len(picks), np.float32), np.ones(len(picks))
    op = Conv(weights[None, None], Window(), bias, steps) if by_pixel else Dense(weights, bias, steps)
    return x.builder.emit(op, x.value, grid=x.grid)
