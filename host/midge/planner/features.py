"""The feature layers."""

from types import SimpleNamespace

import numpy as np

from midge.graph.features import STATISTICS
from midge.integer import features
from midge.planner.layer import Layer, lower
from midge.planner.memory import Memory
from midge.planner.program import Registers, View
from umidge.kernels import series, spectrum

FramedOp = features.LogSpectrum | features.Statistics


@lower.register
def _centre(op: features.Centre, layer: Layer) -> View:
    (x,), y = layer.inputs, layer.output(in_place=True)
    layer.call(series.centre, x.view, y, *x.shape[1:], layer.scale(op.rescale))
    return y


@lower.register
def _framed(op: FramedOp, layer: Layer) -> View:
    y = layer.output()
    layer.call(series.each_frame, layer.inputs[0].view, y, framing(op, layer))
    return y


def framing(op: FramedOp, layer: Layer) -> SimpleNamespace:
    """The kernels' `Summary` or `Spectrum`."""
    channels = layer.inputs[0].shape[2]
    return SimpleNamespace(
        frames=layer.shape[1],
        size=op.size,
        stride=op.stride,
        channels=channels,
        features=layer.shape[2] // channels,
        scale=layer.scale(op.rescale),
        square_bits=op.square_bits,
        **(_summary(op) if isinstance(op, features.Statistics) else _spectrum(op, layer.memory)),
    )


def _summary(op: features.Statistics) -> dict[str, object]:
    places = {kind: op.kinds.index(kind) if kind in op.kinds else -1 for kind in STATISTICS}
    return {"describe": series.summarise, **places}


def _spectrum(op: features.LogSpectrum, memory: Memory) -> dict[str, object]:
    (first, counts), bits = op.spans, op.size.bit_length() - 2
    ends = np.cumsum(counts)
    order = [2 * int(f"{pair:0{bits}b}"[::-1], 2) for pair in range(op.size // 2)]
    weights = [band[at : at + count] for band, at, count in zip(op.weights.T, first, counts, strict=True)]
    return {
        "describe": spectrum.log_spectrum,
        "taper": memory.table(op.taper, "h"),
        "order": memory.table(np.array(order), "h"),
        "stages": bits - 2,
        "turns": memory.table(op.turns, "h"),
        "bands": memory.table(np.stack([ends - counts, ends, first + counts - ends], 1)),
        "weights": memory.table(np.concatenate(weights), "h"),
        "logarithm": memory.table(features.LOGARITHM.table, "h"),
        "work": memory.reserve("i", op.size + 2),
        "peak": Registers(1),
    }
