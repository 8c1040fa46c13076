"""Imported int8 layers keep their quantisation. The oracle is the exact result, rounded once."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midge import graph as g
from midge.quantiser import quantise
from midge.simulator import simulate, stored_values

SOURCE = g.Grid(0.05, 100)


def convert(shape, *nodes, input_type="b"):
    return quantise(g.Graph(shape, nodes, SOURCE), None, input_type=input_type, classifier=False)


def distance(shape, *nodes):
    """Steps between each stored result and the exact one."""
    raw = np.random.default_rng(1).integers(-128, 128, (200, *shape))
    values = [(raw + 128 - SOURCE.zero) * SOURCE.scale]
    for node in nodes:
        value = node.op.forward(*(values[i] for i in node.inputs))
        if grid := node.grid:
            value = np.rint(value / grid.scale).clip(-grid.zero, 255 - grid.zero) * grid.scale
        values.append(value)
    found = stored_values(convert(shape, *nodes), raw)[-2]
    return abs(found - np.rint(values[-1] / grid.scale + grid.zero))


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from([g.Conv, g.Depthwise]), st.booleans())
def test_a_filter_is_within_a_step_and_nearly_always_equal(seed, kind, relu):
    rng = np.random.default_rng(seed)
    window, result = g.Window((3, 3), padding=(1, 1, 1, 1)), g.Grid(0.1, int(rng.integers(200)))
    ratio = 2.0 ** rng.uniform(-20, -6, 6)
    step = ratio * result.scale / SOURCE.scale
    weights = rng.integers(-127, 128, (3, 3, 3, 6) if kind is g.Conv else (3, 3, 6)) * step
    op = kind(weights, window, np.rint(rng.normal(0, 40, 6) / ratio) * step * SOURCE.scale, step)
    nodes = g.Node(op, (0,)), g.Node(g.Activation("relu" if relu else "identity"), (1,), result)
    steps = distance((4, 4, 3), *nodes)
    assert steps.max() <= 1 and steps.mean() < 0.02
    assert len(convert((4, 4, 3), *nodes).nodes) == 3


@pytest.mark.parametrize("ratio", [0.3, 0.77, 2.9, 41.3])
def test_a_multiplier_near_or_over_one_is_still_accurate(ratio):
    step = np.full(2, ratio * 0.1 / SOURCE.scale)
    op = g.Dense(np.array([[1, -1]]) * step, np.zeros(2), step)
    steps = distance((1, 1, 1), g.Node(op, (0,), g.Grid(0.1, 128)))
    assert steps.max() <= 1 and steps.mean() < 0.15


def test_dead_channels_with_huge_biases_become_constants():
    step = np.array([1e-3, 1e-12, 1e-12, 1e-9])
    op = g.Dense(np.array([[90, 0, 0, 127]] * 8) * step, np.array([0, 2.34, -1e9, 7.02]), step)
    assert distance((1, 1, 8), g.Node(op, (0,), g.Grid(0.1, 30)))[..., 1:].max() == 0


@pytest.mark.parametrize(
    "nodes",
    [
        [g.Node(g.Activation("identity"), (0,), g.Grid(0.0713, 3))],
        [g.Node(g.Activation("sigmoid"), (0,), g.Grid(1 / 256, 0))],
        [g.Node(g.Activation("leaky_relu", (0.21,)), (0,), g.Grid(0.037, 30))],
        [g.Node(g.AveragePool(g.Window((3, 3))), (0,), SOURCE)],
        [g.Node(g.AveragePool(g.Window((4, 4))), (0,), g.Grid(0.0313, 90))],
        [g.Node(g.Affine(np.array([0.513, -2.07]), np.ones(2)), (0,), g.Grid(0.11, 128))],
        [
            g.Node(g.Activation("tanh"), (0,), g.Grid(1 / 128, 128)),
            g.Node(g.Add(), (0, 1), g.Grid(0.061, 99)),
        ],
        [g.Node(g.Activation("tanh"), (0,), g.Grid(1 / 128, 128)), g.Node(g.Concat(), (0, 1), SOURCE)],
    ],
    ids=lambda nodes: type(nodes[-1].op).__name__,
)
def test_other_layers_are_within_a_step(nodes):
    steps = distance((4, 4, 2), *nodes)
    assert steps.max() <= 1 and steps.mean() < 0.06


def test_each_input_type_means_the_same_values():
    node, stored = g.Node(g.Activation("relu"), (0,), SOURCE), np.arange(256)[:, None]
    real = (stored - SOURCE.zero) * SOURCE.scale
    for input_type, raw in ("B", stored), ("b", stored - 128), ("f", real):
        result = simulate(convert((1, 1, 1), node, input_type=input_type), raw)
        assert np.allclose(result.outputs, real.clip(0), atol=1e-4) and not result.clipped.any()


def test_softmax_is_finer_than_the_file_asks():
    graph = g.Graph((1, 1, 5), (g.Node(g.Softmax(), (0,), g.Grid(1 / 256, 0)),), SOURCE)
    raw = np.random.default_rng(0).integers(-128, 128, (100, 5))
    result = simulate(quantise(graph, None, input_type="b", classifier=True), raw)
    assert abs(result.scores / 32768 - graph(raw * SOURCE.scale)).max() < 1e-4


def test_what_a_fixed_grid_cannot_hold_saturates_however_steep_the_scaling():
    """As when a column in thousands and one in thousandths are normalised after one int8 input."""
    coarse, fine = g.Grid(12.0, 50, 255), g.Grid(0.035, 61, 255)
    scaling = g.Node(g.Affine(np.array([378.0, 0.001]), np.array([0.7, 0])), (0,), fine)
    graph = quantise(g.Graph((1, 1, 2), (scaling,), coarse), None, input_type="B", classifier=False)
    result = simulate(graph, np.array([[49, 0], [50, 120], [51, 190]]))
    assert np.rint(result.outputs / 0.035).tolist() == [[-61, -17], [20, 24], [194, 48]]
    assert not result.clipped.any()
