"""What the readers of each value need from it, worked out backwards from the output.

This is also how a ReLU vanishes: it demands a clipped input, and then has nothing left to do.
"""

from dataclasses import dataclass, replace
from functools import reduce, singledispatch
from math import inf, prod

from midge.graph import (
    Activation,
    Affine,
    AveragePool,
    Concat,
    Conv,
    Dense,
    Depthwise,
    Graph,
    Grid,
    MaxPool,
    Op,
    Reshape,
    Softmax,
    Transpose,
)

# Beyond this input, the function is within half a step of its limit: for 8-bit results, and for wider ones.
_FLAT_BEYOND = {"sigmoid": (6.25, 11.0), "tanh": (3.125, 5.5)}


@dataclass(frozen=True)
class Demand:
    low: float = -inf  # The value may be clipped to low..high.
    high: float = inf
    flat_beyond: tuple[float, float] = (inf, inf)
    grid: Grid | None = None  # fixed by an imported file
    fine: bool = False  # It is, or directly decides, an answer, so 8 bits are too few.
    decoded: bool = False  # Only the output stage reads it, so each channel may have its own scale.
    padded: bool = False
    fan_in: int = 1  # the most terms in any sum that reads it

    def __or__(self, other: "Demand") -> "Demand":
        return Demand(
            min(self.low, other.low),
            max(self.high, other.high),
            max(self.flat_beyond, other.flat_beyond),
            self.grid if self.grid == other.grid else None,
            self.fine or other.fine,
            self.decoded and other.decoded,
            self.padded or other.padded,
            max(self.fan_in, other.fan_in),
        )


def demands(graph: Graph, classifier: bool) -> list[Demand]:
    """The demand on every value of a float graph, the input first."""
    asked: list[list[Demand]] = [[] for _ in graph.shapes]
    asked[-1].append(Demand(fine=True, decoded=not classifier))
    grids = [graph.input_grid, *(node.grid for node in graph.nodes)]
    found = []
    for value in reversed(range(len(asked))):
        demand = reduce(Demand.__or__, asked[value] or [Demand()])
        found.append(replace(demand, grid=grids[value] or demand.grid))
        for source in graph.nodes[value - 1].inputs if value else ():
            asked[source].append(needs(graph.nodes[value - 1].op, found[-1]))
    return found[::-1]


def clip_range(op: Activation) -> tuple[float, ...] | None:
    """The bounds of an activation that does nothing but clip."""
    return {"identity": (-inf, inf), "relu": (0.0, inf), "clip": op.parameters}.get(op.function)


@singledispatch
def needs(op: Op, result: Demand) -> Demand:
    """What an operator asks of its inputs, given what is asked of its result. The default suits any."""
    return Demand()


@needs.register
def _moved(op: Reshape | Transpose | Concat | MaxPool, result: Demand) -> Demand:
    return replace(result, decoded=False)


@needs.register
def _dense(op: Dense, result: Demand) -> Demand:
    return Demand(fan_in=len(op.weights))


@needs.register
def _filter(op: Conv | Depthwise, result: Demand) -> Demand:
    return Demand(padded=any(op.window.padding), fan_in=prod(op.weights.shape[:-1]))


@needs.register
def _average(op: AveragePool, result: Demand) -> Demand:
    return Demand(fan_in=max(result.fan_in, prod(op.window.size)))


@needs.register
def _affine(op: Affine, result: Demand) -> Demand:
    return Demand(fine=result.fine, padded=result.padded, fan_in=result.fan_in)


@needs.register
def _activation(op: Activation, result: Demand) -> Demand:
    if bounds := clip_range(op):
        low, high = (min(max(end, bounds[0]), bounds[1]) for end in (result.low, result.high))
        return replace(result, low=low, high=high)
    return Demand(flat_beyond=_FLAT_BEYOND.get(op.function, (inf, inf)), fine=result.fine)


@needs.register
def _softmax(op: Softmax, result: Demand) -> Demand:
    return Demand(fine=True)
