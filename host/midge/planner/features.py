"""The feature layers."""

from typing import Any

import numpy as np

from midge.compiler.program import Registers, View
from midge.graph.features import STATISTICS
from midge.integer import features
from midge.planner.layer import Layer, lower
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


def framing(op: FramedOp, layer: Layer) -> series.Framing:
    channels, memory = layer.inputs[0].shape[2], layer.memory
    frames = layer.shape[1], op.size, op.stride, channels, layer.shape[2] // channels, layer.scale(op.rescale)
    if isinstance(op, features.Statistics):
        places: Any = {kind: op.kinds.index(kind) if kind in op.kinds else -1 for kind in STATISTICS}
        return series.Summary(*frames, series.summarise, op.square_bits, **places)
    (first, counts), bits = op.spans, op.size.bit_length() - 2
    ends = np.cumsum(counts)
    order = [2 * int(f"{pair:0{bits}b}"[::-1], 2) for pair in range(op.size // 2)]
    weights = [band[at : at + count] for band, at, count in zip(op.weights.T, first, counts, strict=True)]
    return spectrum.Spectrum(
        *frames,
        describe=spectrum.log_spectrum,
        taper=memory.table(op.taper, "h"),
        order=memory.table(np.array(order), "h"),
        stages=bits - 2,
        turns=memory.table(op.turns, "h"),
        bands=memory.table(np.stack([ends - counts, ends, first + counts - ends], 1)),
        weights=memory.table(np.concatenate(weights), "h"),
        square_bits=op.square_bits,
        logarithm=memory.table(features.LOGARITHM.table, "h"),
        work=memory.reserve("i", op.size + 2),
        peak=Registers(1),
    )
