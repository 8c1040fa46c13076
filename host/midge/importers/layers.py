"""Layers with weights or windows. Images are (1, rows, columns, channels), however they are stored."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from midge.errors import require
from midge.graph import AveragePool, Concat, Conv, Dense, Depthwise, Op, Softmax, Window
from midge.importers.arrange import channels_last, stored_as
from midge.importers.builder import PADDING, Computed, Constant, Operand
from midge.importers.moves import (
    batch_to_space,
    constant,
    expand,
    move_axis,
    reshape,
    space_to_batch,
    transpose,
)
from midge.ops.pool import Pool


def same_padding(x: Computed, window: Window, extra_first: bool = False) -> Window:
    """The window, padded to give one output a stride."""
    padding: list[int] = []
    for size, extent, stride in zip(x.array.shape[1:3], window.extent, window.stride, strict=True):
        total = max((size - 1) // stride * stride + extent - size, 0)
        before = (total + extra_first) // 2
        padding += before, total - before
    return replace(window, padding=(padding[0], padding[1], padding[2], padding[3]))


def convolve(x: Computed, weights: Constant, bias: Operand | None, window: Window) -> Computed:
    """Weights are (window rows, window columns, inputs of a group, outputs)."""
    if len(x.array) > 1:
        return _convolve_phases(x, weights, bias, window)
    inputs, outputs = weights.array.shape[2:]
    channels = x.array.shape[3]
    groups = channels // inputs
    require(groups * inputs == channels and outputs % groups == 0, "its weights do not suit its input")
    x, window = _image(x, window)
    array, offsets, steps = _parameters(weights, bias)
    if inputs == 1 < groups:
        return expand(x.builder.emit(Depthwise(array[:, :, 0], window, offsets, steps), x.value), [0])
    if groups > 1:
        x.builder.charge((groups, array.size))
        own = np.arange(channels)[:, None] // inputs == np.arange(outputs) // (outputs // groups)
        array = np.tile(array, (1, 1, groups, 1)) * own
    return expand(x.builder.emit(Conv(array, window, offsets, steps), x.value), [0])


def _convolve_phases(x: Computed, weights: Constant, bias: Operand | None, window: Window) -> Computed:
    """TensorFlow dilates a convolution by splitting the image into a batch of its phases. This joins them."""
    require(window == Window(window.size), "a strided or padded convolution of a batch is not supported")

    def disorder(block: tuple[int, int]) -> int:
        positions = batch_to_space(x, block).array
        return int((np.diff(positions[positions != PADDING]) < 0).sum())

    # Any block gives the right result, and the one that the image was split by moves nothing.
    batch = len(x.array)
    block = min(((rows, batch // rows) for rows in range(1, batch + 1) if batch % rows == 0), key=disorder)
    result = convolve(batch_to_space(x, block), weights, bias, replace(window, dilation=block))
    return space_to_batch(result, block)


def dense(x: Computed, weights: Constant, bias: Operand | None = None) -> Computed:
    """Weights are (inputs, outputs), and act on the last axis."""
    inputs, outputs = weights.array.shape
    require(x.array.shape[-1] == inputs, f"it takes {inputs} inputs and is given {x.array.shape[-1]}")
    array, offsets, steps = _parameters(weights, bias)
    if x.array.size > inputs:
        result = x.builder.emit(Conv(array[None, None], Window(), offsets, steps), channels_last(x).value)
    else:
        # The rows go where the inputs lie, so that nothing moves on the device. The last takes the padding.
        x.builder.charge((prod(x.stored), outputs))
        placed = np.zeros((prod(x.stored) + 1, outputs), np.float32)
        np.add.at(placed, x.array.ravel(), array)
        result = x.builder.emit(Dense(placed[:PADDING], offsets, steps), x.value)
    return reshape(result, (*x.array.shape[:-1], outputs))


def matrix_product(a: Operand, b: Operand) -> Computed:
    if isinstance(a, Constant) and isinstance(b, Computed):
        return move_axis(matrix_product(move_axis(b, -1, -2), move_axis(a, -1, -2)), -1, -2)
    weights = constant(b)
    assert isinstance(a, Computed)
    if weights.array.ndim == 1:
        return dense(a, expand(weights, [1])).move(lambda array: array[..., 0])
    result = dense(a, reshape(weights, weights.array.shape[-2:]))
    return expand(result, range(weights.array.ndim - result.array.ndim))


def pool(x: Computed, kind: type[Pool], window: Window, count_padding: bool = False) -> Computed:
    """Padding that came before the layer is made of zeros, which count. The window's own does not."""
    image, merged = _image(x, window)
    padded = merged != window
    if kind is AveragePool and (any(merged.padding) if count_padding else padded and not any(window.padding)):
        return expand(_uniform(image, merged, 1 / prod(window.size), keep_grid=False), [0])
    if padded:
        top, bottom, left, right = (a - b for a, b in zip(merged.padding, window.padding, strict=True))
        image = _uniform(image, Window(padding=(top, bottom, left, right)), 1, keep_grid=True)
    result = on_image(expand(image, [0]), kind(window))
    require(window.counts(image.stored).all(), "a window lies wholly in the padding")
    return result


