"""What a detector bears, what it must still catch, and whether its printed false alarms hold."""

import re

import numpy as np
import pytest

import midge
from midge.data import Dataset
from midge.graph import features
from midge.training.axes import sensor_axes
from support.machines import WINDOW, detector, flagged, shaking, turned

GRAVITY = (0, 0.2, 0.98)


def centred(x):
    return x - x.mean(1, keepdims=True)


def beside(value):
    return lambda x: np.dstack([x, np.full(x.shape[:2], value, np.float32)])


@pytest.mark.parametrize(
    "made",
    [centred, lambda x: centred(x) * 1e4, lambda x: centred(x[..., :1]) + 5, beside(0), beside(101_325)],
    ids=["no mean", "in other units", "one channel", "a dead channel", "a large constant"],
)
def test_a_constant_feature_hides_no_fault(made):
    model = detector(made(shaking(200)))
    assert flagged(model, made(shaking(100, seed=1))) <= 0.05
    assert flagged(model, made(shaking(100, gain=2, seed=2))) >= 0.95


def test_a_tone_without_noise():
    pure = {"noise": 0, "tone": (0.2, 0.1, 0.1)}
    model = detector(shaking(300, **pure))
    assert flagged(model, shaking(200, seed=1, **pure)) <= 0.03
    assert flagged(model, shaking(50, gain=1.3, seed=2, **pure)) == 1


@pytest.mark.parametrize("value, jitter", [(0, 0), (3.3, 0), (3.3, 3e-7), (-2e6, 0.1)])
def test_a_constant_column_hides_no_fault_and_is_watched(value, jitter):
    random = np.random.default_rng(0)
    x = random.normal((20, 0, value), (1, 0.01, jitter), (2000, 3))
    model = midge.train_anomaly(x[:1000]).model
    assert 0.002 < flagged(model, x[1000:]) < 0.025
    for fault in (8, 0, 0), (0, 0.08, 0), (0, 0, 0.1 * value or 0.1):
        assert flagged(model, x[1000:] + fault) > 0.99


@pytest.mark.parametrize(
    "machine, first, unit, dtype",
    [
        ({}, 0, 1, "f"),
        ({"level": (-1, 0, 0), "noise": 0.002}, 0, 9.81, "f"),
        ({"level": (0.58, -0.58, 0.58)}, 0, 16384, "h"),
        ({"tone": (0, 0.3, 0.01)}, 0, 1000, "h"),
        ({"level": (*GRAVITY, 0, 0, 0), "noise": [0.01] * 3 + [0.5] * 3}, 0, 1, "f"),
        ({"level": (40, *GRAVITY)}, 1, 1, "f"),
        ({"level": GRAVITY * 4}, 6, 1, "f"),
    ],
    ids=[
        "g",
        "m/s²",
        "counts",
        "a tone on one axis",
        "with a gyroscope",
        "after a thermometer",
        "four sensors",
    ],
)
def test_a_remounted_sensor_is_normal_and_a_fallen_one_is_not(machine, first, unit, dtype):
    def made(degrees=0, about=(1, 0, 0), **change):
        return (turned(shaking(**{"count": 60, **machine, **change}), degrees, about, first) * unit).astype(
            dtype
        )

    model = detector(made(count=300))
    for seed, (degrees, about) in enumerate([(2, (1, 0, 0)), (-3, (0, 1, 0)), (5, (1, 1, 1))], 1):
        assert flagged(model, made(degrees, about, seed=seed)) <= 0.05
        assert flagged(model, made(degrees, about, seed=seed, gain=2)) >= 0.95
    assert flagged(model, made(45, (1, 1, 0), seed=9)) == flagged(model, made(180, (1, 1, 0), seed=9)) == 1


def test_a_tables_axes_may_be_remounted_if_they_read_gravity():
    def rows(degrees=0, seed=0, level=GRAVITY):
        return turned(shaking(200, level, seed=seed), degrees)[:, 0].astype(np.float32)

    model = midge.train_anomaly(Dataset(rows(), columns=("ax", "ay", "az"))).model
    assert flagged(model, rows(3, 1)) <= 0.05 and flagged(model, rows(40, 1)) == 1
    assert sensor_axes(Dataset(rows(level=(3, 4, 5)), columns=("x", "y", "z"))) == []


def test_named_axes_that_rest_at_mid_scale():
    def made(degrees, seed):
        return np.rint(2048 + 410 * turned(shaking(200, seed=seed), degrees)).astype(np.uint16)

    model = detector(made(0, 0), ("x", "y", "z"))
    assert flagged(model, made(3, 1)) <= 0.05 and flagged(model, made(60, 1)) == 1


