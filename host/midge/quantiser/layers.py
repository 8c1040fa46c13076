"""Each float operator as integer ones. A new operator registers one function with `lower`."""

from dataclasses import replace
from functools import singledispatch

import numpy as np

from midge import integer
from midge.errors import MidgeError
from midge.graph import (
    Activation,
    Add,
    Affine,
    AveragePool,
    Concat,
    Conv,
    Dense,
    Depthwise,
    Grid,
    MaxPool,
    Op,
    Reshape,
    Softmax,
    Transpose,
    Window,
)
from midge.integer import ONE
from midge.quantiser.builder import Builder, Value
from midge.quantiser.demand import clip_range
from midge.quantiser.filters import Operand, convolve, look_up, made_uniform, narrowed, restated, uniform
from midge.quantiser.sums import Sums, rescale_by
from midge.quantiser.tensor import BYTE_TOP, WIDE_TOP, Tensor, knot_shift


@singledispatch
def lower(op: Op, builder: Builder, result: Value, *inputs: Operand) -> Tensor:
    """Add the integer operators that compute `result`, and return how it is stored."""
    raise MidgeError(f"{type(op).__name__} has no integer form")


@lower.register
def _filter(op: Conv | Depthwise, builder: Builder, result: Value, x: Operand) -> Tensor:
    return convolve(builder, op, x, result)


@lower.register
def _dense(op: Dense, builder: Builder, result: Value, x: Operand) -> Tensor:
    maker = builder.nodes[x.tensor.index - 1]
    if isinstance(maker.op, Reshape) and x.tensor.uniform and x.tensor.top <= WIDE_TOP:
        # A window over the whole input reads it in the same order, whatever its shape.
        shape = builder.shapes[maker.inputs[0] - 1]
        scale, offset = (np.full(shape[2], array[0]) for array in (x.tensor.scale, x.tensor.offset))
        seen = x.value.seen and replace(x.value.seen, mean=x.value.seen.mean.reshape(shape))
        tensor = replace(x.tensor, scale=scale, offset=offset, index=maker.inputs[0])
        x = Operand(replace(x.value, shape=shape, seen=seen), tensor)
    shape = x.value.shape
    whole_input = Conv(op.weights.reshape(*shape, -1), Window(shape[:2]), op.bias, op.weight_scale)
    return convolve(builder, whole_input, x, result)


@lower.register
def _affine(op: Affine, builder: Builder, result: Value, x: Operand) -> Tensor:
    return replace(x.tensor, scale=x.tensor.scale * op.scale, offset=x.tensor.offset * op.scale + op.shift)


@lower.register
def _rearranged(op: Reshape | Transpose, builder: Builder, result: Value, x: Operand) -> Tensor:
    def moved(tensor: Tensor) -> np.ndarray:
        readings = np.stack([tensor.scale, tensor.offset])[:, None, None]
        return op.forward(np.broadcast_to(readings, (2, *x.value.shape))).reshape(2, -1, result.shape[2])

    tensor = made_uniform(builder, x) if np.ptp(moved(x.tensor), axis=1).any() else x.tensor
    scale, offset = moved(tensor)[:, 0]
    return builder.add(op, replace(tensor, scale=scale, offset=offset), tensor)


@lower.register
def _concat(op: Concat, builder: Builder, result: Value, *inputs: Operand) -> Tensor:
    mixed = len({x.tensor.top > BYTE_TOP for x in inputs}) > 1

    def suited(x: Operand) -> Tensor:
        """Channels of 8 and of 15 bits cannot share the precision of one layer's weights."""
        grid, tensor = result.demand.grid, x.tensor
        odd_width = mixed and (tensor.top > BYTE_TOP) != (result.top > BYTE_TOP)
        if odd_width or grid and not tensor.is_on(grid):
            return restated(builder, tensor, replace(x.value, demand=result.demand))
        return narrowed(builder, tensor)

    parts = [suited(x) for x in inputs]
    joined = Tensor(
        np.concatenate([part.scale for part in parts]),
        np.concatenate([part.offset for part in parts]),
        parts[0].zero,
        max(part.top for part in parts),
        min(part.low for part in parts),
        max(part.high for part in parts),
    )
    return builder.add(op, joined, *parts)


