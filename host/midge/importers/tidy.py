"""Merge neighbouring nodes, where translation has split what the device does in one step."""

from collections import Counter
from dataclasses import replace

from midge.graph import Activation, Affine, Dense, Graph, MaxPool, Node, Reshape, Transpose

_IDENTITY = Activation("identity")


def tidy(graph: Graph) -> Graph:
    nodes = _needed(dict(enumerate(graph.nodes, 1)), len(graph.nodes))
    readers = Counter(value for node in nodes.values() for value in node.inputs)
    for value, node in list(nodes.items()):
        while (source := node.inputs[0]) and readers[source] == 1 and (both := _merged(nodes[source], node)):
            nodes[value] = node = both
            del nodes[source]
    input_shape, (first, head) = graph.input_shape, next(iter(nodes.items()))
    numbers = {0: 0}
    if isinstance(head.op, Reshape) and readers[0] == 1 < len(nodes):
        input_shape, numbers[first] = head.op.to, 0
        del nodes[first]
    numbers |= {value: number for number, value in enumerate(nodes, 1)}
    renumbered = (replace(node, inputs=tuple(numbers[i] for i in node.inputs)) for node in nodes.values())
    return Graph(input_shape, tuple(renumbered), graph.input_grid)


def _needed(nodes: dict[int, Node], output: int) -> dict[int, Node]:
    needed = {output}
    for value in reversed(nodes):
        if value in needed:
            needed.update(nodes[value].inputs)
    return {value: node for value, node in nodes.items() if value in needed}


def _merged(first: Node, second: Node) -> Node | None:
    """One node that does the work of both, where only the second reads the first."""
    a, b = first.op, second.op
    if isinstance(a, Reshape) and isinstance(b, Reshape | Dense):
        return replace(second, inputs=first.inputs)
    if first.grid:  # The file rounds here.
        return None
    if isinstance(b, Activation) and b == _IDENTITY and not isinstance(a, Reshape | Transpose | MaxPool):
        return replace(first, grid=second.grid)
    if isinstance(a, Affine) and isinstance(b, Affine):
        return Node(Affine(a.scale * b.scale, a.shift * b.scale + b.shift), first.inputs, second.grid)
    return None