def reduce(x: Computed, kind: type[Pool], axes: Sequence[int], keep: bool) -> Computed:
    shape = x.array.shape
    gone = sorted({range(len(shape))[axis] for axis in axes})
    kept = [axis for axis in range(len(shape)) if axis not in gone]
    x = channels_last(reshape(transpose(x, gone + kept), (-1, prod(shape[axis] for axis in kept))))
    result = x.builder.emit(kind(Window(x.stored[:2])), x.value)
    return reshape(result, [1 if a in gone else n for a, n in enumerate(shape) if keep or a in kept])


def on_image(x: Computed, op: Op, channel_axis: int = -1) -> Computed:
    """Any operator that reads one image."""
    require(x.array.ndim == 4 and len(x.array) == 1, f"it needs one image, not {list(x.array.shape)}")
    x = move_axis(x, channel_axis, -1)
    _, height, width, channels = x.array.shape
    result = x.builder.emit(op, stored_as(x, (height, width, channels)).value)
    return move_axis(expand(result, [0]), -1, channel_axis)


def softmax(x: Computed, axis: int) -> Computed:
    return move_axis(channels_last(move_axis(x, axis, -1)).then(Softmax()), -1, axis)


def concatenate(parts: Sequence[Operand], axis: int) -> Operand:
    if all(isinstance(part, Constant) for part in parts):
        require(sum(part.array.size for part in parts) <= 1 << 20, "its constants are too large")
        return Constant(np.concatenate([part.array for part in parts], axis))
    tensors = [part for part in parts if isinstance(part, Computed)]
    require(len(tensors) == len(parts), "joining a constant to a tensor is not supported")
    first, *others = (move_axis(part, axis, -1) for part in tensors)
    first = channels_last(first)
    rows, columns, _ = first.stored
    values = [stored_as(part, (rows, columns, part.array.shape[-1])).value for part in others]
    joined = first.builder.emit(Concat(), first.value, *values)
    return move_axis(reshape(joined, (*first.array.shape[:-1], -1)), -1, axis)


def _image(x: Computed, window: Window) -> tuple[Computed, Window]:
    """The tensor stored as an image, and the window with any border of zeros taken into its padding."""
    require(x.array.ndim == 4 and len(x.array) == 1, f"it needs one image, not {list(x.array.shape)}")
    real = (x.array[0] != PADDING).any(2)
    rows, columns = real.any(1), real.any(0)
    top, bottom, left, right = (int(a.argmax()) for a in (rows, rows[::-1], columns, columns[::-1]))
    x = x.move(lambda a: a[0, top : len(rows) - bottom, left : len(columns) - right])
    own = window.padding
    padding = own[0] + top, own[1] + bottom, own[2] + left, own[3] + right
    height, width, channels = x.array.shape
    return stored_as(x, (height, width, channels)), replace(window, padding=padding)


def _uniform(image: Computed, window: Window, weight: float, keep_grid: bool) -> Computed:
    """Each window's sum, times `weight`."""
    channels = image.stored[2]
    image.builder.charge((*window.size, channels))
    weights = np.full((*window.size, channels), weight, np.float32)
    op = Depthwise(weights, window, np.zeros(channels, np.float32), np.full(channels, weight, float))
    return image.builder.emit(op, image.value, grid=image.grid if keep_grid else None)


def _parameters(weights: Constant, bias: Operand | None) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Weights, bias and, if the file gave each output channel one, the weights' steps."""
    outputs = weights.array.shape[-1]
    offsets = np.zeros(outputs) if bias is None else np.broadcast_to(constant(bias).array.ravel(), outputs)
    steps = None if weights.steps is None else weights.steps.reshape(-1, outputs)
    steps = steps[0].astype(float) if steps is not None and (steps == steps[0]).all() else None
    return np.ascontiguousarray(weights.array, np.float32), offsets.astype(np.float32), steps
