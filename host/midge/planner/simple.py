"""The layers that have one kernel and no choices."""

import numpy as np

from midge import integer
from midge.compiler.program import View
from midge.graph import Concat, MaxPool, Reshape, Transpose
from midge.planner.layer import Layer, frame, lower
from umidge.kernels import elementwise, layout, pool


@lower.register
def _reshape(op: Reshape, layer: Layer) -> View:
    return layer.inputs[0].view


@lower.register
def _transpose(op: Transpose, layer: Layer) -> View:
    (x,), y = layer.inputs, layer.output()
    steps = x.shape[1] * x.shape[2], x.shape[2], 1
    layer.call(layout.transpose, x.view, y, *layer.shape, *(steps[axis] for axis in op.axes))
    return y


@lower.register
def _concat(op: Concat, layer: Layer) -> View:
    y, first = layer.output(), 0
    for x in layer.inputs:
        layer.call(layout.place_channels, x.view, y, x.size // x.shape[2], x.shape[2], first, layer.shape[2])
        first += x.shape[2]
    return y


@lower.register
def _pool(op: MaxPool | integer.AveragePool, layer: Layer) -> View:
    (x,), y = layer.inputs, layer.output()
    scale = layer.scale(op.rescale) if isinstance(op, integer.AveragePool) else None
    layer.call(pool.pool, x.view, y, frame(x.shape, op.window), scale is not None, scale)
    return y


@lower.register
def _add(op: integer.Add, layer: Layer) -> View:
    (a, b), y = layer.inputs, layer.output(in_place=True)
    layer.call(elementwise.add, a.view, b.view, y, a.size, *op.weights, layer.scale(op.rescale))
    return y


@lower.register
def _lookup(op: integer.Lookup, layer: Layer) -> View:
    (x,), y = layer.inputs, layer.output(in_place=True)
    table = layer.memory.table(op.curve.table, "h")
    layer.call(elementwise.look_up, x.view, y, x.size, table, op.curve.shift)
    return y


@lower.register
def _softmax(op: integer.Softmax, layer: Layer) -> View:
    (x,), y = layer.inputs, layer.output(in_place=True)
    table, shift = op.curve.table, op.curve.shift
    padded = layer.memory.table(np.append(table, table[-1]), "h")
    reach = min((len(table) - 1) << shift, x.top)
    layer.call(elementwise.softmax, x.view, y, x.size // x.shape[2], x.shape[2], padded, shift, reach)
    return y
