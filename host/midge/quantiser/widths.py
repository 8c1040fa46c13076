"""8 bits for each layer where accuracy allows, and 16 where it does not."""

from collections.abc import Callable

from midge.graph import Graph

Layers = frozenset[int]  # by the values that they make

# A layer with fewer MACs, or a smaller share of them, costs next to nothing in 16 bits.
_FEWEST_MACS, _LEAST_SHARE = 1000, 0.05
_MARGIN = 4  # A search up to the very limit would pass it on other rows.


def layer_macs(graph: Graph) -> dict[int, int]:
    macs = {value: node.op.macs(graph.shapes[value]) for value, node in enumerate(graph.nodes, 1)}
    return {value: count for value, count in macs.items() if count}


def layers_of_16_bits(graph: Graph, is_accurate: Callable[[Layers, float], bool]) -> Layers:
    """As few as `is_accurate` allows, with errors times its second argument. The costliest layers go first."""
    if is_accurate(Layers(), 1):
        return Layers()
    chosen, macs = every_layer(graph), layer_macs(graph)
    least = max(_FEWEST_MACS, _LEAST_SHARE * graph.macs)
    costly = sorted((value for value in macs if macs[value] >= least), key=lambda value: -macs[value])
    if costly and is_accurate(chosen, _MARGIN):
        for value in costly:
            if is_accurate(chosen - {value}, _MARGIN):
                chosen -= {value}
    return chosen


def every_layer(graph: Graph) -> Layers:
    return Layers(range(1, len(graph.nodes) + 1))


def stored_bits(graph: Graph, sixteen: Layers) -> list[int]:
    """Each value is as wide as the next layers with weights, since their sums set the speed."""
    bits, weighted = [8] * len(graph.nodes) + [16 if sixteen else 8], layer_macs(graph)
    for value, node in reversed(list(enumerate(graph.nodes, 1))):
        wanted = (16 if value in sixteen else 8) if value in weighted else bits[value]
        for source in node.inputs:
            bits[source] = max(bits[source], wanted)
    return bits
