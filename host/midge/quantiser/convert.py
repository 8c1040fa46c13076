"""A float graph as an integer graph of a given width."""

from dataclasses import replace

import numpy as np

from midge.errors import require
from midge.graph import Graph
from midge.integer import ONE
from midge.quantiser import encode
from midge.quantiser.builder import Builder, Value
from midge.quantiser.calibration import observe
from midge.quantiser.decode import finish
from midge.quantiser.demand import Demand, demands
from midge.quantiser.filters import Operand, regrid
from midge.quantiser.fold import fold_scaling
from midge.quantiser.layers import lower
from midge.quantiser.tensor import WIDE_TOP, Tensor


def convert(
    graph: Graph, x: np.ndarray | None, rows: np.ndarray | None, input_type: str, classifier: bool, bits: int
) -> Graph:
    """All of `x` sets the range of the inputs, and its `rows` set the ranges inside the network."""
    graph = fold_scaling(graph)
    asked, builder = demands(graph, classifier), Builder(graph.input_shape)
    source, grid = Value(graph.input_shape, asked[0], None, bits), asked[0].grid
    sample = None if x is None else encode.real_inputs(graph, x[rows], input_type).reshape(-1, *source.shape)

    if grid and encode.takes_stored_bytes(graph, input_type):
        op, tensor = encode.encode_stored_bytes(grid, source.shape[2], input_type)
    elif grid:
        # The file's step is no power of two: read finely, and round to it afterwards.
        low, high = Tensor.on(grid, source.shape[2]).bounds
        op, tensor = encode.encode_range(
            graph, replace(source, demand=Demand()), low, high, WIDE_TOP, input_type
        )
    else:
        require(x is not None, "the model has float values: supply calibration data")
        assert x is not None and sample is not None
        low, high = encode.trained_range(graph, x, input_type, bits)
        top = encode.input_top(source, sample, low, high)
        op, tensor = encode.encode_range(graph, source, low, high, top, input_type)
        tensor = encode.with_common_zero(op, tensor, sample)
        sample = sample.clip(low.astype(np.float32), high.astype(np.float32))

    seen = [None] * len(asked) if sample is None else observe(graph, sample)
    values = [Value(*known, bits) for known in zip(graph.shapes, asked, seen, strict=True)]
    made = [_on_its_grid(builder, values[0], builder.add(op, tensor))]
    for node, value in zip(graph.nodes, values[1:], strict=True):
        made.append(
            _on_its_grid(builder, value, lower(node.op, builder, value, *(made[i] for i in node.inputs)))
        )
    return finish(builder, made[-1], classifier)


def _on_its_grid(builder: Builder, value: Value, tensor: Tensor) -> Operand:
    """Move a result to the grid that a file fixed for it. Probabilities keep their finer one."""
    grid = value.demand.grid
    if grid and tensor.top != ONE and not tensor.is_on(grid):
        tensor = regrid(builder, tensor, value.layout())
    return Operand(value, tensor)
