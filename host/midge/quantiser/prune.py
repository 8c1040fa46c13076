"""Drop the channels of an integer graph that cannot affect its output. The scores stay the same, bit for bit.

A pass forward bounds every element, which finds the constants. A pass backward folds those into biases and
finds what is still read. Dropping an unread channel changes no other bound, so the bounds are found once.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from midge import integer
from midge.graph import Concat, Graph, MaxPool, Node, Op, Reshape, Transpose
from midge.simulator.ops import rescale, step

Bounds = np.ndarray  # a batch of two: each element's least and greatest stored value
Filter = integer.Conv | integer.Depthwise
_MONOTONE = integer.AveragePool | MaxPool | Concat | Reshape | Transpose  # No result falls as an input rises.
_BY_CHANNEL = (
    integer.Depthwise | integer.AveragePool | integer.Add | integer.Lookup | MaxPool | Concat | Reshape
)


def prune(graph: Graph) -> Graph:
    bounds = _bounds(graph)
    kept = [np.zeros(shape[2], bool) for shape in graph.shapes]
    while True:
        # A channel that is kept only for another's sake must still be right, or it could set `clipped`.
        nodes, read = _read(graph, bounds, kept)
        kept = _tied(graph, read)
        if all(map(np.array_equal, kept, read)):
            break
    narrowed = (_narrowed(node, kept[node.inputs[0]], kept[value]) for value, node in enumerate(nodes, 1))
    return replace(graph, nodes=tuple(narrowed))


def _read(
    graph: Graph, bounds: list[Bounds], needed: list[np.ndarray]
) -> tuple[list[Node], list[np.ndarray]]:
    """The nodes with their constants folded, and the channels that the output and those `needed` depend on."""
    nodes, read = list(graph.nodes), [channels.copy() for channels in needed]
    for value in range(len(nodes), 0, -1):
        node = nodes[value - 1]
        op, passed = node.op, read[value]
        if isinstance(op, Filter):
            op = _folded(op, bounds[node.inputs[0]], read[value])
            nodes[value - 1] = replace(node, op=op)
            passed = np.asarray(op.weights.any((0, 1)))
        links = list(_links(graph, value))
        for source, theirs, ours in links:
            read[source][theirs[passed[ours]]] = True
        if isinstance(op, integer.Conv):
            read[node.inputs[0]] |= passed.any(1)
        elif not links:
            for whole in (*node.inputs, value):
                read[whole][:] = True
    return nodes, read


def _bounds(graph: Graph) -> list[Bounds]:
    bounds = [np.zeros(0)]
    for node, shape in zip(graph.nodes[:-1], graph.shapes[1:], strict=False):
        op, inputs = node.op, [bounds[i] for i in node.inputs]
        if isinstance(op, integer.Encode):
            found = np.stack([op.low, op.high]).astype(np.int64)[:, None, None] - op.origin
        elif isinstance(op, Filter):
            found = _rescaled(_sums(op, inputs[0]), op.rescale)
        elif isinstance(op, integer.Add):
            a, b = (np.sort(x * weight, 0) for x, weight in zip(inputs, op.weights, strict=True))
            found = _rescaled(a + b, op.rescale)
        elif isinstance(op, integer.Lookup):
            found = _looked_up(op, inputs[0])
        elif isinstance(op, _MONOTONE):
            found = step(op, *inputs)
        else:  # Nothing is known of it but what the proof holds it to.
            assert node.grid
            found = np.reshape([0, node.grid.top], (2, 1, 1, 1))
        bounds.append(np.broadcast_to(found, (2, *shape)))
    return bounds


def _rescaled(sums: Bounds, by: integer.Rescale) -> Bounds:
    """Bounds on the results. One that can set `clipped` is no constant, even if it always stores the same."""
    least, most = rescale(sums, by)
    low_flagged = by.flags_low & (sums[0] + by.bias < 0)
    high_flagged = by.flags_high & (most == by.high)
    least = np.where(high_flagged, least.clip(max=max(by.high - 1, by.low)), least)
    return np.stack([least, np.where(low_flagged, most.clip(min=min(by.low + 1, by.high)), most)])


def _sums(op: Filter, x: Bounds) -> Bounds:
    """Bounds on the sums of products. Doubles hold them exactly."""
    x = (x - op.zero).astype(np.float64)
    if isinstance(op, integer.Depthwise):
        x = x.repeat(op.weights.shape[2] // x.shape[3], axis=3)
    patches, weights = op.window.patches(x), op.weights.astype(np.float64)

    def total(part: np.ndarray) -> np.ndarray:
        return (
            np.tensordot(patches, part, 3) if part.ndim == 4 else np.einsum("nyxijc,ijc->nyxc", patches, part)
        )

    return (total(weights.clip(min=0)) + total(weights.clip(max=0))[::-1]).astype(np.int64)


def _looked_up(op: integer.Lookup, x: Bounds) -> Bounds:
    curve = step(op, np.arange(x.max() + 1))
    spans = [curve[low : high + 1] for low, high in zip(x[0].min((0, 1)), x[1].max((0, 1)), strict=True)]
    widest = np.array([[span.min() for span in spans], [span.max() for span in spans]])
    return np.where(x[0] == x[1], curve[x], widest[:, None, None])


def _folded(op: Filter, x: Bounds, read: np.ndarray) -> Filter:
    """The filter with zero for each weight that it can do without."""
    sums = _sums(op, x)
    results = _rescaled(sums, op.rescale)
    constant = (results == results[0, 0, 0]).all((0, 1, 2))
    # Any sum within the bounds gives a constant channel its value.
    bias = op.rescale.bias + np.where(constant, sums[0, 0, 0], 0)
    weights = op.weights * (read & ~constant)
    if isinstance(op, integer.Conv):
        # A tap folds if it sees the same number wherever the window stands, padding included.
        patches = op.window.patches(x - op.zero)
        fixed = (patches == patches[0, 0, 0]).all((0, 1, 2))
        bias = bias + np.tensordot(patches[0, 0, 0] * fixed, weights.astype(np.int64), 3)
        weights = weights * ~fixed[..., None]
    return replace(op, weights=weights, rescale=replace(op.rescale, bias=bias))


def _links(graph: Graph, value: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Where each channel of a value comes from one of an input: the input, its channels and the value's."""
    node, channels = graph.nodes[value - 1], graph.shapes[value][2]
    start = 0
    for source in node.inputs if isinstance(node.op, _BY_CHANNEL) else ():
        width = graph.shapes[source][2]
        if isinstance(node.op, Concat):
            yield source, np.arange(width), start + np.arange(width)
            start += width
        elif width == channels or not isinstance(node.op, Reshape):
            yield source, np.arange(channels) // (channels // width), np.arange(channels)


