"""Dense layers and convolutions: which kernel runs each, and how its weights are laid out."""

from math import prod
from types import SimpleNamespace

import numpy as np

from midge import integer
from midge.graph import Window
from midge.integer import LIMIT
from midge.planner.layer import Layer, frame, lower
from midge.planner.program import Registers, View
from midge.simulator.ops import rescale
from midge.simulator.run import beyond, unclamped
from umidge.kernels import conv, dense, depthwise

LIST_ENTRIES = 400  # inputs listed at once, at 8 bytes each, where there is a choice
NARROW_MACS = 48  # up to here, dot products beat a list
PROBED_INPUTS = 96  # from here, it pays to look whether a list is worth making
SHALLOW_INPUTS = 32  # a window this small is often blank
SUMS_MARGIN = 8  # a tile works in whole words and blocks, so it writes a few sums too many at either end
LARGEST_BLOCK = 16  # sums that bytecode keeps in variables
LARGEST_GROUP = 5  # sums that Thumb can keep in registers
GROUPED_TAPS, GROUP_MACS = 25, 75  # a group is written out in full, which these keep short


@lower.register
def _conv(op: integer.Conv, layer: Layer) -> View:
    (x,), y = layer.inputs, layer.output()
    rows = op.weights.reshape(-1, layer.shape[2])
    if op.window.size != x.shape[:2] or any(op.window.padding):
        _convolve(op, layer, y)
    elif rows.size <= NARROW_MACS or rows.shape[1] <= 2:
        weights = layer.memory.table(rows.T, "i" if rows.size <= 4 * NARROW_MACS else "h")
        layer.call(
            dense.narrow_dense, x.view, y, *rows.shape, weights, op.zero + x.origin, layer.scale(op.rescale)
        )
    else:
        # Parts of 256 inputs of 8 bits are always short enough for byte weights.
        parts = _even_share(len(rows), LIST_ENTRIES), _even_share(len(rows), 256)
        part = next((part for part in parts if _suits_bytes(op, layer, rows, part)), parts[0])
        # The wider the layer, the more a wrong guess costs.
        probes = (
            min(max(rows.shape[1] // 2, 12), len(rows)) if layer.native and len(rows) >= PROBED_INPUTS else 0
        )
        totals = layer.memory.reserve("i", rows.shape[1]) if part < len(rows) else None
        records = _matrix(op, layer, rows, part), layer.scale(op.rescale)
        layer.call(dense.dense, x.view, y, len(rows), *records, part, probes, totals, Registers(2))
    return y


def _convolve(op: integer.Conv, layer: Layer, y: View) -> None:
    x, window = layer.inputs[0], op.window
    column = window.size[0] * x.shape[2]
    windows = 1
    if window.stride[1] < window.size[1] and window.dilation[1] == 1:
        spare_columns = max(LIST_ENTRIES // column - window.size[1], 7 * window.stride[1])
        windows = _even_share(layer.shape[1], 1 + spare_columns // window.stride[1])
    columns = (windows - 1) * window.stride[1] + window.size[1]
    rows = op.weights.swapaxes(0, 1).reshape(-1, layer.shape[2])
    zeros = np.zeros(layer.shape[2], np.int64)
    skips_blanks = (
        len(rows) <= SHALLOW_INPUTS and not beyond(rescale(zeros, unclamped(op.rescale)), op.rescale).any()
    )
    strip = SimpleNamespace(windows=windows, tally=Registers(2), skips_blanks=skips_blanks)
    if windows > 1:
        strip.marks = layer.memory.reserve("i", 2 * columns + 2)
    if strip.skips_blanks:
        strip.blank = layer.memory.table(rescale(zeros, op.rescale))
    matrix = _matrix(op, layer, rows, columns * column)
    layer.call(conv.convolve, x.view, y, frame(x.shape, window), matrix, layer.scale(op.rescale), strip)


def _suits_bytes(op: integer.Conv, layer: Layer, rows: np.ndarray, listed: int) -> bool:
    """Whether the weights fit bytes, and the sums of each `listed` rows fit 24 bits."""
    top, starts = layer.inputs[0].top, range(0, len(rows), listed)
    up, down = (np.add.reduceat(np.maximum(sign * rows.astype(np.int64), 0), starts) for sign in (1, -1))
    reach = np.maximum(up * (top - op.zero) + down * op.zero, down * (top - op.zero) + up * op.zero).max()
    # A tile that starts below unaligned weights also sums some columns one row off.
    fits = rows.min() >= -128 and rows.max() <= 127 and reach + 128 * top < 1 << 23
    return bool(fits and listed * top * 255 < LIMIT)


def _matrix(op: integer.Conv, layer: Layer, rows: np.ndarray, listed: int) -> SimpleNamespace:
    """The kernels' `Matrix`, with room to list `listed` inputs."""
    outputs, wide = rows.shape[1], not _suits_bytes(op, layer, rows, listed)
    padded = np.pad(rows.astype("<h"), ((0, 0), (0, -outputs % (2 if wide else 4))))
    stored = padded if wide else (padded + 128).astype("B")
    divisors = [size for size in range(1, LARGEST_BLOCK + 1) if padded.shape[1] % size == 0]
    block = outputs if outputs <= LARGEST_BLOCK else divisors[-1]
    return SimpleNamespace(
        weights=layer.memory.matrix(stored, uses=layer.shape[0] * layer.shape[1]),
        wide=wide,
        pitch=stored[0].nbytes,
        outputs=outputs,
        zero=op.zero + layer.inputs[0].origin,
        entries=layer.memory.reserve("i", 2 * listed),
        sums=layer.memory.reserve("i", outputs, SUMS_MARGIN),
        block=block,
        lanes=Registers(block),
    )


def _even_share(count: int, most: int) -> int:
    """The size of each of the fewest equal parts of `count` that are at most `most`."""
    return -(-count // -(-count // most))


@lower.register
def _depthwise(op: integer.Depthwise, layer: Layer) -> View:
    x, window, outputs = layer.inputs[0], op.window, layer.shape[2]
    if x.shape[2] == 1 and outputs > 2:
        return _conv(integer.Conv(op.weights[:, :, None], window, op.zero, op.rescale), layer)
    y = layer.output()
    weights = layer.memory.table(op.weights.reshape(-1, outputs).T, "h")
    filters = SimpleNamespace(weights=weights, outputs=outputs, zero=op.zero, scale=layer.scale(op.rescale))
    arguments = x.view, y, frame(x.shape, window), filters
    if layer.native and op.weights[..., 0].size <= GROUPED_TAPS and max(window.padding[2:]) <= LARGEST_GROUP:
        layer.call(depthwise.grouped_depthwise, *arguments, _groups(window, x.shape[1], layer.shape[1]))
    else:
        layer.call(depthwise.depthwise, *arguments)
    return y


def _groups(window: Window, width: int, out_width: int) -> SimpleNamespace:
    """The kernels' `Groups`."""
    size = _even_share(out_width, max(min(LARGEST_GROUP, GROUP_MACS // prod(window.size)), 1))
    stride, left = window.stride[1], window.padding[2]
    inner = [
        leading
        for leading in range(0, out_width - size + 1, size)
        if leading * stride >= left and (leading + size - 1) * stride - left + window.extent[1] <= width
    ]
    return SimpleNamespace(
        size=size,
        inner_start=inner[0] if inner else 0,
        inner_stop=inner[-1] + size if inner else 0,
        sums=Registers(size),
        taps=Registers(window.size[1]),
    )
