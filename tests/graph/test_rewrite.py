"""Graphs with several inputs, outputs and state, and the surgery on them, against plain NumPy."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midge import MidgeError
from midge.graph import Activation, Add, Affine, Concat, Graph, Input, Node, Op, Outputs, State, rewrite
from midge.model.codec import pack, unpack

X = np.random.default_rng(0).normal(size=(9, 5)).astype(np.float32)
VECTOR = 1, 1, 5


def times(factor, size=5):
    return Affine(np.full(size, factor, np.float32), np.zeros(size, np.float32))


def recurrent():
    """Two inputs, a dead node, and a state that reads a later value: total = total / 2 + a."""
    nodes = [
        Node(Input("b", 2, (1, 3, 1)), (0,)),
        Node(Input("a", 0, (1, 1, 2)), (0,)),
        Node(Activation("tanh"), (1,)),
        Node(State((1, 1, 2)), (6,)),
        Node(Add(), (2, 4)),
        Node(times(0.5, 2), (5,)),
        Node(Outputs(("total", "b")), (5, 1)),
    ]
    return Graph(VECTOR, tuple(nodes))


def expected():
    total, rows = 0, []
    for row in X:
        total = total / 2 + row[:2]
        rows.append([*total, *row[2:]])
    return np.array(rows)


def test_rows_are_consecutive_calls_from_a_fresh_state():
    graph = recurrent()
    assert list(graph.inputs.items()) == [("a", (1, 1, 2)), ("b", (1, 3, 1))]
    assert graph.outputs == {"total": (1, 1, 2), "b": (1, 3, 1)}
    for _ in range(2):
        np.testing.assert_allclose(graph(X), expected(), atol=1e-6)


def test_surgery_and_the_file_keep_what_only_the_state_reads():
    trimmed = rewrite.without_unused(recurrent())
    assert len(trimmed.nodes) == 6
    arrays = {}
    stored = unpack(
        pack(rewrite.spliced(rewrite.chain(VECTOR, times(3)), trimmed), arrays), Graph, arrays.get
    )
    np.testing.assert_allclose(stored(X), 3 * expected(), atol=1e-5)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (Node(State((1, 1, 4)), (0,)), "changes its shape"),
        (Node(State(VECTOR), (7,)), "changes its shape"),
        (Node(Input("a", 4, (1, 1, 2)), (0,)), "does not lie within"),
        (Node(Outputs(("a", "b")), (0,)), "2 names"),
        (Node(Add(), (0, 1)), "not yet made"),
    ],
)
def test_a_misshapen_graph_is_refused(node, cause):
    with pytest.raises(MidgeError, match=cause):
        Graph(VECTOR, (node,))(X)


def test_branches_and_parts():
    doubled = rewrite.chain(VECTOR, times(2))
    graph = rewrite.branched(
        doubled, [rewrite.chain(VECTOR, times(3), times(5)), rewrite.chain(VECTOR)], Concat()
    )
    np.testing.assert_allclose(graph(X), np.hstack([30 * X, 2 * X]), rtol=1e-6)
    np.testing.assert_allclose(rewrite.up_to(graph, 2)(X), 6 * X, rtol=1e-6)
    np.testing.assert_allclose(rewrite.from_value(graph, 1)(X), np.hstack([15 * X, X]), rtol=1e-6)


@given(st.data())
def test_merging_keeps_the_answers_of_any_graph(data):
    nodes = []
    for count in range(data.draw(st.integers(1, 12))):
        earlier = st.integers(max(count - 2, 0), count)
        if data.draw(st.integers(0, 3)):
            nodes.append(Node(times(data.draw(st.sampled_from([0.5, -1, 2]))), (data.draw(earlier),)))
        else:
            nodes.append(Node(Add(), (data.draw(earlier), data.draw(earlier))))

    def product(first, second):
        if isinstance(first.op, Affine) and isinstance(second.op, Affine):
            return Node(times(first.op.scale * second.op.scale), first.inputs)

    graph = Graph(VECTOR, tuple(nodes))
    fewer = rewrite.merged(graph, product)
    assert (fewer(X) == graph(X)).all()
    readers = [value for node in fewer.nodes for value in node.inputs]
    lone = [node for node in fewer.nodes if node.inputs[0] and readers.count(node.inputs[0]) == 1]
    assert not any(product(fewer.nodes[node.inputs[0] - 1], node) for node in lone)


def test_stored_names_never_change():
    floats = (
        "Activation Add Affine AveragePool Centre Concat Conv Dense Depthwise LogSpectrum MaxPool Reshape"
    )
    whole = "Add AveragePool Centre Conv Decode Depthwise Encode LogSpectrum Lookup Softmax Statistics"
    names = [f"graph.{name}" for name in f"{floats} Softmax Statistics Transpose Input Outputs State".split()]
    assert all(map(Op.named, [*names, *(f"integer.{name}" for name in whole.split())]))


def test_a_users_operator_opens_under_the_name_that_version_1_gave_it():
    @dataclass(frozen=True)
    class Mirror(Op):
        axis: int

    assert pack(Mirror(1), {}) == {"op": "Mirror", "axis": 1}
    assert unpack({"op": "__main__.Mirror", "axis": 1}, Op, {}.get) == Mirror(1)
