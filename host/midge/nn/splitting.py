"""Chooses the rows that training does not see."""

import numpy as np

from midge.data import Dataset

SHARE = 0.1
FEWEST_ROWS = 50  # Below this every row is needed for learning, as in a truth table.


def validation_rows(data: Dataset, share: float | None, random: np.random.Generator) -> np.ndarray:
    """About `share` of each class, in order. Every class keeps rows to train on."""
    assert data.y is not None
    if share is None:
        share = SHARE if len(data) >= FEWEST_ROWS else 0
    classes = data.y if data.labels else np.zeros(len(data), np.int64)
    chosen = [np.empty(0, np.int64)]
    order = np.argsort(classes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        count = min(round(share * len(rows)), len(rows) - 1)
        if count and data.groups is None:
            chosen.append(random.permutation(rows)[:count])
        elif count and data.groups is not None:
            chosen.append(rows[_whole_recordings(data.groups[rows], count, random)])
    return np.sort(np.concatenate(chosen))


def _whole_recordings(groups: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Windows of one recording resemble each other, so on both sides they would flatter the model."""
    names, sizes = np.unique(groups, return_counts=True)
    order = random.permutation(len(names))
    order = order[sizes[order] <= max(2 * count, len(groups) // 3)][: len(names) - 1]
    if not len(order):  # Too few recordings to spare one: take the end of the last.
        return np.arange(len(groups)) >= len(groups) - count
    enough = np.abs(np.cumsum(sizes[order]) - count).argmin() + 1
    return np.isin(groups, names[order[:enough]])


def is_log(x: np.ndarray) -> bool:
    """Whether each row is nearly a copy of the one before, so that validation rewards learning by heart."""
    rows = x[:10_000].reshape(min(len(x), 10_000), -1).astype(np.float64)
    return bool(np.all(np.diff(rows, axis=0).var(0) <= 0.2 * rows.var(0)))
