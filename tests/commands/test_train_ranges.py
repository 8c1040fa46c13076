"""Rare and distant values: none is changed, each is learnt, and the device says when it meets one beyond."""

import warnings

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

import midge
from midge import MidgeError
from midge.data import Dataset


def found(classes, y):
    return np.bincount(y, classes == y) / np.bincount(y)


def heavy_tailed_table(seed):
    """The first columns decide the class, in one of five ways. The others are noise with tails of their own."""
    rng = np.random.default_rng(seed)
    rows, rare = rng.choice([400, 1000]), rng.integers(4, 10)
    noise = [
        rng.normal(20, 3, rows),
        rng.lognormal(0, 2, rows),
        rng.standard_t(2, rows),
        rng.pareto(1.2, rows),
    ]
    x = np.column_stack([rng.permutation(noise[i]) for i in rng.integers(4, size=rng.choice([2, 3, 6]))])
    y, (some, others) = np.zeros(rows, int), rng.permutation(rows)[: 2 * rare].reshape(2, -1)
    match seed % 5:
        case 0:  # a gas alarm
            x[:, 0] = rng.uniform(1, 5, rows)
            x[some, 0], x[others, 0] = rng.uniform(200, 500, rare), rng.uniform(1500, 3000, rare)
            y[some], y[others] = 1, 2
        case 1:  # six decades, with a boundary near each end
            x[:, 0] = 10 ** rng.uniform(-3, 3, rows)
            y = np.digitize(x[:, 0], [0.01, 1, 700])
        case 2:  # a fine boundary far from zero, and spikes
            x[:, 0] = rng.normal(400, 10, rows)
            y[x[:, 0] > 405] = 1
            x[some, 0], y[some] = 10 ** rng.uniform(5, 8, rare), 2
        case 3:  # the end of a tail
            x[:, 0], x[:, 1] = rng.lognormal(0, 2, rows), rng.normal(size=rows)
            y[x[:, 1] > 0], y[np.argsort(x[:, 0])[-rare:]] = 1, 2
        case 4:  # only just apart
            x[:, 0] = rng.normal(size=rows)
            x[some, 0], y[some] = rng.uniform(4.5, 6, rare), 1
    return x.astype(np.float32), y


@pytest.mark.parametrize("seed", range(5))
def test_the_device_finds_each_class_as_often_as_floats_on_unaltered_values(seed):
    x, y = heavy_tailed_table(seed)
    standard = (x - x.mean(0)) / x.std(0)
    with warnings.catch_warnings(action="ignore"):  # It need not converge.
        reference = MLPClassifier((32,), solver="lbfgs", random_state=0).fit(standard, y)
    result = midge.train((x, y), task="classification", seed=seed).model.run(x)
    assert not result.clipped.any()
    assert (found(result.classes, y) >= np.maximum(found(reference.predict(standard), y) - 0.02, 0.95)).all()


def test_one_hot_pixel_is_not_flattened():
    rng = np.random.default_rng(0)
    x, y = rng.normal(21, 0.1, (150, 8, 8)).astype(np.float32), np.arange(150) % 3
    x[:, 3, 4] = np.array([33, 90, 400])[y] * rng.uniform(0.9, 1.1, 150)
    assert (midge.train((x, y)).model.run(x).classes == y).all()


def test_a_spike_in_a_window_is_kept_and_flattens_nothing():
    rng = np.random.default_rng(0)
    y, time = np.arange(90) % 3, np.arange(32)
    x = np.sin(time * np.where(y == 1, 1.5, 0.4)[:, None] + rng.uniform(0, 6, (90, 1)))
    x[y == 2, rng.integers(4, 28, 30)] = rng.uniform(2e5, 9e5, 30)
    data = Dataset(x[:, :, None].astype(np.float32), y, labels=("slow", "fast", "spark"), window=32)
    result = midge.train(data, epochs=60).model.run(data.x)
    assert found(result.classes, y).min() >= 0.95 and not result.clipped.any()


def test_rare_large_targets_and_the_usual_small_ones_are_both_right():
    rng = np.random.default_rng(0)
    amps = rng.permutation(np.append(rng.uniform(0.1, 0.5, 600), rng.uniform(5, 37, 8)))[:, None]
    result = midge.train((amps.astype(np.float32), 12 * amps)).model.run(np.array([[0.3], [12], [35]]))
    assert result.outputs.ravel() == pytest.approx([3.6, 144, 420], rel=0.03, abs=1)


