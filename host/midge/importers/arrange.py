"""The nodes that move values, for a layer that needs them in another order than they are stored in."""

from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from midge.errors import require
from midge.graph import Activation, Conv, Dense, Depthwise, Graph, Reshape, Shape, Transpose, Window
from midge.importers.builder import PADDING, Computed

_MAX_SELECTION = 1 << 16  # weights in a dense layer that only picks values


def graph_of(output: Computed) -> Graph:
    """The nodes up to the one that holds `output` in the file's order."""
    last, builder = in_order(output), output.builder
    if last.value == 0:
        last = last.then(Activation("identity"), grid=last.grid)
    return Graph(builder.shapes[0], tuple(builder.nodes[: last.value]), builder.grids[0])


def solid(x: Computed) -> Computed:
    """The same tensor, on a value that holds just its elements, in any order."""
    require(x.array.size and x.array.max() != PADDING, "a tensor is empty")
    if not x.whole:
        x = _cropped(x)
    return x if x.whole else _selected(x)


def in_order(x: Computed) -> Computed:
    """The same tensor, on a value that holds just its elements, in its own order."""
    x = solid(x)
    axes = _strided_axes(x.array.ravel())
    return _selected(x) if axes is None else _transposed(x, axes)


def stored_as(x: Computed, shape: Shape) -> Computed:
    x = in_order(x)
    return x if x.stored == shape else x.then(Reshape(shape))


def channels_last(x: Computed) -> Computed:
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


def _transposed(x: Computed, wanted: list[tuple[int, int]]) -> Computed:
    """Bring each axis to its place in turn, by swapping two neighbouring blocks of axes."""
    shape, axes = x.array.shape, sorted(wanted, reverse=True)
    for place, axis in enumerate(wanted):
        lengths, at = [length for _, length in axes], axes.index(axis)
        if at != place:
            blocks = Reshape((prod(lengths[:place]), prod(lengths[place:at]), prod(lengths[at:])))
            x = x.builder.emit(Transpose((0, 2, 1)), x.builder.emit(blocks, x.value).value)
            axes[place:] = axes[at:] + axes[place:at]
    return x.move(lambda a: a.reshape(shape))


def _selected(x: Computed) -> Computed:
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
    return x.builder.emit(op, x.value, grid=x.grid).move(lambda a: a.reshape(x.array.shape))


def _cropped(x: Computed) -> Computed:
    """Drop the outer rows and columns that the tensor does not use, a side at a time."""
    for axis, at_start in product((0, 1), (True, False)):
        used = np.unravel_index(x.array[x.array != PADDING], x.stored)[axis]
        if cut := int(used.min() if at_start else x.stored[axis] - 1 - used.max()):
            # Of two taps that far apart, one copies.
            window = Window((1, 2), dilation=(1, cut)) if axis else Window((2, 1), dilation=(cut, 1))
            ones = np.ones(x.stored[2], np.float32)
            weights = np.outer([not at_start, at_start], ones).reshape(*window.size, -1)
            result = x.builder.emit(Depthwise(weights, window, 0 * ones, ones), x.value, grid=x.grid)
            widths = [(cut * (at_start and i == axis), cut * (not at_start and i == axis)) for i in range(3)]
            places = np.append(np.pad(result.array, widths), PADDING)
            x = replace(x, value=result.value, array=places[x.array])
    return x
