import numpy as np
import pytest

import midge
from midge.data import Dataset, read_inputs, read_training
from midge.data.arrays import given_answers, given_training
from midge.data.missing import as_missing, is_missing
from midge.errors import MidgeError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(20, 3, 200).round(2)


def coded(code, rows, values=X):
    return np.where(np.arange(len(values)) < rows, code, values)


@pytest.fixture(params=["table", "npz", "pair", "dataset"])
def read(request, save_columns, tmp_path):
    """Reads targets for training, or with `scoring` for a model, by each way that they can be given."""

    def read(y, missing=None, scoring=False):
        if request.param in ("pair", "dataset"):
            given = (X, y) if request.param == "pair" else Dataset(X[:, None], y[:, None], task="regression")
            return (
                given_answers(given, (), missing) if scoring else given_training(given, "regression", missing)
            )
        np.savez(tmp_path / "d.npz", x=X, y=y)
        path = save_columns(v=X, y=y) if request.param == "table" else tmp_path / "d.npz"
        if scoring:
            return read_inputs(path, need_targets=True, missing=missing, size=1)
        return read_training(path, task="regression", missing=missing)

    return read


@pytest.mark.parametrize("scoring", [False, True])
@pytest.mark.parametrize("code, rows", [(-9999, 1), (-999.9, 150), (-99, 9), (9.96921e36, 30)])
def test_a_row_whose_target_is_a_usual_code_is_skipped_and_named(read, code, rows, scoring):
    data = read(coded(code, rows), scoring=scoring)
    assert np.allclose(data.x[:, 0], X[rows:]) and np.allclose(data.y[:, 0], X[rows:])
    assert f"skipped {rows} row" in data.notes[-1] and f"y is {code:g}" in data.notes[-1]
    assert len(read(coded(code, rows), (), scoring)) == len(X)


@pytest.mark.parametrize(
    "code, rows, values",
    [(-200, 30, X), (999, 2, X), (85, 5, X), (0, 9, X + 990), (-200, 20, RANDOM.uniform(2, 1500, 200))],
)
def test_a_lone_repeated_distant_target_stops_until_settled(read, code, rows, values):
    y = coded(code, rows, values)
    with pytest.raises(MidgeError, match=f"is {code} in {rows} rows.*--missing={code} .*--missing none"):
        read(y)
    assert np.allclose(read(y, code).y[:, 0], y[rows:]) and read(y, code).missing == (code,)
    assert np.allclose(read(y, (code,), scoring=True).y[:, 0], y[rows:])
    assert np.allclose(read(y, "none").y[:, 0], y)


def test_naming_one_code_does_not_hide_another(read):
    y = coded(-200, 5, coded(999, 9))
    for named in None, -200:
        with pytest.raises(MidgeError, match="--missing=-200,999 "):
            read(y, named)
    assert len(read(y, "-200,999")) == len(X) - 9


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.lognormal(0, 3, 200),
        np.repeat(np.append(X[:39], 900), 5),  # every row five times
        np.append(X[:194], [198.5, 209.7, 223.2, 350.7, 414.4, 442.2]),  # a rare event
        coded(2150, 1),
        coded(999, 2, np.zeros(200)),
        RANDOM.choice([0, 1, 2, 5, 10, 20, 50, 100, 500], 200),
        coded(-99, 20, RANDOM.integers(-110, -30, 200)),  # dBm
        coded(-99, 20, RANDOM.integers(-90, -30, 200)),
        coded(-999, 3, RANDOM.normal(0, 800, 200)),
        np.arange(200) * 1e25,
    ],
)
def test_real_values_are_kept(read, values):
    assert np.allclose(read(values).y[:, 0], values) and not is_missing(values, None).any()


def test_each_column_and_code_is_judged_alone():
    x = np.array([[-99, -99], [-98, 12], [-9999, 15], [-60, 3]], np.int16)
    assert np.argwhere(is_missing(x, None)).tolist() == [[0, 1], [2, 0]]
    assert np.array_equal(
        is_missing(x.reshape(2, 2, 2), (3.0,)).reshape(4, 2), is_missing(x, None) | (x == 3)
    )


def test_inputs_are_left_as_they_are(save_columns):
    x = coded(-9999, 30)
    assert np.array_equal(read_training(save_columns(v=x, y=X)).x[:, 0], np.float32(x))


@pytest.mark.parametrize("labels", [["0", "1"], ["off", "on"]])
def test_a_code_is_no_class_unless_the_model_has_it(save_columns, labels):
    path = save_columns(v=X[:9], y=[*labels, "-999"] * 3)
    assert read_training(path).labels == tuple(labels)
    assert len(read_inputs(path, columns=["v"], labels=labels, need_targets=True)) == 6
    assert len(read_inputs(path, columns=["v"], labels=[*labels, "-999"], need_targets=True)) == 9


def test_a_model_remembers_what_is_missing(save_columns):
    path = save_columns(v=X, y=coded(-200, 30, X / 2))
    scored = midge.evaluate(midge.train(path, missing=-200, hidden=[], epochs=30).model, path)
    assert scored.rows == 170 and scored.rmse < 2


@pytest.mark.parametrize("given", ["many", "nan", "1e99", ["none", 3], ""])
def test_what_is_not_a_number_is_refused(given):
    with pytest.raises(MidgeError, match="--missing takes"):
        as_missing(given)