@pytest.mark.parametrize(
    "level, noise, columns",
    [
        ((25,), 0.1, ()),
        ((25, 1.5), 0.1, ()),
        ((40, 41, 39), 0.1, ()),
        ((25, 40, 1013), (0.1, 0.3, 0.2), ()),
        ((25, 40, 1013), (0.15, 1, 1), ("temperature", "humidity", "pressure")),
        ((25, 40, 1013), (0.5, 1, 0.8), ()),
        ((60, 55, 58), 0.3, ()),
        ((74, 72, 75), 0.3, ("temp1", "temp2", "temp3")),
        ((60, 55, 58), 0.3, ("x_temp", "y_temp", "z_temp")),
        ((25, *GRAVITY), 0.02, ()),
    ],
)
def test_a_temperature_that_rises_is_caught(level, noise, columns):
    model, warm = detector(shaking(200, level, noise), columns), shaking(60, level, noise, seed=1)
    warm[..., 0] += 1
    assert flagged(model, warm) == 1


@pytest.mark.parametrize(
    "columns, axes",
    [
        ("aX aY aZ gX gY gZ", [[0, 1, 2], [3, 4, 5]]),
        ("x_max temp y_max lux humidity z_max", [[0, 2, 5]]),
        ("axial radial tangential rpm load power", [[0, 1, 2]]),
        ("ch1 ch2 ch3 ch4 ch5 ch6", [[0, 1, 2]]),
    ],
)
def test_names_tell_the_axes(columns, axes):
    x = shaking(20, (*GRAVITY, 20, 30, 40))
    assert sensor_axes(Dataset(x, window=WINDOW, columns=tuple(columns.split()))) == axes


@pytest.mark.parametrize(
    "chosen, sees_level",
    [
        ("raw", True),
        ("statistics", True),
        ("centred", False),
        ("spectrum", False),
        ([features.high_pass(5, 50, 9, channels=3)], False),
    ],
)
def test_features_choose_what_is_judged(chosen, sees_level):
    model = detector(shaking(200, noise=0.05), features=chosen)
    assert flagged(model, shaking(100, noise=0.05, seed=1)) <= 0.05
    assert flagged(model, shaking(100, noise=0.05, gain=2, seed=1)) >= 0.95
    assert round(flagged(model, shaking(100, (0, 0.2, 0.7), noise=0.05, seed=1))) == sees_level


def test_a_rare_distant_row_is_normal_and_hides_no_fault():
    x = np.random.default_rng(0).normal((20, 5), 1, (2000, 2))
    x[:1000:200, 0] += 60_000
    training = midge.train_anomaly(x[:1000])
    assert len(training.data) == 1000 and flagged(training.model, x[1000:]) < 0.025
    assert flagged(training.model, x[1000:] + (10, 0)) > 0.99


@pytest.mark.parametrize("code, missing", [(-9999, None), (9.96e36, None), (-200, -200)])
def test_no_reading_is_an_anomaly_and_flattens_nothing(code, missing):
    x = np.random.default_rng(0).normal((20, 5), 0.1, (1000, 2))
    x[::10, 0] = code
    model = midge.train_anomaly(x, missing=missing).model
    assert (
        flagged(model, x[::10]) == flagged(model, x[1::10] + (1, 0)) == 1 and flagged(model, x[1::10]) < 0.05
    )
    assert model.missing == (missing and (missing,))


def test_the_printed_false_alarms_hold_for_other_machines(tmp_path):
    """Machines differ more than their rows do, so a few of them cannot promise 1%."""

    def machines(count, random):
        return random.normal(size=(count, 1, 4)) + random.normal(0, 0.2, (count, 40, 4))

    printed, found = [], []
    for random in map(np.random.default_rng, range(8)):
        rows = np.column_stack([np.repeat(range(10), 40), machines(10, random).reshape(-1, 4)])
        np.savetxt(tmp_path / "t.csv", rows, "%.4g", ",", header="unit,a,b,c,d", comments="")
        lines = []
        model = midge.train_anomaly(tmp_path / "t.csv", group="unit", log=lines.append).model
        printed.append(float(re.search(r"expect about ([\d.]+)%", "".join(lines))[1]) / 100)
        found.append(flagged(model, machines(100, random).reshape(-1, 4)))
    assert np.mean(found) > 0.02 and 0.5 < np.mean(printed) / np.mean(found) < 2
