"""The feature operators as integer ones."""

from dataclasses import replace

import numpy as np

from midge.errors import require
from midge.graph import Grid, features
from midge.integer import features as integer
from midge.integer.features import EIGHTHS, OCTAVE, TAPER_ONE, WEIGHT_ONE
from midge.quantiser.builder import Builder, Value
from midge.quantiser.demand import Demand, needs
from midge.quantiser.filters import Operand, made_uniform, narrowed
from midge.quantiser.layers import lower
from midge.quantiser.sums import rescale_by
from midge.quantiser.tensor import Tensor, covering

_MEASUREMENT_TOP = 2047  # as for a sensor's own readings: a byte would lose its faint signals
_HEADROOM = 0.25  # of the range that was seen, at each end
_LOUDER = 1.5  # what a band may have over the loudest that was seen: 6.5 dB


@needs.register
def _exact_samples(op: features.Framed | features.Centre, result: Demand) -> Demand:
    return Demand(fine=True)


@lower.register
def _spectrum(op: features.LogSpectrum, builder: Builder, result: Value, x: Operand) -> Tensor:
    tensor, low = narrowed(builder, x.tensor), np.log(op.floor)
    taper_step, weight_steps = op.taper.max() / TAPER_ONE, np.sqrt(op.weights.max(0)) / WEIGHT_ONE
    taper = np.rint(op.taper / taper_step).astype(np.int16)
    weights = np.rint(np.sqrt(op.weights) / weight_steps).astype(np.int16)
    # The amplitude that one unit of a weighted bin stands for. All but three of the FFT's stages halve it.
    amplitude = np.outer(abs(tensor.scale), weight_steps).ravel() * taper_step * op.size / 8 / 2**EIGHTHS
    level_step, origin = np.log(2) / OCTAVE, 2 * np.log(amplitude.clip(1e-150)) - np.log(2)

    high = _seen(result)[1].max() + _LOUDER
    step = max((high - low) / result.top, level_step)
    top = int(np.clip(np.ceil((high - low) / step), 1, result.top))
    stored = Tensor(np.full(len(origin), step), np.full(len(origin), low), 0, top, 0, top, flags_high=True)
    rescale = rescale_by(np.full(len(origin), level_step / step), (origin - low) / step, stored)
    return builder.add(integer.LogSpectrum(op.size, op.stride, taper, weights, rescale), stored, tensor)


@lower.register
def _statistics(op: features.Statistics, builder: Builder, result: Value, x: Operand) -> Tensor:
    tensor = narrowed(builder, x.tensor) if (x.tensor.scale > 0).all() else made_uniform(builder, x)
    eighth = 2.0**-EIGHTHS
    units = {"mean": 1 / op.size, "std": eighth / op.size**0.5, "change": 1 / (op.size - 1)}
    unit = np.outer(tensor.scale, [units.get(kind, eighth) for kind in op.kinds]).ravel()
    origin = np.outer(tensor.offset, [kind in ("mean", "min", "max") for kind in op.kinds]).ravel()

    (low, high), top = _seen(result), _top(result)
    # Rounding the samples moves even a constant statistic by up to a step.
    margin = np.maximum((high - low) * max(_HEADROOM, result.slack), 2 * tensor.scale.repeat(len(op.kinds)))
    low = np.maximum(low - margin, origin)
    step = np.maximum((high + margin - low) / top, unit)
    stored = Tensor(step, low, 0, top, 0, top, flags_low=bool((low > origin).any()), flags_high=True)
    rescale = rescale_by(unit / step, (origin - low) / step, stored)
    return builder.add(integer.Statistics(op.size, op.stride, op.kinds, rescale=rescale), stored, tensor)


@lower.register
def _centre(op: features.Centre, builder: Builder, result: Value, x: Operand) -> Tensor:
    tensor = narrowed(builder, x.tensor)
    (low, high), unit = _seen(result), tensor.scale / 2**EIGHTHS
    grid: Grid = covering(-1, 1, _top(result))
    # Each channel has its own step, and all share a zero, so that a padded layer can follow.
    size = np.maximum(
        np.maximum(-low, high) * (1 + 2 * max(_HEADROOM, result.slack)) * grid.scale, abs(unit)
    ).clip(1e-150)
    step = np.copysign(size, unit)
    stored = Tensor(
        step, -grid.zero * step, grid.zero, grid.top, 0, grid.top, flags_low=True, flags_high=True
    )
    rescale = rescale_by((unit / step).clip(2.0**-20), np.full(len(step), grid.zero), stored)
    return builder.add(integer.Centre(rescale), stored, tensor)


def _seen(value: Value) -> tuple[np.ndarray, np.ndarray]:
    require(value.seen, "features need calibration data")
    assert value.seen
    return value.seen.least, value.seen.most


def _top(value: Value) -> int:
    return max(value.top, min(replace(value, bits=16).top, _MEASUREMENT_TOP))
