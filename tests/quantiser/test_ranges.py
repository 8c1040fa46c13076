"""Every calibration row lies within every layer's range, and a value past one sets `clipped`."""

import numpy as np
import pytest

from midge import graph as g
from midge.quantiser import quantise
from midge.quantiser.judging import classes_kept, judged_rows, values_kept
from midge.simulator import simulate
from support.float_graphs import chain, dense, standardise

RELU = g.Activation("relu")
DIFFERENCE = g.Dense(np.array([[1.0], [-1]]), np.zeros(1))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def twins(rng, rows=300):
    """Two columns that move together, so that their difference is far smaller than their ranges allow."""
    return (rng.uniform(-3, 3, (rows, 1)) + rng.normal(0, 0.05, (rows, 2))).astype(np.float32)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    "function", [("identity",), ("relu",), ("leaky_relu", (0.1,)), ("square",), ("swish",)]
)
def test_an_answer_is_right_or_flagged(rng, function, bits):
    graph = chain((1, 1, 2), DIFFERENCE, g.Activation(*function), g.Dense(np.ones((1, 1)), np.zeros(1)))
    integers = quantise(graph, twins(rng), input_type="f", classifier=False, bits=bits)
    x = (rng.uniform(-1, 1, (2000, 2)) * rng.uniform(0, 2, (2000, 1))).astype(np.float32)
    result = simulate(integers, x)
    assert 0.1 < result.clipped.mean() < 0.9
    assert abs(result.outputs - graph(x))[~result.clipped].max() < (0.01 if bits == 8 else 0.001)
    assert simulate(integers, twins(rng, 2000).clip(-2.9, 2.9)).clipped.mean() < 0.01


def test_the_flat_end_of_a_sigmoid_and_the_ends_of_a_clip_are_not_flagged(rng):
    x, steep = twins(rng), g.Dense(DIFFERENCE.weights * 500, np.zeros(1))
    for function in g.Activation("sigmoid"), g.Activation("clip", (0.0, 6.0)):
        graph = chain((1, 1, 2), steep, function)
        result = simulate(quantise(graph, x, input_type="f", classifier=False), np.array([[2, -2], [-2, 2]]))
        assert not result.clipped.any()


def test_a_row_that_is_extreme_only_inside_the_network_is_within_the_ranges(rng):
    x = twins(rng, 100_000)
    x[12345] = 1, -1
    graph = chain((1, 1, 2), DIFFERENCE, RELU, g.Dense(np.ones((1, 1)), np.zeros(1)))
    result = simulate(quantise(graph, x, input_type="f", classifier=False), x)
    assert result.outputs[12345] == pytest.approx(2, abs=0.02) and not result.clipped.any()


def test_rare_distant_calibration_rows_keep_their_class(rng):
    x = rng.normal([400, 22], [18, 2], (500, 2)).astype(np.float32)
    x[:4, 0] = 2600, 3300, 4100, 4700
    graph = chain((1, 1, 2), g.Dense(np.array([[0.004], [0]]), np.array([-8.0])), g.Activation("sigmoid"))
    result = simulate(quantise(graph, x, input_type="f", classifier=True), x)
    assert np.flatnonzero(result.classes).tolist() == [0, 1, 2, 3] and not result.clipped.any()


def test_an_imported_regression_may_extrapolate(rng):
    x = rng.uniform(0, 1, (200, 3)).astype(np.float32)
    graph = chain((1, 1, 3), standardise(x), dense(rng, 3, 8), RELU, dense(rng, 8, 1))
    integers = quantise(graph, x, input_type="f", classifier=False, bits=16, extrapolates=True)
    beyond = 0.5 + 2.9 * (x - 0.5)
    result = simulate(integers, beyond)
    assert not result.clipped.any() and abs(result.outputs - graph(beyond)).max() < 0.01


@pytest.mark.parametrize("labelled", [True, False])
def test_losing_one_rare_class_is_too_much(labelled):
    y = (np.arange(4000) < 4).astype(int)
    expected = np.eye(2)[y] * 0.2 + 0.4
    truth, found = y if labelled else None, expected.copy()
    assert classes_kept(expected, found, truth)
    found[0] = 0.55, 0.45
    assert not classes_kept(expected, found, truth)


def test_large_targets_do_not_hide_what_the_small_ones_lose_nor_the_reverse(rng):
    truth = np.append(rng.uniform(0, 1, 4000), [900, 1000])[:, None]
    large, signs = truth > 1, rng.choice([-1, 1], truth.shape)
    expected = truth + signs * np.where(large, 50, 0.001)
    assert values_kept(expected, expected + 1e-5, truth)
    assert not values_kept(expected, expected + 0.05, truth)
    expected = truth + signs * 0.5
    assert not values_kept(expected, expected + 2 * large, truth)


def test_a_sample_of_rows_holds_the_rare_ones():
    y = np.zeros(50_000, int)
    y[[5, 40_000]] = 1
    for answers in y, 100.0 * y[:, None]:
        rows = judged_rows(answers, 200)
        assert {5, 40_000} <= set(rows) and len(rows) < 300
