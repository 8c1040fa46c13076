"""Dense layers and convolutions: which kernel runs each, and how its weights are laid out."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from midge import integer
from midge.integer import LIMIT
from midge.planner.layer import Layer, frame, lower
from midge.planner.program import Registers, Same, View
from midge.simulator.ops import rescale
from umidge.kernels import conv, dense, depthwise

LIST_ENTRIES = 400  # inputs listed at once, at 8 bytes each, where there is a choice
NARROW_MACS = 48  # up to here, dot products beat a list
PROBED_INPUTS = 96  # from here, it pays to look whether a list is worth making
SHALLOW_INPUTS = 32  # a window this small is often blank
SUMS_MARGIN = 8  # a tile works in whole words and blocks, so it writes a few sums too many at either end
LARGEST_GROUP = 5  # sums that Thumb can keep in its high registers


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
        part = _even_share(len(rows), LIST_ENTRIES)
        probe = (len(rows) - 1) // dense.PROBES | 1 if layer.native and len(rows) >= PROBED_INPUTS else 0
        totals = layer.memory.reserve("i", rows.shape[1]) if part < len(rows) else None
        matrix = _matrix(op, layer, rows, part)
        layer.call(
            dense.dense,
            x.view,
            y,
            len(rows),
            matrix,
            layer.scale(op.rescale),
            part,
            probe,
            totals,
            Registers(2),
        )
    return y


def _convolve(op: integer.Conv, layer: Layer, y: View) -> None:
    x, window = layer.inputs[0], op.window
    column = window.size[0] * x.shape[2]
    batch = 1
    if window.stride[1] < window.size[1] and window.dilation[1] == 1:
        spare_columns = max(LIST_ENTRIES // column - window.size[1], 7 * window.stride[1])
        batch = _even_share(layer.shape[1], 1 + spare_columns // window.stride[1])
    columns = (batch - 1) * window.stride[1] + window.size[1]
    rows = op.weights.swapaxes(0, 1).reshape(-1, layer.shape[2])
    matrix = _matrix(op, layer, rows, columns * column)
    marks = layer.memory.reserve("i", 2 * columns + 2) if batch > 1 else None
    skips_blanks = len(rows) <= SHALLOW_INPUTS
    blank = (
        layer.memory.table(rescale(np.zeros(layer.shape[2], np.int64), op.rescale)) if skips_blanks else None
    )
    records = frame(x.shape, window), matrix, layer.scale(op.rescale)
    layer.call(conv.convolve, x.view, y, *records, batch, marks, Registers(2), skips_blanks, blank)


def _matrix(op: integer.Conv, layer: Layer, rows: np.ndarray, listed: int) -> SimpleNamespace:
    """The kernels' `Matrix`, with room to list `listed` inputs."""
    x, outputs = layer.inputs[0], rows.shape[1]
    fits_bytes = rows.min() >= -128 and rows.max() <= 127
    # Byte weights are summed with their 128 added, and Thumb recovers each sum from 32 bits.
    wide = not fits_bytes or max(len(rows), listed) * x.top * 255 >= LIMIT
    stored = rows.astype("<h") if wide else (rows.astype(np.int16) + 128).astype("B")
    stored = np.pad(stored, ((0, 0), (0, -outputs % (4 // stored.itemsize))))
    return SimpleNamespace(
        weights=layer.memory.matrix(stored, uses=layer.shape[0] * layer.shape[1]),
        wide=wide,
        pitch=stored[0].nbytes,
        outputs=outputs,
        zero=op.zero + x.origin,
        entries=layer.memory.reserve("i", 2 * listed),
        sums=layer.memory.reserve("i", outputs, SUMS_MARGIN),
    )


def _even_share(count: int, most: int) -> int:
    """The size of each of the fewest equal parts of `count` that are at most `most`."""
    return -(-count // -(-count // most))


@lower.register
def _depthwise(op: integer.Depthwise, layer: Layer) -> View:
    x, window, outputs = layer.inputs[0], op.window, layer.shape[2]
    if x.shape[2] == 1 and outputs > 2:
        return _conv(integer.Conv(op.weights[:, :, None], window, op.zero, op.rescale), layer)
    y = layer.output(in_place=outputs == x.shape[2])
    top, bottom, left, right = window.padding
    height, width = x.shape[0] + top + bottom, x.shape[1] + left + right
    slides = layer.native and window.size[1] <= 5 and window.size[0] * window.size[1] <= 25
    group = max(size for size in range(1, LARGEST_GROUP + 1 if slides else 2) if layer.shape[1] % size == 0)
    plane = SimpleNamespace(
        values=layer.memory.reserve(x.view.typecode, height * width),
        height=height,
        width=width,
        group=group,
        sums=Registers(group),
        taps=Registers(window.size[1]),
    )
    taps = op.weights.reshape(-1, outputs).T.astype(np.int64)
    weights = Same(int(taps[0, 0])) if (taps == taps[0, 0]).all() else layer.memory.table(taps, "h")
    scale = layer.scale(replace(op.rescale, bias=op.rescale.bias - op.zero * taps.sum(1)))
    layer.call(
        depthwise.depthwise, x.view, y, frame(x.shape, window), outputs, weights, op.zero, scale, plane
    )
    return y
