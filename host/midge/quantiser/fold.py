from dataclasses import replace

import numpy as np

from midge.graph import Affine, Conv, Dense, Depthwise, Graph, Node
from midge.graph.rewrite import merged


def fold_scaling(graph: Graph) -> Graph:
    """Take each Affine into the weights of the layer before it, where nothing else reads that layer."""
    return merged(graph, _folded)


def _folded(first: Node, second: Node) -> Node | None:
    layer, affine = first.op, second.op
    if first.grid or not (isinstance(layer, Dense | Conv | Depthwise) and isinstance(affine, Affine)):
        return None
    scale = np.asarray(affine.scale, np.float64)
    weights, bias = layer.weights * scale, layer.bias * scale + affine.shift
    step = None if layer.weight_scale is None else layer.weight_scale * abs(scale)
    return Node(replace(layer, weights=weights, bias=bias, weight_scale=step), first.inputs, second.grid)
