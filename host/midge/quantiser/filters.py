"""Convolutions of every kind, and the two ways to move a tensor onto another grid."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from midge import integer
from midge.graph import Conv, Depthwise, Window
from midge.quantiser.builder import Builder, Value
from midge.quantiser.demand import Demand
from midge.quantiser.sums import Sums
from midge.quantiser.tensor import BYTE_TOP, WIDE_TOP, Tensor, knot_shift


@dataclass(frozen=True)
class Operand:
    """An input of an operator: the float value, and how it is stored."""

    value: Value
    tensor: Tensor


def convolve(builder: Builder, op: Conv | Depthwise, x: Operand, result: Value) -> Tensor:
    padded = any(op.window.padding)
    tensor = (
        made_uniform(builder, x) if padded and x.tensor.padding() is None else narrowed(builder, x.tensor)
    )
    zero = (tensor.padding() or 0) if padded else tensor.zero
    outputs = op.weights.shape[-1]

    def by_term(values: np.ndarray) -> np.ndarray:
        """One entry an input channel, or a tap and channel, laid out like the flattened weights."""
        taps = np.broadcast_to(values, (*op.window.size, len(tensor.scale))).reshape(-1, len(tensor.scale))
        return taps.reshape(-1, 1) if isinstance(op, Conv) else taps.repeat(outputs // taps.shape[1], axis=1)

    weights = op.weights.reshape(-1, outputs).astype(np.float64)
    bias = op.bias + (weights * by_term(tensor.offset + zero * tensor.scale)).sum(0)
    largest_term = max(zero, tensor.top - zero) if isinstance(op, Conv) else tensor.top + zero
    sums = Sums(
        weights * by_term(tensor.scale), bias, largest_term, 127 if result.weight_bits == 8 else WIDE_TOP
    )
    if op.weight_scale is not None and result.demand.grid and tensor.uniform:
        sums = replace(sums, step=np.broadcast_to(op.weight_scale * tensor.scale[:1], outputs))
    elif x.value.seen:
        mean = (x.value.seen.mean - tensor.offset) / np.where(tensor.scale, tensor.scale, 1)
        taps = op.window.patches(mean.clip(0, tensor.top)[None] - zero)
        sums = replace(sums, mean_terms=by_term(taps.mean((0, 1, 2))))

    stored = result.layout(sums.finest)
    whole, rescale = sums.fit(stored)
    kind = integer.Conv if isinstance(op, Conv) else integer.Depthwise
    return builder.add(
        kind(narrowest(whole).reshape(op.weights.shape), op.window, zero, rescale), stored, tensor
    )


def narrowest(weights: np.ndarray) -> np.ndarray:
    """Weights in the smallest type that holds them. One too large for the device is left for the proof."""
    kinds = (np.int8, np.int16, np.int64)
    return next(weights.astype(kind) for kind in kinds if (weights.astype(kind) == weights).all())


def look_up(
    builder: Builder, function: Callable[[np.ndarray], np.ndarray], x: Tensor, result: Tensor
) -> Tensor:
    """Apply a function of real values to a uniform tensor."""
    shift = knot_shift(x.top)
    knots = np.arange((x.top >> shift) + 1 + (shift > 0)) << shift
    stored = (function(knots * x.scale[0] + x.offset[0]) - result.offset[0]) / result.scale[0]
    # Halves round away from real zero, as in TFLite.
    table = result.zero + np.copysign(np.floor(abs(stored - result.zero) + 0.5), stored - result.zero)
    curve = integer.Curve(table.clip(result.low, result.high).astype(np.int16), shift)
    return builder.add(integer.Lookup(curve), result, x)


def regrid(builder: Builder, x: Tensor, result: Tensor) -> Tensor:
    """The same real values, stored another way."""
    if _suits_a_table(x) and result.uniform and not (result.flags_low or result.flags_high):
        return look_up(builder, lambda real: real, x, result)
    x = narrowed(builder, x)
    whole, rescale = _restating(x, result).fit(result)
    return builder.add(integer.Depthwise(narrowest(whole)[None], Window(), 0, rescale), result, x)


def restated(builder: Builder, x: Tensor, value: Value) -> Tensor:
    """The tensor on one grid for all channels, as `value` wants it."""
    layout = value.whole_layout if _suits_a_table(x) else value.uniform_layout
    return regrid(builder, x, layout(x.finest, x.bounds))


def _suits_a_table(x: Tensor) -> bool:
    return x.uniform and x.top <= BYTE_TOP


def _restating(x: Tensor, result: Tensor) -> Sums:
    """The real values of `x` as sums of one term, exact for the stored value nearest the result's middle.

    Where one step of `x` leaps the result's whole range, no other can land inside. A gentler slope then gives
    the same results, and fits a weight.
    """
    low, high = result.bounds
    nearest = np.rint(((low + high) / 2 - x.offset) / np.where(x.scale, x.scale, 1)).clip(0, x.top)
    steepest = 2 * (high - low + 2 * result.scale)
    scale = x.scale.clip(-steepest, steepest)
    landing = (nearest * x.scale + x.offset).clip(low - result.scale, high + result.scale)
    offset = np.where(scale == x.scale, x.offset, landing - nearest * scale)
    return Sums(scale[None], offset, x.top, WIDE_TOP, nearest)


def narrowed(builder: Builder, x: Tensor) -> Tensor:
    """The tensor within 15 bits, as sums need it. Only a probability of exactly 1 is not."""
    if x.top <= WIDE_TOP:
        return x
    curve = integer.Curve(np.array([0, WIDE_TOP, WIDE_TOP], np.int16), 15)
    return builder.add(integer.Lookup(curve), replace(x, top=WIDE_TOP, high=WIDE_TOP), x)


def made_uniform(builder: Builder, x: Operand) -> Tensor:
    """The operand on one grid for all channels, with a real zero."""
    demand = Demand(fine=x.value.demand.fine or not x.value.seen, fan_in=x.value.demand.fan_in)
    return restated(builder, x.tensor, replace(x.value, demand=demand))


def uniform(builder: Builder, x: Operand) -> Tensor:
    return x.tensor if x.tensor.uniform else made_uniform(builder, x)
