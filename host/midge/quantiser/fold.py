from midge.graph import Graph, Node
from midge.graph.rewrite import merged


def fold_scaling(graph: Graph) -> Graph:
    """Take each scaling into the weights of the layer before it, where nothing else reads that layer."""
    return merged(graph, _folded)


def _folded(first: Node, second: Node) -> Node | None:
    affine = second.op.as_affine
    both = first.op.scaled(*affine) if affine and not first.grid else None
    return Node(both, first.inputs, second.grid) if both else None
