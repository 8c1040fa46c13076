"""Merge neighbouring nodes, where translation has split what the device does in one step."""

from dataclasses import replace

from midge.graph import Graph, Node
from midge.graph.rewrite import from_value, merged
from midge.ops.elementwise import Activation, Affine
from midge.ops.layout import Reshape

_IDENTITY = Activation("identity")


def tidy(graph: Graph) -> Graph:
    graph = merged(graph, _merged)
    reshaped = isinstance(graph.nodes[0].op, Reshape) and len(graph.nodes) > 1
    return from_value(graph, 1) if reshaped and sum(0 in node.inputs for node in graph.nodes) == 1 else graph


def _merged(first: Node, second: Node) -> Node | None:
    a, b = first.op, second.op
    if isinstance(a, Reshape) and b.reads_flat:
        return replace(second, inputs=first.inputs)
    if first.grid:  # The file rounds here.
        return None
    if isinstance(b, Activation) and b == _IDENTITY and not a.keeps_grid:
        return replace(first, grid=second.grid)
    if isinstance(a, Affine) and isinstance(b, Affine):
        return Node(Affine(a.scale * b.scale, a.shift * b.scale + b.shift), first.inputs, second.grid)
    return None
