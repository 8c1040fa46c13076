"""Default settings reach the stated accuracy, in the device's arithmetic. bench.accuracy tries more seeds."""

import numpy as np
import pytest

import midge
from midge.simulator import stored_values
from support import tasks


def accuracy(model, x, y):
    return np.mean(model.run(x).classes == y)


def rmse(model, x, y):
    return np.sqrt(np.mean((model.run(x).outputs - y) ** 2))


@pytest.mark.parametrize("gate, seeds", [("xor", 20), ("and", 3), ("or", 3)])
def test_every_row_of_a_truth_table_is_right(gate, seeds):
    rows, _ = tasks.truth_table(gate)
    assert all(accuracy(midge.train(rows, hidden=[3], seed=seed).model, *rows) == 1 for seed in range(seeds))


@pytest.mark.parametrize(
    "task, least, macs",
    [(tasks.digits, 0.965, 2368), (tasks.mnist, 0.925, 25_408), (tasks.cnn_2d, 0.96, 68_424)],
)
def test_images(task, least, macs):
    model, x, y = task()
    assert accuracy(model, x, y) >= least
    assert (model.floats.macs, model.bits, model.input_type) == (macs, 8, "B")


def test_zeros_stay_zero_for_the_device_to_skip():
    model, x, _ = tasks.mnist()
    _, pixels, hidden, *_ = stored_values(model.graph, x)
    assert np.array_equal(pixels.ravel(), x.ravel()) and np.mean(hidden == 0) > 0.5


def test_deep_sine():
    assert rmse(*tasks.deep_sine()) <= 0.005


def test_diabetes_is_a_regression():
    training, test = tasks.diabetes_data()
    model = midge.train(training).model
    assert not model.labels and rmse(model, *test) <= 60


def test_occupancy_on_other_days(public_data):
    folder = public_data / "tabular" / "occupancy"
    model = midge.train(folder / "datatraining.txt").model
    assert midge.evaluate(model, folder / "datatest.txt").accuracy >= 0.94


def test_series_cnn_tells_activities_apart():
    model, x, y = tasks.cnn_1d()
    # Seeds give 0.87 to 0.95.
    assert model.floats.macs == 178_432 and np.mean(model.run(x).classes // 2 == y // 2) >= 0.86


def test_an_exact_rule_is_not_blurred_by_regularising():
    x = np.random.default_rng(0).integers(2, size=(1000, 6))
    training, test = tasks.split(x, x.sum(1) % 2)
    assert accuracy(midge.train(training).model, *test) == 1