def _tied(graph: Graph, read: list[np.ndarray]) -> list[np.ndarray]:
    """The channels to keep: those that are read, those linked to them, and one at least in every value."""
    kept = [channels.copy() for channels in read]
    links = [(value, *link) for value in range(1, len(kept)) for link in _links(graph, value)]
    while True:
        before = sum(channels.sum() for channels in kept)
        for value, source, theirs, ours in links + links[::-1]:
            kept[source][theirs[kept[value][ours]]] = True
            kept[value][ours] |= kept[source][theirs]
        if before == sum(channels.sum() for channels in kept):
            empty = next((channels for channels in kept if not channels.any()), None)
            if empty is None:
                return kept
            empty[0] = True


def _narrowed(node: Node, inputs: np.ndarray, outputs: np.ndarray) -> Node:
    op: Op = node.op
    if isinstance(op, Filter):
        weights, by = op.weights[..., outputs], op.rescale
        weights = weights[:, :, inputs] if isinstance(op, integer.Conv) else weights
        by = replace(by, bias=by.bias[outputs], shift=by.shift[outputs], multiplier=by.multiplier[outputs])
        op = replace(op, weights=np.ascontiguousarray(weights), rescale=by)
    elif isinstance(op, Reshape):
        op = Reshape((op.to[0], op.to[1], int(outputs.sum())))
    return replace(node, op=op)
