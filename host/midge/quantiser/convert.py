"""A float graph as an integer graph, with `sixteen` the layers that have 16 bits."""

from dataclasses import replace

from midge.errors import require
from midge.graph import Graph, InputRange
from midge.integer import ONE
from midge.quantiser import encode
from midge.quantiser.builder import Builder, Operand, Value
from midge.quantiser.calibration import Calibration
from midge.quantiser.decode import finish
from midge.quantiser.demand import Demand, demands
from midge.quantiser.layers import lower
from midge.quantiser.regrid import regrid
from midge.quantiser.tensor import INT16_MAX, Tensor
from midge.quantiser.widths import Layers, stored_bits


def convert(
    graph: Graph,
    calibration: Calibration | None,
    input_type: str,
    classifier: bool,
    sixteen: Layers,
    slack: float,
) -> Graph:
    """The graph has its scaling folded and, unless a file fixed its input's grid, an input range."""
    asked, builder = demands(graph, classifier), Builder(graph.input_shape)
    seen = calibration.seen if calibration else [None] * len(asked)
    known = zip(graph.shapes, asked, seen, stored_bits(graph, sixteen), strict=True)
    values = [Value(*each, 16 if value in sixteen else 8, slack) for value, each in enumerate(known)]
    source, grid = values[0], asked[0].grid

    if grid and encode.takes_stored_bytes(graph, input_type):
        op, tensor = encode.encode_stored_bytes(grid, source.shape[2], input_type)
    elif grid:
        # The file's step is no power of two: read finely, and round to it afterwards.
        accepted = InputRange(*Tensor.on(grid, source.shape[2]).bounds)
        op, tensor = encode.encode_range(
            graph, replace(source, demand=Demand()), accepted, INT16_MAX, input_type
        )
    else:
        require(calibration, "the model has float values: supply calibration data")
        assert calibration and graph.input_range
        sample = calibration.sample.reshape(-1, *source.shape)
        qmax = encode.input_qmax(source, sample, graph.input_range)
        op, tensor = encode.encode_range(graph, source, graph.input_range, qmax, input_type)
        tensor = encode.with_common_zero(op, tensor, sample)

    made = [_on_its_grid(builder, source, builder.add(op, tensor))]
    for node, value in zip(graph.nodes, values[1:], strict=True):
        made.append(
            _on_its_grid(builder, value, lower(node.op, builder, value, *(made[i] for i in node.inputs)))
        )
    return finish(builder, made[-1], classifier)


def _on_its_grid(builder: Builder, value: Value, tensor: Tensor) -> Operand:
    """Move a result to the grid that a file fixed for it. Probabilities keep their finer one."""
    grid = value.demand.grid
    if grid and tensor.qmax != ONE and not tensor.is_on(grid):
        tensor = regrid(builder, tensor, value.layout())
    return Operand(value, tensor)