def test_one_very_distant_row_does_not_make_training_diverge():
    x = np.random.default_rng(0).uniform(0.1, 0.5, (3000, 1)).astype(np.float32)
    x[1234] = 5000
    assert midge.train((x, 12 * x)).model.run(x[[1234]]).outputs == pytest.approx(60_000, rel=0.03)


def test_a_target_that_follows_the_logarithm_is_learnt_over_six_decades():
    x = (10 ** np.random.default_rng(0).uniform(-3, 3, (600, 1))).astype(np.float32)
    lines = []
    model = midge.train((x, np.log10(x)), log=lines.append).model
    assert abs(model.run(x).outputs - np.log10(x)).max() < 0.1
    assert any("logarithmic scale" in line for line in lines)


def line(rows=200):
    x = np.random.default_rng(0).uniform([14, 30], [38, 90], (rows, 2)).astype(np.float32)
    return Dataset(x, x @ np.float32([[1.1], [0.1]]), columns=("temp", "humidity"), targets=("dew",))


@pytest.mark.parametrize("hidden", [[], [16, 16]])
def test_a_regression_reaches_one_trained_range_beyond_each_end(hidden):
    model = midge.train(line(), hidden=hidden, epochs=200).model
    x = np.array([[-9, 60], [61, 60], [26, -28], [26, 148], [0, 0], [-11, 60], [26, 151]], np.float32)
    result = model.run(x)
    assert result.clipped.tolist() == [False] * 5 + [True] * 2
    assert result.outputs == pytest.approx(model.floats(x), abs=0.1)
    assert hidden or result.outputs[:5] == pytest.approx(x[:5] @ [[1.1], [0.1]], abs=0.3)


@pytest.mark.parametrize("name", ["temp", "*"])
def test_range_widens_a_regression(name):
    model = midge.train(line(), hidden=[], ranges={name: (-200, 500)}).model
    result = model.run(np.array([[-200, 60], [500, 60], [510, 60], [20, 400]]))
    assert result.clipped.tolist() == [False, False, True, name != "*"]
    assert result.outputs[:2, 0] == pytest.approx([-214, 556], abs=0.5)


def test_range_widens_a_target():
    decode = midge.train(line(), epochs=5, ranges={"dew": (-5000, 100)}).model.graph.nodes[-1].op
    assert np.ldexp(decode.offset, decode.exponent) <= -5000


def test_range_widens_a_classifier_whose_inputs_have_no_names():
    x = line().x
    model = midge.train((x, x[:, 0] > 26), epochs=100, ranges={0: (-100, 300)}).model
    result = model.run(np.array([[-100, 60], [300, 60], [20, 95]]))
    assert result.classes.tolist() == [0, 1, 0] and result.clipped.tolist() == [False, False, True]


@pytest.mark.parametrize(
    "ranges, message",
    [
        ({"tmep": (0, 1)}, "'tmep', which is not a target"),
        ({"temp": (5, 5)}, "a low and a higher end"),
        ({"temp": (0, np.inf)}, "a low and a higher end"),
        ({"temp": 3}, "a low and a higher end"),
    ],
)
def test_a_bad_range_is_named(ranges, message):
    with pytest.raises(MidgeError, match=message):
        midge.train(line(), ranges=ranges)


def test_a_range_must_suit_the_input_type_and_the_task():
    x = np.arange(100, dtype=np.uint8)[:, None]
    for ranges, message in [({0: (-1, 9)}, "add --input-type f"), ({"y": (0, 9)}, "holds classes")]:
        with pytest.raises(MidgeError, match=message):
            midge.train((x, x[:, 0] > 50), ranges=ranges)


@pytest.mark.parametrize("code, missing", [(-9999, None), (9.9e37, None), (850, 850)])
def test_the_meaning_of_no_reading_is_learnt_and_costs_the_readings_nothing(code, missing):
    x = line(300).x
    y = (x[:, 0] > 26).astype(int)
    x[::20, 0], y[::20] = code, 2
    model = midge.train((x, y), missing=missing, task="classification").model
    result = model.run(x)
    assert found(result.classes, y).min() >= 0.98 and (result.clipped == (y == 2)).all()
    assert np.ptp([model.floats.input_range.low[0], model.floats.input_range.high[0]]) < 40


def test_a_saved_model_keeps_its_range(tmp_path):
    x, y = heavy_tailed_table(1)
    model = midge.train((x, y), tmp_path / "m.npz", task="classification", epochs=20).model
    loaded = midge.load(tmp_path / "m.npz")
    assert loaded.graph.nodes[0].op.knee.any()
    assert (loaded.run(x).scores == model.run(x).scores).all() and (
        loaded.floats(9 * x) == model.floats(9 * x)
    ).all()
