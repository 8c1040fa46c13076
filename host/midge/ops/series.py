"""Statistics of a series of samples, (1, time, channels).

In integers, a sample is measured from the mean of its frame in eighths of a step: 8 * stored - round(8 * mean).
To "drop bits" is to shift a set of numbers right until the largest has no more than a given length.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from midge import planner, quantiser, simulator
from midge.compiler.program import View
from midge.errors import require
from midge.graph import Op, Shape
from midge.graph.window import Framed, by_frame
from midge.integer import Rescale, proof
from midge.planner.layer import Layer, framing
from midge.quantiser import Builder, Operand, Tensor, Value
from midge.quantiser.regrid import made_uniform, within_int16
from midge.quantiser.sums import rescale_by
from midge.quantiser.tensor import covering
from umidge.kernels import series

STATISTICS = ("mean", "std", "min", "max", "change")
LONGEST_SUM = 4096  # samples: any more could overflow the device's sums
EIGHTHS = 3
_HEADROOM = 0.25  # of the range that was seen, at each end


def from_mean(x: np.ndarray, axis: int) -> np.ndarray:
    count = x.shape[axis]
    return (x << EIGHTHS) - ((x.sum(axis, keepdims=True) << EIGHTHS) + count // 2) // count


def drop_bits(x: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Along the last axis. Also returns how many were dropped."""
    dropped = np.maximum(np.frexp(abs(x).max(-1))[1] - bits, 0).astype(np.int64)
    return x >> dropped[..., None], dropped


def square_bits(count: int) -> int:
    """How long `count` numbers may be for the sum of their squares to be a small int."""
    return (29 - (count - 1).bit_length()) // 2


@planner.lower.register
def _plan_frames(op: Framed, layer: Layer) -> View:
    y = layer.output()
    layer.call(series.each_frame, layer.inputs[0].view, y, framing(op, layer))
    return y


def framing_fields(op: Framed, layer: Layer, rescale: Rescale) -> tuple[int, int, int, int, int, Any]:
    """Those that every `series.Framing` starts with."""
    channels = layer.inputs[0].shape[2]
    return layer.shape[1], op.size, op.stride, channels, layer.shape[2] // channels, layer.scale(rescale)


@dataclass(frozen=True)
class Statistics(Framed, stored_as="graph.Statistics"):
    """Some of STATISTICS for each frame. "change" is the mean distance from one sample to the next."""

    size: int
    stride: int
    kinds: tuple[str, ...] = STATISTICS

    def shape(self, *inputs: Shape) -> Shape:
        known = self.kinds and len(set(self.kinds) & set(STATISTICS)) == len(self.kinds)
        require(known, f"statistics are chosen from {', '.join(STATISTICS)}, each once")
        require(2 <= self.size <= LONGEST_SUM, f"statistics take 2 to {LONGEST_SUM} samples, not {self.size}")
        return self.framed_shape(inputs[0], len(self.kinds))

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        frames = self.frames(inputs[0].astype(np.float64))
        found = [
            abs(np.diff(frames)).mean(3) if kind == "change" else getattr(frames, kind)(3)
            for kind in self.kinds
        ]
        return by_frame(np.stack(found, 3)).astype(np.result_type(inputs[0], np.float32))


@dataclass(frozen=True, kw_only=True)
class IntegerStatistics(Statistics, stored_as="integer.Statistics"):
    """Rescaled statistics, with one entry of `rescale` an output channel. Before that, "mean" and "change" are
    sums, "min" and "max" are in eighths, and "std" is the root of the sum of squared distances from the mean,
    which drop bits to `square_bits` meanwhile.
    """

    rescale: Rescale


@quantiser.lower.register
def _quantise_statistics(op: Statistics, builder: Builder, result: Value, x: Operand) -> Tensor:
    tensor = within_int16(builder, x.tensor) if (x.tensor.scale > 0).all() else made_uniform(builder, x)
    eighth = 2.0**-EIGHTHS
    units = {"mean": 1 / op.size, "std": eighth / op.size**0.5, "change": 1 / (op.size - 1)}
    unit = np.outer(tensor.scale, [units.get(kind, eighth) for kind in op.kinds]).ravel()
    origin = np.outer(tensor.offset, [kind in ("mean", "min", "max") for kind in op.kinds]).ravel()

    (low, high), qmax = result.reached, result.measurement_qmax
    # Rounding the samples moves even a constant statistic by up to a step.
    margin = np.maximum((high - low) * max(_HEADROOM, result.slack), 2 * tensor.scale.repeat(len(op.kinds)))
    low = np.maximum(low - margin, origin)
    step = np.maximum((high + margin - low) / qmax, unit)
    stored = Tensor(step, low, 0, qmax, 0, qmax, flags_low=bool((low > origin).any()), flags_high=True)
    rescale = rescale_by(unit / step, (origin - low) / step, stored)
    return builder.add(IntegerStatistics(op.size, op.stride, op.kinds, rescale=rescale), stored, tensor)


