"""What the quantiser makes of trained networks: their width, their cost and their edges."""

from dataclasses import replace

import numpy as np
import pytest

from midge import MidgeError, integer
from midge import graph as g
from midge.quantiser import quantise
from midge.simulator import simulate
from support.float_graphs import chain, conv, dense, standardise

RELU = g.Activation("relu")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def regression(graph, x, **options):
    return quantise(graph, x, **{"input_type": "f", "classifier": False, **options})


def kinds(graph):
    return [node.op.stored_as.partition(".")[2] for node in graph.nodes]


def worst_error(integers, graph, x):
    """By output, as a share of that output's spread."""
    expected = graph(x)
    return (abs(simulate(integers, x).outputs - expected).max(0) / expected.std(0)).max()


def test_scaling_relu_and_flattening_cost_nothing(rng):
    x = rng.integers(0, 256, (50, 8, 8, 1)).astype(np.uint8)
    graph = chain(
        (8, 8, 1),
        g.Affine(np.array([1 / 255]), np.zeros(1)),
        conv(rng, 1, 4, g.Window((3, 3), padding=(1, 1, 1, 1))),
        g.Affine(rng.normal(size=4), rng.normal(size=4)),
        g.MaxPool(g.Window((2, 2), (2, 2))),
        RELU,
        g.Reshape((1, 1, 64)),
        dense(rng, 64, 3),
        g.Softmax(),
    )
    result = quantise(graph, x, input_type="B", classifier=True, bits=8)
    assert kinds(result) == ["Encode", "Conv", "MaxPool", "Conv", "Softmax", "Decode"]
    encode, first, _, last, _, decode = (node.op for node in result.nodes)
    assert [*encode.exponent, *encode.origin, *encode.low, *encode.high] == [0, 0, 0, 255]
    assert first.zero == last.zero == first.rescale.low == 0
    assert first.weights.dtype == last.weights.dtype == np.int8
    assert not first.rescale.shift.any() and not last.rescale.shift.any()
    assert last.rescale.high > 255
    assert (decode.exponent == -15).all()
    assert abs(simulate(result, x).outputs - graph(x)).max() < 0.03


def test_one_sigmoid_unit_gives_both_probabilities(rng):
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
    hidden = g.Dense(np.array([[12.0, 12], [12, 12]]), np.array([-6.0, -18]))
    sigmoid = g.Activation("sigmoid")
    graph = chain((1, 1, 2), hidden, sigmoid, g.Dense(np.array([[14.0], [-14]]), np.array([-7.0])), sigmoid)
    integers = quantise(graph, x, input_type="f", classifier=True)
    result = simulate(integers, x)
    assert result.classes.tolist() == [0, 1, 1, 0]
    assert (result.scores.sum(1) == integer.ONE).all()
    assert abs(result.outputs[:, 1:] - graph(x)).max() < 0.001
    assert sum(len(n.op.curve.table) for n in integers.nodes if isinstance(n.op, integer.Lookup)) <= 513


def test_width_follows_the_networks_own_error(rng):
    x = rng.normal(size=(500, 6)).astype(np.float32)
    graph = chain((1, 1, 6), standardise(x), dense(rng, 6, 16), RELU, dense(rng, 16, 1))
    noise = rng.normal(size=(500, 1)) * graph(x).std()
    assert regression(graph, x, y=graph(x) + noise / 2).nodes[1].op.weights.dtype == np.int8
    exact = regression(graph, x, y=graph(x) + noise / 500)
    assert exact.nodes[1].op.weights.dtype == np.int16
    assert worst_error(exact, graph, x) < 0.002


