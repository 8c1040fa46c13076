from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midge import integer
from midge.graph import (
    Activation,
    Add,
    AveragePool,
    Concat,
    Conv,
    Dense,
    Depthwise,
    Graph,
    Grid,
    MaxPool,
    Node,
    Op,
    Reshape,
    Softmax,
    Transpose,
    Window,
)
from midge.quantiser import prune, quantise
from midge.simulator import simulate

PADDED = Window((3, 3), padding=(1, 1, 1, 1))


def random_graph(random):
    """A float graph of every kind of layer, with many zero rows, zero columns and saturating biases."""

    def parameters(*shape):
        weights = random.normal(0, 0.4, shape) * (random.random(shape[-1]) < 0.7)
        weights *= random.random((shape[-2], 1)) < 0.7
        return weights, random.choice([0, 0.5, -0.5, -50], shape[-1])

    graph = Graph((4, 4, 3), ())

    def add(op, *inputs):
        nonlocal graph
        graph = replace(graph, nodes=(*graph.nodes, Node(op, inputs or (len(graph.nodes),))))

    def earlier(axes):
        return int(
            random.choice([i for i, s in enumerate(graph.shapes) if s[:axes] == graph.shapes[-1][:axes]])
        )

    for layer in range(random.integers(1, 9)):
        last, channels = len(graph.nodes), graph.shapes[-1][2]
        window = PADDED if random.random() < 0.5 else Window()
        kind = random.integers(9) if layer else 0
        if kind < 3:
            weights, bias = parameters(*window.size, channels, random.choice([2, 6]))
            add(Conv(weights, window, bias))
            add(Activation("relu"))
        elif kind == 3:
            weights, bias = parameters(*window.size, channels * random.integers(1, 3))
            add(Depthwise(weights, window, bias))
            add(Activation("relu"))
        elif kind == 4:
            add(random.choice([MaxPool(window), AveragePool(window)]))
        elif kind == 5:
            add(random.choice([Activation("tanh"), Activation("leaky_relu", (-0.3,)), Softmax()]))
        elif kind == 6:
            add(Add(), last, earlier(3))
        elif kind == 7:
            add(Concat(), earlier(2), last)
        else:
            add(Reshape([(2, 8, channels), (channels, 4, 4)][random.integers(2)]))
            add(Transpose((1, 0, 2)))
            add(Reshape((4, 4, channels)))
    weights, bias = parameters(16, graph.shapes[-1][2], 3)
    add(Dense(weights.reshape(-1, 3), bias))
    return graph


def integers(graph, x, bits=8):
    return quantise(graph, x, input_type="f", classifier=False, bits=bits)


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.sampled_from([8, 16]))
def test_scores_never_change(seed, bits):
    random = np.random.default_rng(seed)
    x = random.normal(size=(30, 48))
    graph = integers(random_graph(random), x, bits)
    pruned = prune(graph)
    integer.prove(pruned)
    x = np.vstack([x, 100 * x, np.full((1, 48), 100), np.full((1, 48), -100)])
    before, after = simulate(graph, x), simulate(pruned, x)
    assert (after.scores == before.scores).all() and (after.clipped <= before.clipped).all()
    assert prune(pruned).shapes == pruned.shapes


def widths_after(window):
    """Of five channels: one lives, one is 0, one is 2, one never leaves 0, and one is not read."""
    first = np.array([[1, 0, 0, 1, 1.0]])[None, None]
    last = np.broadcast_to([[1], [1], [1], [1], [0.0]], (*window.size, 5, 1))
    ops = [
        Conv(first, Window(), np.array([0, 0, 2, -20, 0.0])),
        Activation("relu"),
        MaxPool(Window((2, 2))),
        Conv(last, window, np.zeros(1)),
    ]
    graph = Graph((5, 5, 1), tuple(Node(op, (i,)) for i, op in enumerate(ops)))
    return [
        shape[2] for shape in prune(integers(graph, np.random.default_rng(0).normal(size=(20, 25)))).shapes
    ]


def test_constant_and_unread_channels_go():
    assert widths_after(Window((3, 3)))[2:4] == [1, 1]


def test_a_constant_stays_where_padding_would_show_it():
    assert widths_after(PADDED)[2:4] == [2, 2]


@dataclass(frozen=True)
class Distance(Op):
    """An operator that `prune` has never heard of. It is 100 at both ends of its inputs' ranges."""

    def forward(self, *inputs):
        return abs(sum(inputs) // len(inputs) - 100)


@pytest.mark.parametrize("sources", [(2,), (2, 3)])
def test_nothing_is_assumed_of_an_unknown_operator(sources):
    ones, grid = np.ones(2, int), Grid(1.0, 0, 200)
    same = integer.Conv(
        np.eye(2, dtype=int)[None, None], Window(), 0, integer.Rescale(0 * ones, 0 * ones, ones, 0, 0, 200)
    )
    nodes = (
        Node(integer.Encode("B", 0 * ones, 0 * ones, 200 * ones, 0 * ones), (0,), grid),
        Node(same, (1,), grid),
        Node(same, (1,), grid),
        Node(Distance(), sources, grid),
        Node(same, (4,), grid),
        Node(integer.Decode(ones, 0 * ones, 0 * ones), (5,)),
    )
    scores = simulate(prune(Graph((1, 1, 2), nodes)), np.array([[0, 100], [130, 200]])).scores
    assert scores.tolist() == [[100, 0], [30, 100]]
