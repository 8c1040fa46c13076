"""Columns that could be measurements or bookkeeping. Where a quick fit shows that it matters which, the user says."""

import shlex

import numpy as np

from midge.data.cells import NUMBER
from midge.data.dataset import Dataset
from midge.data.tables.choosing import Choice
from midge.data.tables.column import Column
from midge.data.tables.order import counts_in_ones
from midge.data.tables.table import Table
from midge.errors import MidgeError

_FITTED_ROWS, _FITTED_INPUTS, _FITTED_CLASSES = 2000, 16, 32
_LONGEST_ADVICE = 200  # characters


def without_doubt(table: Table, data: Dataset, choice: Choice) -> Dataset:
    """The data, if the choice of its inputs can do no harm."""
    if choice.doubtful or choice.copies:
        _check_left_out(table, data, choice)
    first = table.columns[0]
    is_counter = first is choice.inputs[0] and first.kind == NUMBER and counts_in_ones(data.x[:, 0])
    if not is_counter or len(choice.inputs) == 1:
        return data
    if data.y is None or (data.labels and _comes_in_runs(data.x[:, 0], data.y)):
        raise _doubt(table, first, choice, "counts in ones, so it could be a measurement or the row's number")
    return data.noting(f"kept {first.name!r}, which counts in ones: if it numbers the rows, see --columns")


def _check_left_out(table: Table, data: Dataset, choice: Choice) -> None:
    if data.y is None:
        return
    y = data.y[:, None] == np.arange(min(len(data.labels), _FITTED_CLASSES)) if data.labels else data.y
    for column in choice.doubtful:
        values = column.numbers.values if column.kind == NUMBER else np.unique_inverse(column.labels)[1]
        values = values[data.kept]
        if not (data.labels and _comes_in_runs(values, data.y)) and _helps_to_predict(values, data.x, y):
            why = "helps to predict the target, but could be a measurement or just bookkeeping"
            raise _doubt(table, column, choice, why)
    if choice.copies and not _mostly_predict(data.x, y):
        why = "matches the target one to one, so it could be its cause or just its name"
        raise _doubt(table, choice.copies[0], choice, why)


def _doubt(table: Table, column: Column, choice: Choice, why: str) -> MidgeError:
    used = [other for other in table.columns if other is column or other in choice.inputs]
    with_it = shlex.quote(",".join(other.name for other in used))
    without = shlex.quote(",".join(other.name for other in used if other is not column))
    advice = f"use it with --columns {with_it}, or leave it out with --columns {without}"
    if len(advice) > _LONGEST_ADVICE:
        advice = "name the inputs with --columns, or remove it"
    return MidgeError(f"{table.path}: column {column.name!r} {why}: {advice}")


def _comes_in_runs(values: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the classes come in long runs along these values, as in a log or a table sorted by class."""
    changes = np.count_nonzero(np.diff(classes[np.argsort(values, kind="stable")]))
    return bool(changes < max(classes.max() + 1, len(classes) / 10))


def _helps_to_predict(values: np.ndarray, x: np.ndarray, y: np.ndarray) -> bool:
    """Whether a quick fit of some column of `y` to `x` is clearly better with `values` than without."""
    rows, x, y = _fitted(x, y)
    ranks = _standard(values[rows].argsort().argsort()[:, None])
    curves = np.polynomial.legendre.legvander(ranks[:, 0] / 2, min(len(rows) // 10 + 1, 12))[:, 1:]
    before, after = _unexplained(y, x, x**2), _unexplained(y, x, x**2, curves, ranks * x)
    clearly = max(1.5, 1 + 40 / len(rows))  # Few rows fit much better by chance.
    return bool(np.any(before > clearly * after + 0.005))


def _mostly_predict(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether a quick fit to `x` explains most of the variance of `y`."""
    _, x, y = _fitted(x, y)
    return bool(_unexplained(y, x, x**2).mean() < 0.5)


def _fitted(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Some rows, with the inputs that follow the targets most closely: too few to fit their noise."""
    rows = np.random.default_rng(0).permutation(len(x))[:_FITTED_ROWS]
    x, y = _standard(x[rows]), _standard(y[rows])
    closest = np.argsort(-abs(x.T @ y).max(axis=1))
    return rows, x[:, closest[: min(len(rows) // 10 + 1, _FITTED_INPUTS)]], y


def _standard(values: np.ndarray) -> np.ndarray:
    centred = values.astype(np.float64) - values.mean(axis=0, dtype=np.float64)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1)


def _unexplained(y: np.ndarray, *parts: np.ndarray) -> np.ndarray:
    terms = np.hstack([np.ones((len(y), 1)), *parts])
    weights, _, rank, _ = np.linalg.lstsq(terms, y, rcond=None)
    return ((y - terms @ weights) ** 2).sum(axis=0) / max(len(y) - rank, 1)
