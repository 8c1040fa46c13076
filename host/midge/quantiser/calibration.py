"""What the values of a float graph look like on real inputs."""

from dataclasses import dataclass
from math import prod

import numpy as np

from midge.errors import require
from midge.graph import Graph

_VALUES_A_BATCH = 1 << 21


@dataclass(frozen=True)
class Seen:
    low: np.ndarray  # one entry a channel
    high: np.ndarray
    mean: np.ndarray  # one entry an element
    rows: int


def calibration_rows(graph: Graph, x: np.ndarray) -> np.ndarray:
    """Which rows to run: all of them, or as many as take about a second, the most extreme among them."""
    cost = graph.macs + 100 * sum(map(prod, graph.shapes))
    count = int(np.clip(1e9 // cost, 200, 20_000))
    if len(x) <= count:
        return np.arange(len(x))
    # Each column's extremes matter in a table, where a rare value can have a large effect.
    channels = graph.input_shape[2] if graph.input_shape[2] <= count // 50 else 1
    values = x.reshape(len(x), -1, channels)
    extremes = values.min(1).argmin(0), values.max(1).argmax(0)
    return np.union1d(np.random.default_rng(0).choice(len(x), count, replace=False), extremes)


def observe(graph: Graph, x: np.ndarray) -> list[Seen]:
    """The range and mean of every value, the input first."""
    batch = max(1, _VALUES_A_BATCH // sum(map(prod, graph.shapes)))
    lows = [np.full(shape[2], np.inf) for shape in graph.shapes]
    highs = [-low for low in lows]
    sums = [np.zeros(shape) for shape in graph.shapes]
    for start in range(0, len(x), batch):
        with np.errstate(all="ignore"):
            for index, value in enumerate(graph.values(x[start : start + batch])):
                np.minimum(lows[index], value.min(0).min((0, 1)), out=lows[index])
                np.maximum(highs[index], value.max(0).max((0, 1)), out=highs[index])
                sums[index] += value.sum(0, np.float64)
    require(all(np.isfinite(total).all() for total in sums), "the network gives NaN or infinity on this data")
    return [
        Seen(low, high, total / len(x), len(x)) for low, high, total in zip(lows, highs, sums, strict=True)
    ]
