"""What the families of full and of depthwise convolutions share."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, ClassVar

import numpy as np

from midge import quantiser, simulator
from midge.errors import require
from midge.graph import Op, Shape, Window
from midge.integer import ONE, Rescale, proof
from midge.quantiser import Builder, Demand, Operand, Tensor, Value, pruning
from midge.quantiser.regrid import made_uniform, within_int16
from midge.quantiser.sums import Sums
from midge.quantiser.tensor import INT16_MAX


class Weighted(Op):
    """A float layer of weights and a bias. The weights' last axis is the output channel."""

    weights: np.ndarray
    bias: np.ndarray
    weight_scale: np.ndarray | None  # set where an imported file fixed each output channel's weight step

    def scaled(self: Any, scale: np.ndarray, shift: np.ndarray) -> Op:
        scale = np.asarray(scale, np.float64)
        step = None if self.weight_scale is None else self.weight_scale * abs(scale)
        return replace(self, weights=self.weights * scale, bias=self.bias * scale + shift, weight_scale=step)


@dataclass(frozen=True)
class Filter(Op):
    weights: np.ndarray
    window: Window

    def shape(self, *inputs: Shape) -> Shape:
        channels, found = inputs[0][2], self.weights.shape
        suits = (
            len(found) == 3 and found[2] % channels == 0 if self.by_channel else found[2:-1] == (channels,)
        )
        require(suits and found[:2] == self.window.size, f"weights of {found} do not suit {inputs[0]}")
        return self.window.output(inputs[0], found[-1])

    def macs(self, output: Shape) -> int:
        return output[0] * output[1] * self.weights.size

    def sums(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each window's sum of products with weights of this shape."""
        if self.by_channel:
            patches = self.window.patches(x.repeat(weights.shape[2] // x.shape[3], axis=3))
            return np.einsum("nyxijc,ijc->nyxc", patches, weights)
        patches = self.window.patches(x)
        if x.shape[3] > 1:
            return np.tensordot(patches, weights, 3)
        # With one channel, a row of positions is the longest run that can be copied at once.
        by_tap = np.moveaxis(patches, (3, 4, 5), (0, 1, 2)).reshape(prod(self.window.size), -1)
        return (by_tap.T @ weights.reshape(len(by_tap), -1)).reshape(*patches.shape[:3], -1)


@dataclass(frozen=True)
class IntegerFilter(Filter):
    """Rescaled sums of (stored - zero) * weight, laid out as in the float operator."""

    zero: int
    rescale: Rescale

    @property
    def matrices(self) -> tuple[np.ndarray, ...]:
        return (self.weights,)

    def sums(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        # Doubles hold these sums exactly, and only floats have a fast matrix product.
        return super().sums((x - self.zero).astype(np.float64), weights.astype(np.float64)).astype(np.int64)

    def sum_bounds(self, x: pruning.Bounds) -> pruning.Bounds:
        return self.sums(x, self.weights.clip(min=0)) + self.sums(x, self.weights.clip(max=0))[::-1]


@dataclass(frozen=True)
class FloatFilter(Filter, Weighted):
    bias: np.ndarray
    weight_scale: np.ndarray | None = None

    in_integers: ClassVar[type[IntegerFilter]]

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return self.sums(inputs[0], self.weights) + self.bias


@quantiser.needs.register
def _needs(op: FloatFilter, result: Demand) -> Demand:
    return Demand(padded=any(op.window.padding), fan_in=prod(op.weights.shape[:-1]))


@quantiser.lower.register
def _quantise(op: FloatFilter, builder: Builder, result: Value, x: Operand) -> Tensor:
    padded = any(op.window.padding)
    lacks_zero = padded and x.tensor.padding() is None
    tensor = made_uniform(builder, x) if lacks_zero else within_int16(builder, x.tensor)
    zero = (tensor.padding() or 0) if padded else tensor.zero
    outputs = op.weights.shape[-1]

    def by_term(values: np.ndarray) -> np.ndarray:
        """One entry an input channel, or a tap and channel, laid out like the flattened weights."""
        taps = np.broadcast_to(values, (*op.window.size, len(tensor.scale))).reshape(-1, len(tensor.scale))
        return taps.repeat(outputs // taps.shape[1], axis=1) if op.by_channel else taps.reshape(-1, 1)

    weights = op.weights.reshape(-1, outputs).astype(np.float64)
    bias = op.bias + (weights * by_term(tensor.offset + zero * tensor.scale)).sum(0)
    largest_term = tensor.qmax + zero if op.by_channel else max(zero, tensor.qmax - zero)
    largest_weight = 127 if result.weight_bits == 8 else INT16_MAX
    sums = Sums(weights * by_term(tensor.scale), bias, largest_term, largest_weight)
    if op.weight_scale is not None and result.demand.grid and tensor.uniform:
        sums = replace(sums, step=np.broadcast_to(op.weight_scale * tensor.scale[:1], outputs))
    elif x.value.seen:
        mean = (x.value.seen.mean - tensor.offset) / np.where(tensor.scale, tensor.scale, 1)
        taps = op.window.patches(mean.clip(0, tensor.qmax)[None] - zero)
        sums = replace(sums, mean_terms=by_term(taps.mean((0, 1, 2))))

    stored = result.layout(sums.finest)
    whole, rescale = sums.fit(stored)
    return builder.add(
        op.in_integers(whole.reshape(op.weights.shape), op.window, zero, rescale), stored, tensor
    )


@proof.largest.register
def _prove(op: IntegerFilter, qmaxes: list[int], shape: Shape, output: Shape) -> int:
    require(0 <= op.zero <= qmaxes[0] < ONE, "its input is not within 0..32767")
    size = max(op.zero, qmaxes[0] - op.zero)
    weights = proof.whole(op.weights, -ONE, ONE - 1).reshape(-1, output[2])
    return proof.rescaled(op.rescale, abs(weights).sum(0) * size, output[2])


@simulator.step.register
def _simulate(op: IntegerFilter, x: np.ndarray) -> np.ndarray:
    return simulator.rescale(op.sums(x, op.weights), op.rescale)


@pruning.bounds.register
def _bounds(op: IntegerFilter, x: pruning.Bounds) -> pruning.Bounds:
    return pruning.rescaled(op.sum_bounds(x), op.rescale)


@pruning.folded.register
def _fold(op: IntegerFilter, x: pruning.Bounds, read: np.ndarray) -> tuple[Op, np.ndarray]:
    sums = op.sum_bounds(x)
    results = pruning.rescaled(sums, op.rescale)
    constant = (results == results[0, 0, 0]).all((0, 1, 2))
    # Any sum within the bounds gives a constant channel its value.
    bias = op.rescale.bias + np.where(constant, sums[0, 0, 0], 0)
    weights = op.weights * (read & ~constant)
    if not op.by_channel:
        # A tap folds if it sees the same number wherever the window stands, padding included.
        patches = op.window.patches(x - op.zero)
        fixed = (patches == patches[0, 0, 0]).all((0, 1, 2))
        bias = bias + np.tensordot(patches[0, 0, 0] * fixed, weights.astype(np.int64), 3)
        weights = weights * ~fixed[..., None]
    used = weights.reshape(*op.window.size, x.shape[3], -1).any((0, 1, 3))
    return replace(op, weights=weights, rescale=replace(op.rescale, bias=bias)), used


@pruning.with_channels.register
def _with_channels(op: IntegerFilter, inputs: np.ndarray, outputs: np.ndarray) -> Op:
    weights, by = (op.weights if op.by_channel else op.weights[:, :, inputs])[..., outputs], op.rescale
    by = replace(by, bias=by.bias[outputs], shift=by.shift[outputs], multiplier=by.multiplier[outputs])
    return replace(op, weights=np.ascontiguousarray(weights), rescale=by)
