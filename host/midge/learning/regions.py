"""The regions of added labels, as a graph. `umidge.learn.kernels.regions` says what they are."""

import numpy as np

from midge.graph import Activation, Affine, Concat, Dense, Graph, MaxPool, Node, Op, Reshape, Softmax, Window
from midge.graph.rewrite import appended, up_to
from midge.learning.last_layer import Centroids
from midge.learning.saved import Saved
from umidge.learn.kernels.regions import BEYOND, DISTANCE_BITS, NARROW, REGION_WEIGHT, SLOPE, WEIGHT_ONE, WIDE

_NARROW, _WIDE, _BEYOND = np.ldexp([NARROW, WIDE, BEYOND], -DISTANCE_BITS)
_REACH = np.sqrt(_WIDE + _BEYOND)
_SCALED, _LOGITS = 1, 2  # values of a saved layer's graph


def with_regions(graph: Graph, saved: Saved, centroids: Centroids) -> Graph:
    """What each region adds to its label's logit is one more input of the last layer, which stays the last."""
    if not saved.regions:
        return graph
    layer, labels = graph.nodes[_LOGITS - 1].op, np.eye(len(saved.labels))
    assert isinstance(layer, Dense)
    graph = up_to(graph, _LOGITS)

    def add(op: Op, *inputs: int) -> int:
        nonlocal graph
        graph = appended(graph, Node(op, inputs))
        return len(graph.nodes)

    def largest(value: int, count: int) -> int:
        return add(MaxPool(Window((1, count))), add(Reshape((1, count, 1)), value))

    def dense(weights: np.ndarray, bias: np.ndarray, *inputs: int) -> int:
        return add(Dense(np.float32(weights), np.float32(bias)), add(Concat(), *inputs))

    top, lifts = largest(_LOGITS, len(labels)), []
    for label, (mean, gain) in saved.regions.items():
        gaps = add(Activation("clip", (-_REACH, _REACH)), add(Affine(gain, -mean * gain), _SCALED))
        weights, bias = _overshoots(saved, label, centroids)
        past = dense(weights, bias, add(Activation("square"), gaps), gaps, _LOGITS, top)
        furthest = largest(add(Activation("clip", (-_WIDE, _BEYOND)), past), len(bias))
        lift = dense(np.r_[-SLOPE, -labels[label], 1][:, None], np.zeros(1), furthest, _LOGITS, top)
        lifts.append(add(Activation("relu"), lift))
    add(
        Softmax(), dense(np.vstack([layer.weights, labels[list(saved.regions)]]), layer.bias, _SCALED, *lifts)
    )
    return graph


def _overshoots(saved: Saved, label: int, centroids: Centroids) -> tuple[np.ndarray, np.ndarray]:
    """How far an input lies past each border of a region, from its squared gaps, its gaps, the logits and the top."""
    (mean, gain), count = saved.regions[label], len(saved.labels)
    behind = np.c_[-np.eye(count), np.ones(count)]
    # A border lies at weight * (distance from a point) + lag @ logits + limit.
    borders = [(0, mean, 0 * behind[0], _WIDE)]
    for other in range(count):
        points = centroids.features[centroids.classes == other] / saved.scales[0]
        borders += [(centroids.weights[other], point, behind[other], 0) for point in points]
        if other in saved.regions and other != label:
            borders.append((REGION_WEIGHT, saved.regions[other][0], 0 * behind[0], 0))
        elif other != label and not len(points):
            borders.append((0, mean, behind[other], _NARROW))
    weights, points, lags, limits = map(np.array, zip(*borders, strict=True))
    weights, points = weights[:, None] / WEIGHT_ONE, (points - mean) * gain
    lengths = (points**2).sum(1)
    near = lengths < (3 * _REACH) ** 2  # the others never bind, and would cost precision
    rows = np.c_[(1 - weights) * np.ones_like(points), 2 * weights * points, -lags]
    return rows[near].T, -(weights[:, 0] * lengths + limits)[near]
