"""Arithmetic, activations and quantisation. Tensors are always in real units."""

from dataclasses import replace
from math import prod

import numpy as np

from midge.errors import require
from midge.graph import Activation, Add, Affine, Grid, Reshape
from midge.importers.arrange import channels_last, solid, stored_as
from midge.importers.builder import Builder, Computed, Constant, Operand
from midge.importers.moves import broadcast, constant, move_axis

_LARGEST = float(np.finfo(np.float32).max)


def byte_grid(scale: float, zero_point: int, signed: bool) -> Grid:
    zero = int(zero_point) + 128 * signed
    require(1e-30 < scale < 1e30 and 0 <= zero <= 255, "it has an invalid scale or zero point")
    return Grid(float(scale), zero)


def dequantise(array: np.ndarray, scale: np.ndarray, zero_point: np.ndarray, axis: int) -> Constant:
    shape = [1] * array.ndim
    if scale.size > 1:
        shape[axis if array.ndim > 1 else 0] = -1  # Old converters give a bias its weights' axis.
    steps = scale.astype(np.float32).reshape(shape)
    require((steps >= 0).all(), "it has an invalid scale")
    zero = zero_point.astype(np.float32).reshape(shape if zero_point.size > 1 else ())
    require(steps.size in (1, *array.shape) and zero.size in (1, steps.size), "its scales do not suit it")
    return Constant((array.astype(np.float32) - zero) * steps, np.broadcast_to(steps, array.shape))


def snap(x: Computed, grid: Grid) -> Computed:
    """The tensor rounded to a grid. Zero is on every grid, so padding stays as it is."""
    return x if x.grid == grid else x.then(Activation("identity"), grid=grid)


def activate(x: Computed, function: str, *parameters: float) -> Computed:
    return solid(x).then(Activation(function, tuple(map(float, parameters))))


def clip(x: Computed, low: float = -_LARGEST, high: float = _LARGEST) -> Computed:
    low, high = max(low, -_LARGEST), min(high, _LARGEST)
    require(low < high, "its range is empty")
    return activate(x, "relu") if (low, high) == (0, _LARGEST) else activate(x, "clip", low, high)


def parametric_relu(x: Computed, slopes: Operand) -> Computed:
    array = constant(slopes).array
    if array.min() == array.max():
        return activate(x, "leaky_relu", array.min())
    above, below = clip(x, low=0), clip(x, high=0)
    if x.grid:
        above, below = snap(above, x.grid), snap(below, x.grid)
    return _sum(above, affine(below, array, 0))


def affine(
    x: Computed, scale: np.ndarray | float, shift: np.ndarray | float, grid: Grid | None = None
) -> Computed:
    """x * scale + shift, broadcast as NumPy does it."""
    pair = np.broadcast_shapes(np.shape(scale), np.shape(shift))
    x = solid(broadcast(x.builder, x, pair))
    table = _by_channel(x, scale, shift)
    if table is None and sum(size > 1 for size in pair) == 1:
        axis = int(np.argmax(pair)) - len(pair)
        x = move_axis(channels_last(move_axis(x, axis, -1)), -1, axis)
    elif table is None:
        x = x.then(Reshape((1, 1, x.array.size)))
    table = _by_channel(x, scale, shift)
    assert table is not None
    return x.then(Affine(table[0], table[1]), grid=grid)


def add(builder: Builder, a: Operand, b: Operand) -> Operand:
    if isinstance(a, Constant):
        return fold(builder, np.add, a, b) if isinstance(b, Constant) else add(builder, b, a)
    if isinstance(b, Constant):
        return affine(a, 1, b.array)
    return _sum(a, b)


def _sum(a: Computed, b: Computed) -> Computed:
    """The second is brought into the order that the first is stored in."""
    a = solid(broadcast(a.builder, a, b.array.shape))
    beside = np.empty(a.array.size, np.int32)
    beside[a.array] = b.array
    return a.then(Add(), stored_as(replace(b, array=beside), a.stored).value)


def subtract(builder: Builder, a: Operand, b: Operand) -> Operand:
    if isinstance(b, Constant):
        return add(builder, a, Constant(-b.array))
    if isinstance(a, Constant):
        return affine(b, -1, a.array)
    return add(builder, a, affine(b, -1, 0, b.grid and replace(b.grid, zero=b.grid.top - b.grid.zero)))


def multiply(builder: Builder, a: Operand, b: Operand) -> Operand:
    if isinstance(a, Constant):
        return fold(builder, np.multiply, a, b) if isinstance(b, Constant) else multiply(builder, b, a)
    return affine(a, constant(b).array, 0)


def divide(builder: Builder, a: Operand, b: Operand) -> Operand:
    if isinstance(a, Computed):
        return affine(a, 1 / constant(b).array, 0)
    return Constant(fold(builder, np.divide, a, b).array.astype(a.array.dtype))


def bound(builder: Builder, function: np.ufunc, a: Operand, b: Operand) -> Operand:
    """The maximum or the minimum of two operands."""
    if isinstance(a, Constant):
        return fold(builder, function, a, b) if isinstance(b, Constant) else bound(builder, function, b, a)
    limit = constant(b).array
    require(limit.size == 1, "only one limit for all elements is supported")
    return clip(a, low=limit.item()) if function is np.maximum else clip(a, high=limit.item())


def fold(builder: Builder, function: np.ufunc, *operands: Operand) -> Constant:
    arrays = [constant(operand).array for operand in operands]
    builder.charge(np.broadcast_shapes(*(array.shape for array in arrays)))
    return Constant(np.asarray(function(*arrays)))


def cast(x: Operand, to: np.dtype) -> Operand:
    if isinstance(x, Constant):
        return Constant(x.array.astype(to))
    require(to.kind == "f", f"a cast to {to} is not supported")
    return x


def _by_channel(x: Computed, *arrays: np.ndarray | float) -> np.ndarray | None:
    """Each array's entry for each stored channel, if it is the same in every pixel."""
    placed = np.empty((len(arrays), prod(x.stored)), np.float32)
    for row, array in zip(placed, arrays, strict=True):
        row[x.array] = array
    require(np.isfinite(placed).all(), "a constant is not a finite number")
    pixels = placed.reshape(len(arrays), -1, x.stored[2])
    return pixels[:, 0].copy() if (pixels == pixels[:, :1]).all() else None
