"""Dense layers and convolutions: which kernel runs each, and what it is given."""

from math import prod

import numpy as np

from midge import integer
from midge.compiler.program import Registers, View
from midge.graph import Window
from midge.planner.layer import Layer, frame, lower
from midge.simulator.ops import rescale
from midge.simulator.run import beyond, unclamped
from midge.targets.tile import Tile
from umidge.kernels import conv, dense, depthwise
from umidge.kernels.tile import Matrix


@lower.register
def _conv(op: integer.Conv, layer: Layer) -> View:
    if op.window.size != layer.inputs[0].shape[:2] or any(op.window.padding):
        return _convolve(op, layer)
    if op.weights.size <= layer.target.dot_macs or layer.shape[2] <= 2:
        return _dot_products(op, layer)
    return _dense(op, layer)


@lower.register
def _depthwise(op: integer.Depthwise, layer: Layer) -> View:
    (x,), window, outputs, target = layer.inputs, op.window, layer.shape[2], layer.target
    if x.shape[2] == 1 and outputs > 2:
        return _conv(integer.Conv(op.weights[:, :, None], window, op.zero, op.rescale), layer)
    y, weights = layer.output(), layer.memory.table(op.weights.reshape(-1, outputs).T, "h")
    filters = depthwise.Filters(weights, outputs, op.zero, layer.scale(op.rescale))
    arguments = x.view, y, frame(x.shape, window), filters
    if prod(window.size) <= target.group_taps and max(window.padding[2:]) <= target.group_sums:
        layer.call(depthwise.grouped_depthwise, *arguments, _groups(window, layer))
    else:
        layer.call(depthwise.depthwise, *arguments)
    return y


def _dot_products(op: integer.Conv, layer: Layer) -> View:
    (x,), y, rows = layer.inputs, layer.output(), op.weights.reshape(-1, layer.shape[2])
    weights = layer.memory.table(rows.T, "i" if rows.size <= 4 * layer.target.dot_macs else "h")
    scale = layer.scale(op.rescale)
    layer.call(dense.dot_products, x.view, y, *rows.shape, weights, op.zero + x.origin, scale)
    return y


def _dense(op: integer.Conv, layer: Layer) -> View:
    (x,), y, rows = layer.inputs, layer.output(), op.weights.reshape(-1, layer.shape[2])
    tile, part = next(
        (tile, part)
        for tile in layer.target.tiles_by_cost
        for part in (_even_share(len(rows), most) for most in tile.list_lengths)
        if tile.holds(rows, part, op.zero, x.top)
    )
    # The wider the layer, the more a wrong guess costs.
    probes = min(max(rows.shape[1] // 2, 12), len(rows)) if len(rows) >= layer.target.probed_inputs else 0
    totals = layer.memory.reserve("i", rows.shape[1]) if part < len(rows) else None
    records = _matrix(op, layer, tile, rows, part), layer.scale(op.rescale)
    layer.call(dense.dense, x.view, y, len(rows), *records, part, probes, totals, Registers(2))
    return y


def _convolve(op: integer.Conv, layer: Layer) -> View:
    (x,), y, window = layer.inputs, layer.output(), op.window
    rows, column = op.weights.swapaxes(0, 1).reshape(-1, layer.shape[2]), window.size[0] * x.shape[2]
    for tile in layer.target.tiles_by_cost:
        windows = _windows_in_strip(window, layer.shape[1], tile.list_lengths[0] // column)
        columns = (windows - 1) * window.stride[1] + window.size[1]
        if tile.holds(rows, columns * column, op.zero, x.top):
            break
    marks = layer.memory.reserve("i", 2 * columns + 2) if windows > 1 else Registers(0)
    blank = rescale(np.zeros(layer.shape[2], np.int64), unclamped(op.rescale))
    skips = len(rows) <= layer.target.blank_inputs and not beyond(blank, op.rescale).any()
    blanks = layer.memory.table(blank.clip(op.rescale.low, op.rescale.high)) if skips else Registers(0)
    matrix, scale = _matrix(op, layer, tile, rows, columns * column), layer.scale(op.rescale)
    strip = conv.Strip(windows, marks, Registers(2), skips, blanks)
    layer.call(conv.convolve, x.view, y, frame(x.shape, window), matrix, scale, strip)
    return y


def _windows_in_strip(window: Window, out_width: int, listed_columns: int) -> int:
    if window.stride[1] >= window.size[1] or window.dilation[1] > 1:
        return 1
    return _even_share(out_width, 1 + max((listed_columns - window.size[1]) // window.stride[1], 7))


def _matrix(op: integer.Conv, layer: Layer, tile: Tile, rows: np.ndarray, listed: int) -> Matrix:
    """With room to list `listed` inputs."""
    stored, outputs, memory, target = tile.pack(rows), rows.shape[1], layer.memory, layer.target
    alignment = 1 if stored.nbytes >= target.unaligned_bytes else tile.alignment
    weights = memory.matrix(stored, alignment, uses=layer.shape[0] * layer.shape[1])
    entries, sums = memory.reserve("i", 2 * listed), memory.reserve("i", outputs, tile.margin)
    divisors = [size for size in range(1, target.lanes + 1) if stored.shape[1] % size == 0]
    zero, block = op.zero + layer.inputs[0].origin, outputs if outputs <= target.lanes else divisors[-1]
    return Matrix(tile, weights, stored[0].nbytes, outputs, zero, entries, sums, block, Registers(block))


def _groups(window: Window, layer: Layer) -> depthwise.Groups:
    width, out_width, target = layer.inputs[0].shape[1], layer.shape[1], layer.target
    size = _even_share(out_width, max(min(target.group_sums, target.group_macs // prod(window.size)), 1))
    stride, left = window.stride[1], window.padding[2]
    inner = [
        leading
        for leading in range(0, out_width - size + 1, size)
        if leading * stride >= left and (leading + size - 1) * stride - left + window.extent[1] <= width
    ]
    start, stop = (inner[0], inner[-1] + size) if inner else (0, 0)
    return depthwise.Groups(size, start, stop, Registers(size), Registers(window.size[1]))


def _even_share(count: int, most: int) -> int:
    """The size of each of the fewest equal parts of `count` that are at most `most`."""
    return -(-count // -(-count // most))
