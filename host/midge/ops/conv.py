"""Convolutions and dense layers. In integers, a dense layer is a convolution whose window is its whole input."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from midge import planner, quantiser, simulator
from midge.compiler.program import Registers, View
from midge.errors import require
from midge.graph import Shape, Window
from midge.ops._filter import FloatFilter, IntegerFilter, Weighted
from midge.ops.layout import Reshape
from midge.planner.layer import Layer, even_share, frame
from midge.quantiser import Builder, Demand, Operand, Tensor, Value
from midge.quantiser.tensor import INT16_MAX
from midge.simulator.run import beyond, unclamped
from midge.targets.tile import Tile
from umidge.kernels import conv, dense
from umidge.kernels.tile import Matrix


@dataclass(frozen=True)
class IntegerConv(IntegerFilter, stored_as="integer.Conv"):
    """Weights within a signed byte are stored in one, else in two. Inputs equal to `zero` cost almost nothing."""

    takes_origin = True

    def display_name(self, output: Shape) -> str:
        return "Dense" if output[:2] == (1, 1) else "Conv"


@dataclass(frozen=True)
class Conv(FloatFilter, stored_as="graph.Conv"):
    """Weights are (window rows, window columns, input channels, output channels)."""

    in_integers = IntegerConv


@dataclass(frozen=True)
class Dense(Weighted, stored_as="graph.Dense"):
    """Reads its input flat, in row, column, channel order."""

    weights: np.ndarray  # (inputs, outputs)
    bias: np.ndarray
    weight_scale: np.ndarray | None = None

    reads_flat = True

    def shape(self, *inputs: Shape) -> Shape:
        size, outputs = self.weights.shape
        require(size == prod(inputs[0]), f"a dense layer of {size} inputs is given {prod(inputs[0])}")
        return 1, 1, outputs

    def macs(self, output: Shape) -> int:
        return self.weights.size

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        x = inputs[0]
        return (x.reshape(len(x), -1) @ self.weights + self.bias)[:, None, None]


@quantiser.needs.register
def _needs(op: Dense, result: Demand) -> Demand:
    return Demand(fan_in=len(op.weights))


@quantiser.lower.register
def _quantise(op: Dense, builder: Builder, result: Value, x: Operand) -> Tensor:
    maker = builder.nodes[x.tensor.index - 1]
    if isinstance(maker.op, Reshape) and x.tensor.uniform and x.tensor.qmax <= INT16_MAX:
        # A window over the whole input reads it in the same order, whatever its shape.
        shape = builder.shapes[maker.inputs[0] - 1]
        scale, offset = (np.full(shape[2], array[0]) for array in (x.tensor.scale, x.tensor.offset))
        seen = x.value.seen and replace(x.value.seen, mean=x.value.seen.mean.reshape(shape))
        tensor = replace(x.tensor, scale=scale, offset=offset, index=maker.inputs[0])
        x = Operand(replace(x.value, shape=shape, seen=seen), tensor)
    shape = x.value.shape
    whole_input = Conv(op.weights.reshape(*shape, -1), Window(shape[:2]), op.bias, op.weight_scale)
    return quantiser.lower(whole_input, builder, result, x)


@planner.lower.register
def _plan(op: IntegerConv, layer: Layer) -> View:
    if op.window.size != layer.inputs[0].shape[:2] or any(op.window.padding):
        return _convolve(op, layer)
    if op.weights.size <= layer.target.dot_macs or layer.shape[2] <= 2:
        return _dot_products(op, layer)
    return _dense(op, layer)


def _dot_products(op: IntegerConv, layer: Layer) -> View:
    (x,), y, rows = layer.inputs, layer.output(), op.weights.reshape(-1, layer.shape[2])
    weights = layer.memory.table(rows.T, "i" if rows.size <= 4 * layer.target.dot_macs else "h")
    scale = layer.scale(op.rescale)
    layer.call(dense.dot_products, x.view, y, *rows.shape, weights, op.zero + x.origin, scale)
    return y


def _dense(op: IntegerConv, layer: Layer) -> View:
    (x,), y, rows = layer.inputs, layer.output(), op.weights.reshape(-1, layer.shape[2])
    tile, part = next(
        (tile, part)
        for tile in layer.target.tiles_by_cost
        for part in (even_share(len(rows), most) for most in tile.list_lengths)
        if tile.holds(rows, part, op.zero, x.qmax)
    )
    # The wider the layer, the more a wrong guess costs.
    probes = min(max(rows.shape[1] // 2, 12), len(rows)) if len(rows) >= layer.target.probed_inputs else 0
    totals = layer.memory.reserve("i", rows.shape[1]) if part < len(rows) else None
    records = _matrix(op, layer, tile, rows, part), layer.scale(op.rescale)
    layer.call(dense.dense, x.view, y, len(rows), *records, part, probes, totals, Registers(2))
    return y


def _convolve(op: IntegerConv, layer: Layer) -> View:
    (x,), y, window = layer.inputs, layer.output(), op.window
    rows, column = op.weights.swapaxes(0, 1).reshape(-1, layer.shape[2]), window.size[0] * x.shape[2]
    for tile in layer.target.tiles_by_cost:
        windows = _windows_in_strip(window, layer.shape[1], tile.list_lengths[0] // column)
        columns = (windows - 1) * window.stride[1] + window.size[1]
        if tile.holds(rows, columns * column, op.zero, x.qmax):
            break
    marks = layer.memory.reserve("i", 2 * columns + 2) if windows > 1 else Registers(0)
    blank = simulator.rescale(np.zeros(layer.shape[2], np.int64), unclamped(op.rescale))
    skips = len(rows) <= layer.target.blank_inputs and not beyond(blank, op.rescale).any()
    blanks = layer.memory.table(blank.clip(op.rescale.low, op.rescale.high)) if skips else Registers(0)
    matrix, scale = _matrix(op, layer, tile, rows, columns * column), layer.scale(op.rescale)
    strip = conv.Strip(windows, marks, Registers(2), skips, blanks)
    layer.call(conv.convolve, x.view, y, frame(x.shape, window), matrix, scale, strip)
    return y


def _windows_in_strip(window: Window, out_width: int, listed_columns: int) -> int:
    if window.stride[1] >= window.size[1] or window.dilation[1] > 1:
        return 1
    return even_share(out_width, 1 + max((listed_columns - window.size[1]) // window.stride[1], 7))


def _matrix(op: IntegerConv, layer: Layer, tile: Tile, rows: np.ndarray, listed: int) -> Matrix:
    """With room to list `listed` inputs."""
    stored, outputs, memory, target = tile.pack(rows), rows.shape[1], layer.memory, layer.target
    alignment = 1 if stored.nbytes >= target.unaligned_bytes else tile.alignment
    weights = memory.matrix(stored, alignment, uses=layer.shape[0] * layer.shape[1])
    entries, sums = memory.reserve("i", 2 * listed), memory.reserve("i", outputs, tile.margin)
    divisors = [size for size in range(1, target.lanes + 1) if stored.shape[1] % size == 0]
    zero, block = op.zero + layer.inputs[0].origin, outputs if outputs <= target.lanes else divisors[-1]
    return Matrix(tile, weights, stored[0].nbytes, outputs, zero, entries, sums, block, Registers(block))
