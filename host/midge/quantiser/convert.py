"""A float graph as an integer graph, with `sixteen` the layers that have 16 bits."""

from midge.graph import Graph
from midge.integer import ONE
from midge.quantiser.builder import Builder, Operand, Value
from midge.quantiser.calibration import Calibration
from midge.quantiser.decode import finish
from midge.quantiser.demand import demands
from midge.quantiser.encode import encode_input
from midge.quantiser.layers import lower
from midge.quantiser.regrid import regrid
from midge.quantiser.tensor import Tensor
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
    op, tensor = encode_input(graph, values[0], calibration.sample if calibration else None, input_type)
    made = [_on_its_grid(builder, values[0], builder.add(op, tensor))]
    for node, value in zip(graph.nodes, values[1:], strict=True):
        tensor = lower(node.op, builder, value, *(made[i] for i in node.inputs))
        made.append(_on_its_grid(builder, value, tensor))
    return finish(builder, made[-1], classifier)


def _on_its_grid(builder: Builder, value: Value, tensor: Tensor) -> Operand:
    """Move a result to the grid that a file fixed for it. Probabilities keep their finer one."""
    grid = value.demand.grid
    if grid and tensor.qmax != ONE and not tensor.is_on(grid):
        tensor = regrid(builder, tensor, value.layout())
    return Operand(value, tensor)