@proof.largest.register
def _prove_statistics(op: IntegerStatistics, qmaxes: list[int], shape: Shape, output: Shape) -> int:
    return proof.rescaled(op.rescale, max(op.size, 64) * (proof.within_int16(qmaxes[0]) + 1), output[2])


@simulator.step.register
def _simulate_statistics(op: IntegerStatistics, x: np.ndarray) -> np.ndarray:
    frames = op.frames(x)
    distances, dropped = drop_bits(abs(from_mean(frames, 3)), square_bits(op.size))
    found = {
        "mean": frames.sum(3),
        "std": np.sqrt((distances**2).sum(3)).astype(np.int64) << dropped,
        "min": frames.min(3) << EIGHTHS,
        "max": frames.max(3) << EIGHTHS,
        "change": abs(np.diff(frames)).sum(3),
    }
    return simulator.rescale(by_frame(np.stack([found[kind] for kind in op.kinds], 3)), op.rescale)


@framing.register
def _frame_statistics(op: IntegerStatistics, layer: Layer) -> series.Framing:
    places: Any = {kind: op.kinds.index(kind) if kind in op.kinds else -1 for kind in STATISTICS}
    fields = framing_fields(op, layer, op.rescale)
    return series.Summary(*fields, series.summarise, square_bits(op.size), **places)


@dataclass(frozen=True)
class Centre(Op, stored_as="graph.Centre"):
    """Each channel less its mean over the whole series: for an accelerometer, less gravity."""

    needs_precision = reads_raw_units = True

    def shape(self, *inputs: Shape) -> Shape:
        height, length, _ = inputs[0]
        require(height == 1 and length <= LONGEST_SUM, f"only a series of up to {LONGEST_SUM} can be centred")
        return inputs[0]

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        x = inputs[0]
        return (x - x.mean(2, np.float64, keepdims=True)).astype(np.result_type(x, np.float32))


@dataclass(frozen=True)
class IntegerCentre(Centre, stored_as="integer.Centre"):
    """Each sample's rescaled distance from its channel's mean. `rescale` has one entry a channel."""

    rescale: Rescale


@quantiser.lower.register
def _quantise_centre(op: Centre, builder: Builder, result: Value, x: Operand) -> Tensor:
    tensor = within_int16(builder, x.tensor)
    (low, high), unit = result.reached, tensor.scale / 2**EIGHTHS
    grid, room = covering(-1, 1, result.measurement_qmax), 1 + 2 * max(_HEADROOM, result.slack)
    # Each channel has its own step, and all share a zero, so that a padded layer can follow.
    size = np.maximum(np.maximum(-low, high) * room * grid.scale, abs(unit)).clip(1e-150)
    step = np.copysign(size, unit)
    zero, qmax = grid.zero, grid.top
    stored = Tensor(step, -zero * step, zero, qmax, 0, qmax, flags_low=True, flags_high=True)
    rescale = rescale_by((unit / step).clip(2.0**-20), np.full(len(step), grid.zero), stored)
    return builder.add(IntegerCentre(rescale), stored, tensor)


@proof.largest.register
def _prove_centre(op: IntegerCentre, qmaxes: list[int], shape: Shape, output: Shape) -> int:
    return proof.rescaled(op.rescale, proof.within_int16(qmaxes[0]) << EIGHTHS, output[2])


@simulator.step.register
def _simulate_centre(op: IntegerCentre, x: np.ndarray) -> np.ndarray:
    return simulator.rescale(from_mean(x, 2), op.rescale)


@planner.lower.register
def _plan_centre(op: IntegerCentre, layer: Layer) -> View:
    (x,), y = layer.inputs, layer.output(in_place=True)
    layer.call(series.centre, x.view, y, *x.shape[1:], layer.scale(op.rescale))
    return y
