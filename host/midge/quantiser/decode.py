"""The output stage."""

from dataclasses import replace
from math import prod

import numpy as np

from midge.errors import require
from midge.graph import Graph, Node
from midge.graph.rewrite import without_unused
from midge.integer import LIMIT, ONE, Decode
from midge.quantiser.builder import Builder, Operand
from midge.quantiser.regrid import regrid
from midge.quantiser.tensor import Tensor


def finish(builder: Builder, output: Operand, classifier: bool) -> Graph:
    """End the graph with the Decode that turns `output` into real values."""
    tensor, size = output.tensor, prod(output.value.shape)
    decode = _decode(tensor, size, classifier)
    drift = abs(np.ldexp(decode.multiplier, decode.exponent)[-size:] - np.resize(tensor.scale, size))
    if not classifier and (drift > abs(np.resize(tensor.scale, size)) / 2**12).any():
        # The outputs lie so far from zero that a score has too few bits left for their multiplier.
        value = replace(output.value, demand=replace(output.value.demand, grid=None))
        tensor = regrid(builder, tensor, value.layout(tensor.finest, tensor.bounds))
        decode = _decode(tensor, size, classifier)
    return without_unused(Graph(builder.input_shape, (*builder.nodes, Node(decode, (tensor.index,)))))


def _decode(tensor: Tensor, size: int, classifier: bool) -> Decode:
    scale, offset = np.resize(tensor.scale, size), np.resize(tensor.offset, size)
    if classifier and size == 1:
        scale, offset = np.append(-scale, scale), np.append(1 - offset, offset)
    largest = np.maximum(np.maximum(abs(offset), abs(offset + scale * tensor.qmax)), abs(scale) * tensor.qmax)
    exponent = np.ceil(np.log2(np.where(largest, largest, 1) / (LIMIT - 2 * ONE)))
    if classifier:
        probabilities = largest.max() <= 1 and not (scale * ONE % 1).any()
        exponent[:] = -15 if probabilities else exponent.max()
    else:
        # Where the step is a power of two, scores count steps.
        step = np.log2(np.where(scale, abs(scale), 1))
        exponent = np.where((step % 1 == 0) & (offset % 2**step == 0), np.maximum(step, exponent), exponent)
    require(exponent.max() <= 96, "the outputs are too near the largest float: scale the targets down")
    exponent = exponent.clip(-126)
    multiplier, offset = (np.rint(array / 2**exponent).astype(np.int64) for array in (scale, offset))
    return Decode(multiplier, offset, exponent.astype(np.int64))