def test_a_classifier_widens_only_when_rounding_changes_its_answers(rng):
    x = rng.uniform(0, 1, (1000, 2)).astype(np.float32)
    x[:, 1] = x[:, 0] + rng.choice([-1, 1], 1000) * 0.0002
    hard = chain((1, 1, 2), g.Dense(np.array([[1.5e4, 0], [-1.5e4, 0]]), np.zeros(2)), g.Softmax())
    easy = chain((1, 1, 2), g.Dense(np.array([[9.0, 0], [0, -9]]), np.array([-9.0, 0])), g.Softmax())
    wide, narrow = (quantise(graph, x, input_type="f", classifier=True) for graph in (hard, easy))
    assert (simulate(wide, x).classes == hard(x).argmax(1)).all()
    assert (narrow.nodes[1].op.weights.dtype, wide.nodes[1].op.weights.dtype) == (np.int8, np.int16)


def test_without_answers_a_few_far_moved_probabilities_widen_a_classifier(rng):
    x = rng.uniform(0, 1, (1000, 2)).astype(np.float32)
    x[:40, 1] = x[:40, 0] - np.linspace(0.0005, 0.001, 40)  # near the boundary, but safe on their side
    graph = chain((1, 1, 2), g.Dense(np.array([[2e3, 0], [-2e3, 0]]), np.zeros(2)), g.Softmax())
    narrow, chosen = (
        simulate(quantise(graph, x, input_type="f", classifier=True, bits=bits), x) for bits in (8, None)
    )
    assert (narrow.classes == graph(x).argmax(1)).mean() >= 0.99
    assert abs(chosen.outputs - graph(x)).max() < 0.1 < abs(narrow.outputs - graph(x)).max()


@pytest.mark.parametrize(("bits", "tolerance"), [(8, 0.15), (16, 0.004)])
def test_columns_and_targets_of_any_scale_keep_their_precision(rng, bits, tolerance):
    x = (rng.normal(size=(400, 4)) * [0.002, 300, 1e-9, 1] + [0.9967, 1e5, 0, -40]).astype(np.float32)
    targets = g.Affine(np.array([1e-6, 50.0]), np.array([0, 101325.0]))
    graph = chain((1, 1, 4), standardise(x), dense(rng, 4, 12), RELU, dense(rng, 12, 2), targets)
    assert worst_error(regression(graph, x, bits=bits), graph, x) < tolerance


def test_a_flag_beside_a_wide_integer_column_leaves_it_its_weights(rng):
    x = rng.integers(0, [2, 4096], (300, 2)).astype(np.int16)
    graph = chain((1, 1, 2), standardise(x), g.Dense(np.array([[1.0], [0.7]]), np.zeros(1)))
    assert worst_error(regression(graph, x, input_type="h", bits=8), graph, x) < 0.02