@lower.register
def _max_pool(op: MaxPool, builder: Builder, result: Value, x: Operand) -> Tensor:
    tensor = x.tensor if (x.tensor.scale >= 0).all() else made_uniform(builder, x)
    return builder.add(op, tensor, tensor)


@lower.register
def _average(op: AveragePool, builder: Builder, result: Value, x: Operand) -> Tensor:
    tensor, counts = narrowed(builder, x.tensor), op.window.counts(x.value.shape).ravel().clip(1)
    # Whatever each channel's scale, a mean has finer steps than its terms.
    # A grid that a file fixed may be finer still, and then needs them all.
    finer = int(np.clip((WIDE_TOP if result.demand.grid else result.top) // tensor.top, 1, counts.min()))
    top = tensor.top * finer
    stored = Tensor(tensor.scale / finer, tensor.offset, tensor.zero * finer, top, 0, top)
    gain, bias = float(finer), np.zeros(len(counts))
    if tensor.uniform:
        finest = tensor.scale[0] / counts.min()
        wanted = result.uniform_layout(finest, tensor.bounds)
        if wanted.scale[0] >= finest:
            stored, gain = wanted, tensor.scale[0] / wanted.scale[0]
            bias += (tensor.offset[0] - stored.offset[0]) / stored.scale[0]
    if gain == 1 and result.demand.grid:
        # A plain mean has exact halves. TFLite rounds them away from mid-grid, and most lie near `zero`.
        bias -= (0.75 if stored.zero < stored.top / 2 else 0.25) / counts
    rescale = rescale_by(gain / counts, bias, stored)
    return builder.add(integer.AveragePool(op.window, rescale), stored, tensor)


@lower.register
def _add(op: Add, builder: Builder, result: Value, *inputs: Operand) -> Tensor:
    a, b = (uniform(builder, x) for x in inputs)
    weights, zeros = np.array([a.scale[:1], b.scale[:1]]), np.array([[a.zero], [b.zero]])
    sums = Sums(weights, a.offset[:1] + b.offset[:1], max(a.top, b.top), WIDE_TOP, zeros)
    bounds = tuple(np.add(a.bounds, b.bounds))
    stored = result.uniform_layout(sums.finest, bounds)
    whole, rescale = sums.fit(replace(stored, scale=stored.scale[:1], offset=stored.offset[:1]))
    return builder.add(integer.Add((int(whole[0, 0]), int(whole[1, 0])), rescale), stored, a, b)


@lower.register
def _activation(op: Activation, builder: Builder, result: Value, x: Operand) -> Tensor:
    if bounds := clip_range(op):
        (low, high), slack = x.tensor.bounds, abs(x.tensor.scale) * 0.501
        if (low >= bounds[0] - slack).all() and (high <= bounds[1] + slack).all():
            return x.tensor
    tensor = uniform(builder, x)
    if op.function == "sigmoid" and result.top == WIDE_TOP and result.demand.fine and not result.demand.grid:
        stored = Tensor.on(Grid(1 / ONE, 0, WIDE_TOP), result.shape[2])
    else:
        reached = op.forward(np.linspace(*tensor.bounds, 257))
        stored = result.whole_layout(0, (reached.min(0), reached.max(0)))
    return look_up(builder, op.forward, tensor, stored)


@lower.register
def _softmax(op: Softmax, builder: Builder, result: Value, x: Operand) -> Tensor:
    tensor = uniform(builder, x)
    vanishes = int(min(np.ceil(np.log(2 * ONE) / tensor.scale[0]), tensor.top))
    shift = knot_shift(vanishes)
    distances = np.arange(-(-vanishes >> shift) + 1) << shift
    table = np.rint(WIDE_TOP * np.exp(-distances * tensor.scale[0])).astype(np.int16)
    stored = Tensor.on(Grid(1 / ONE, 0, ONE), result.shape[2])
    return builder.add(integer.Softmax(integer.Curve(table, shift)), stored, tensor)
