from collections import Counter
from dataclasses import replace

import numpy as np

from midge.graph import Affine, Conv, Dense, Depthwise, Graph, Node
from midge.quantiser.builder import without_unused


def fold_scaling(graph: Graph) -> Graph:
    """Take each Affine into the weights of the layer before it, where nothing else reads that layer."""
    nodes = list(graph.nodes)
    readers = Counter(source for node in nodes for source in node.inputs)
    for index, node in enumerate(nodes):
        source = node.inputs[0]
        if not (isinstance(node.op, Affine) and source and readers[source] == 1):
            continue
        before = nodes[source - 1]
        if isinstance(before.op, Dense | Conv | Depthwise) and before.grid is None:
            scale = np.asarray(node.op.scale, np.float64)
            weights, bias = before.op.weights * scale, before.op.bias * scale + node.op.shift
            step = None if before.op.weight_scale is None else before.op.weight_scale * abs(scale)
            folded = replace(before.op, weights=weights, bias=bias, weight_scale=step)
            nodes[index] = Node(folded, before.inputs, node.grid)
    return without_unused(replace(graph, nodes=tuple(nodes)))
