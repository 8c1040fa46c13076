"""Chooses the rows that training does not see."""

import numpy as np

from midge.data import Dataset

SHARE = 0.1
FOLDS = 5
FEWEST_ROWS = 50  # Below this every row is needed for learning, as in a truth table.
_FEWEST_WINDOWS = 5  # of a label, for it to spare one
_FEWEST_FILES = 5  # of a label, for it to spare whole files


def validation_rows(data: Dataset, share: float | None, random: np.random.Generator) -> np.ndarray:
    """About `share` of each class, in order. Every class keeps rows to train on."""
    assert data.y is not None
    if share is None:
        share = SHARE if len(data) >= FEWEST_ROWS or data.recordings else 0
    classes = data.y if data.labels else np.zeros(len(data), np.int64)
    chosen = [np.empty(0, np.int64)]
    order = np.argsort(classes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        count = min(round(share * len(rows)), len(rows) - 1)
        if data.recordings and share:  # Two windows may overlap the first one that is held out.
            count = min(max(count, len(rows) >= _FEWEST_WINDOWS), max(len(rows) - 3, 0))
        if count and data.groups is None:
            chosen.append(random.permutation(rows)[:count])
        elif count:
            chosen.append(rows[_whole_recordings(recordings_of(data, rows), count, random)])
    return np.sort(np.concatenate(chosen))


def training_rows(data: Dataset, held_out: np.ndarray) -> np.ndarray:
    """The rows that share no sample with those held out."""
    usable = np.ones(len(data), bool)
    usable[held_out] = False
    if data.window and data.groups is not None and data.starts is not None:
        for step in (-2, -1, 1, 2):  # Windows overlap by half, rounded up.
            near = (held_out + step).clip(0, len(data) - 1)
            overlaps = abs(data.starts[near] - data.starts[held_out]) < data.window
            usable[near[overlaps & (data.groups[near] == data.groups[held_out])]] = False
    return np.flatnonzero(usable)


def folds(data: Dataset, random: np.random.Generator) -> np.ndarray:
    """Each row's part in a cross-validation: by recording where there are enough, or else by stretch of time."""
    if data.groups is None and not is_log(data.x):
        return random.permutation(len(data)) % FOLDS
    found = np.empty(len(data), np.int64)
    classes = data.y if data.labels and data.y is not None else np.zeros(len(data))
    for rows in (np.flatnonzero(classes == label) for label in np.unique(classes)):
        units = (
            0 * rows if data.groups is None else np.unique(recordings_of(data, rows), return_inverse=True)[1]
        )
        parts = units if units.max() + 1 >= FOLDS else np.arange(len(rows)) * FOLDS // len(rows)
        found[rows] = (parts + rows[0]) % FOLDS  # Labels of one row each must not all share a part.
    return found


def recordings_of(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """A number for each row's file or, with few files, its take. One file is one person or one sitting."""
    assert data.groups is not None
    takes = data.groups[rows]
    if data.recordings is None:
        return takes
    files = np.unique([str(data.recordings.takes[take].source) for take in takes], return_inverse=True)[1]
    return files if files.max() + 1 >= _FEWEST_FILES else takes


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
