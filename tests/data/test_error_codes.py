import numpy as np
import pytest

from midge.data import Dataset
from midge.data.error_codes import without_error_codes

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(20, 3, (200, 2)).astype(np.float32)


def cleaned(x, y):
    return without_error_codes(Dataset.from_arrays(x, y, "regression"))


@pytest.mark.parametrize(
    ("value", "rows"), [(-9999, 1), (-9999, 60), (999.9, 9), (-127, 20), (9.96921e36, 30), (2150, 2)]
)
def test_a_row_with_a_wild_target_is_skipped_and_named(value, rows):
    y = X[:, 0].copy()
    y[:rows] = value
    data = cleaned(X, y)
    assert (data.x == X[rows:]).all() and (data.y[:, 0] == y[rows:]).all()
    assert f"skipped {rows} row" in data.notes[0] and f"y is {value:g}" in data.notes[0]


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.lognormal(0, 2, 200),
        np.where(RANDOM.random(200) < 0.3, 0, RANDOM.normal(230, 1, 200)),  # mains, off or on
        np.where(np.arange(200) < 2, 999, 0),  # a rare event
        RANDOM.choice([9.99, 19.99, 24.5, 49.99, 60, 75, 80, 85, 99, 99.99, 127, 150, 199], 200),
        np.where(np.arange(200) < 20, 99.99, RANDOM.uniform(1, 9, 200)),
        np.arange(200) * 1e25,
    ],
)
def test_real_values_are_left_alone(values):
    x = np.column_stack([X, values]).astype(np.float32)
    data = cleaned(x, values)
    assert np.array_equal(data.x, x) and not data.notes


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_an_input_code_moves_next_to_its_column_and_stays_apart(dtype):
    x = X.astype(dtype)
    x[:30, 1] = -32768
    data = cleaned(x, X[:, 0])
    assert (data.x[30:] == x[30:]).all() and (x[:30, 1] == -32768).all()
    assert -5 < data.x[:30, 1].max() < x[30:, 1].min() - 5 and "-32768 in x[:, 1]" in data.notes[0]
