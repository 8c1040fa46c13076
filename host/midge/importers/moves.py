"""Operators that only rearrange elements. Each serves constants and tensors alike."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from midge.errors import MidgeError
from midge.graph.structure import require
from midge.importers.builder import PADDING, Builder, Constant, Operand, Tensor

Either = TypeVar("Either", Constant, Tensor)


def constant(x: Operand | None) -> Constant:
    if not isinstance(x, Constant):
        raise MidgeError("its weights and settings must be constants")
    return x


def integers(x: Operand | None) -> list[int]:
    array = constant(x).array
    require(array.dtype.kind in "iu" and array.size <= 64, "it has an invalid shape or list of axes")
    return array.ravel().tolist()


def shape_of(x: Operand) -> Constant:
    return Constant(np.array(x.array.shape, np.int64))


def reshape(x: Either, shape: Sequence[int]) -> Either:
    return x.move(lambda a: a.reshape(shape))


def transpose(x: Either, order: Sequence[int] | None) -> Either:
    return x.move(lambda a: a.transpose(order))


def move_axis(x: Either, source: int, destination: int) -> Either:
    return x.move(lambda a: np.moveaxis(a, source, destination))


def squeeze(x: Either, axes: Sequence[int]) -> Either:
    return x.move(lambda a: a.squeeze(tuple(axes) or None))


def expand(x: Either, axes: Sequence[int]) -> Either:
    return x.move(lambda a: np.expand_dims(a, tuple(axes)))


def cut(x: Either, parts: Sequence[slice | int | None]) -> Either:
    return x.move(lambda a: a[tuple(parts)])


def gather(builder: Builder, x: Either, indices: Operand, axis: int) -> Either:
    picks = constant(indices).array
    builder.charge((picks.size, x.array.size // x.array.shape[axis]))
    return x.move(lambda a: a.take(picks, axis))


def broadcast(builder: Builder, x: Either, shape: Sequence[int]) -> Either:
    shape = np.broadcast_shapes(x.array.shape, tuple(shape))
    builder.charge(shape)
    return x.move(lambda a: np.broadcast_to(a, shape))


def pad(builder: Builder, x: Operand, widths: Sequence[Sequence[int]], fill: Operand | None) -> Operand:
    require(fill is None or not constant(fill).array.any(), "only padding with zeros is supported")
    require(min(map(min, widths)) >= 0, "negative padding is not supported")
    builder.charge([size + sum(pair) for size, pair in zip(x.array.shape, widths, strict=True)])
    if isinstance(x, Constant):
        return Constant(np.pad(x.array, widths))
    return x.move(lambda a: np.pad(a, widths, constant_values=PADDING))