def test_eight_bit_models_read_measurements_finely_and_counts_as_bytes(rng):
    x = rng.integers(-2000, 2000, (100, 3)).astype(np.int16)
    graph = chain((1, 1, 3), standardise(x), dense(rng, 3, 4), RELU, dense(rng, 4, 1))
    tops = [regression(graph, rows, input_type="h", bits=8).nodes[0].grid.top for rows in (x, x // 20)]
    assert tops[1] <= 255 < 1023 < tops[0]


def test_a_code_for_no_reading_is_clipped_and_the_other_rows_are_not(rng):
    x = rng.normal(size=(300, 2)).astype(np.float32)
    graph = chain((1, 1, 2), standardise(x), dense(rng, 2, 8), RELU, dense(rng, 8, 1))
    x[7, 0], x[9, 1] = 1e30, -9999
    result = regression(graph, x)
    assert np.flatnonzero(simulate(result, x).clipped).tolist() == [7, 9]
    assert worst_error(result, graph, np.delete(x, [7, 9], 0)) < 0.05
    assert not simulate(regression(graph, x[8:], missing=()), x[8:]).clipped.any()


def test_a_rare_flag_is_no_outlier(rng):
    x = np.zeros((500, 2), np.float32)
    x[:, 0], x[3, 1] = rng.normal(size=500), 1
    graph = chain((1, 1, 2), standardise(x), dense(rng, 2, 1))
    assert not simulate(regression(graph, x), x).clipped.any()


def test_a_rare_row_of_a_large_table_is_within_the_ranges(rng):
    x = np.zeros((200_000, 2), np.float32)
    x[:, 0], x[12345, 1] = rng.normal(size=len(x)), 1
    graph = chain((1, 1, 2), standardise(x), g.Dense(np.ones((2, 1)), np.zeros(1)))
    assert simulate(regression(graph, x), x[[12345]]).outputs == pytest.approx(graph(x[[12345]]), rel=0.001)


def test_each_column_of_a_table_has_its_own_range_and_saturates(rng):
    x = (rng.uniform(0, 1, (200, 2)) * [1, 3]).astype(np.float32)
    graph = chain((1, 1, 2), standardise(x), dense(rng, 2, 1))
    result = simulate(regression(graph, x), np.array([[0.5, 2], [2, 2], [np.inf, 2], [x[:, 0].max(), 2]]))
    assert result.clipped.tolist() == [False, True, True, False]
    assert len(np.unique(result.scores[1:])) == 1


def test_pixels_share_one_range_even_where_the_data_was_blank(rng):
    x = rng.integers(0, 17, (100, 64)).astype(np.uint8)
    x[:, 0] = 0
    graph = chain((1, 1, 64), g.Affine(np.full(64, 1 / 16), np.zeros(64)), dense(rng, 64, 2))
    result = simulate(regression(graph, x, input_type="B"), np.full((2, 64), [[16], [17]]))
    assert result.clipped.tolist() == [False, True]


@pytest.mark.parametrize("input_type", "fh")
def test_padding_is_a_zero_of_the_scaled_input_at_no_cost(rng, input_type):
    x = (rng.normal(size=(80, 1, 6, 3)) * [20, 300, 5] + [1000, -50, 7]).round().astype(input_type)
    graph = chain((1, 6, 3), standardise(x), conv(rng, 3, 2, g.Window((1, 5), padding=(0, 0, 2, 2))))
    result = regression(graph, x, input_type=input_type, bits=16)
    assert kinds(result) == ["Encode", "Conv", "Decode"]
    assert worst_error(result, graph, x) < 0.005


@pytest.mark.parametrize("bits", [8, 16])
def test_dead_channels_and_constant_columns_do_not_break_the_proof(rng, bits):
    x = np.column_stack([rng.normal(size=50), np.full(50, 7), np.zeros(50)]).astype(np.float32)
    first = dense(rng, 3, 4)
    first.weights[:, :2], first.bias[:2] = 0, (-1e30, 0.5)
    graph = chain((1, 1, 3), first, RELU, dense(rng, 4, 1))
    assert worst_error(regression(graph, x, bits=bits), graph, x) < 0.1


def test_a_long_sum_of_large_weights_stays_under_the_limit(rng):
    x = rng.uniform(0, 1, (20, 20_000)).astype(np.float32) * np.linspace(0.1, 1, 20)[:, None]
    graph = chain((1, 1, 20_000), g.Dense(rng.uniform(0.9, 1, (20_000, 2)), np.zeros(2)))
    assert worst_error(regression(graph, x, bits=16), graph, x) < 0.01


def test_bad_arguments_are_named(rng):
    graph, x = chain((1, 1, 2), dense(rng, 2, 1)), np.ones((3, 2))
    diverged = chain((1, 1, 2), replace(graph.nodes[0].op, bias=np.array([np.nan])))
    for arguments, options, message in [
        ((graph, None), {}, "supply calibration data"),
        ((graph, x[:0]), {}, "no calibration inputs"),
        ((graph, x[:, :1]), {}, "takes 2 values an input, but the data has 1"),
        ((graph, x * np.nan), {}, "NaN or infinity"),
        ((diverged, x), {}, "network gives NaN"),
        ((chain((1, 1, 2), g.Dense(np.full((2, 1), 1e38), np.zeros(1))), x), {}, "scale the targets"),
        ((graph, x), {"bits": 4}, "8 or 16 bits"),
        ((graph, x), {"input_type": "d"}, "input type"),
    ]:
        with pytest.raises(MidgeError, match=message):
            regression(*arguments, **options)
