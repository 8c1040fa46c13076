"""Data for an anomaly detector: labels are optional, and say only which rows are normal."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from midge.data.arrays import labelled_arrays
from midge.data.categories import Category
from midge.data.dataset import Dataset
from midge.data.missing import Missing
from midge.data.read import ARRAYS, check_timing, is_one_take, is_recordings
from midge.data.recordings import read_recordings
from midge.data.roles import words
from midge.data.table import read_table
from midge.data.tabular import Names, labelled_table, split_names
from midge.data.targets import CLASSIFICATION, MAX_CLASSES, fold, number_label
from midge.data.windows import runs_as_takes, windows
from midge.errors import MidgeError, opening

_NORMAL = frozenset({"normal", "ok", "okay", "good", "healthy", "nominal"})
_ABNORMAL = (
    "abnormal anomalies anomalous anomaly bad broken defect defective fail failed failure fault faults faulty "
    "not outlier"
)
_FLAGS = ({"0", "1"}, {"false", "true"}, {"no", "yes"})


def read_labelled(
    path: str | os.PathLike[str],
    *,
    target: Names = None,
    columns: Names = None,
    window: int | None = None,
    rate: float | None = None,
    size: int | None = None,
    group: str | None = None,
    categories: Sequence[Category] = (),
    missing: Missing = None,
    encoding: str | None = None,
) -> Dataset:
    """Inputs with the labels that they have, which may be one or none. `size` is that of a model's input."""
    check_timing(window, rate)
    with opening(path) as source:
        names = split_names(columns)
        if is_recordings(source) or window and is_one_take(source, window, len(names)):
            return _from_recordings(source, names, window, rate)
        if source.suffix.lower() in ARRAYS:
            data = _with_labels(*labelled_arrays(source))
        elif not window or target or _has_label_column(source):
            data = _with_labels(*labelled_table(read_table(source), target, columns, size))
        else:
            return _from_recordings(source, names, window, rate)
        if window and data.x.ndim == 2 and data.x.shape[1] != size:
            data = data if data.labels else _with_labels(data, np.full(len(data), source.stem))
            return replace(
                _takes_labelled(windows(source, runs_as_takes(source, data, rate), window)),
                targets=data.targets,
            )
        if window and not size and data.x.shape[1:-1] != (window,):
            raise MidgeError(f"x in {source} has the shape {data.x.shape}, not (rows, {window}, channels)")
        return replace(data, window=window, rate=rate)


def normal_labels(data: Dataset, known: Sequence[str] = ()) -> list[str]:
    """The labels that are `known` to be normal or named so; failing those, all that do not name a fault."""
    spelt = {label: set(words(label).split()) for label in data.labels}
    others = [label for label in data.labels if spelt[label].isdisjoint(_ABNORMAL.split())]
    named = [label for label in others if spelt[label] & _NORMAL]
    named += [label for label in data.labels if fold(label) in map(fold, known) and label not in named]
    # Folders named yes and no hold words, but a column of them is a flag.
    if not named and (data.targets or not data.recordings) and set(map(fold, data.labels)) in _FLAGS:
        return [min(data.labels, key=fold)]
    return named or others


def only(data: Dataset, rows: np.ndarray) -> Dataset:
    kept = {name: getattr(data, name) for name in ("x", "y", "groups", "starts", "subjects", "times")}
    return replace(data, **{name: values[rows] for name, values in kept.items() if values is not None})


def _has_label_column(path: Path) -> bool:
    with suppress(MidgeError):  # A serial dump need not be a table.
        return labelled_table(read_table(path), None, None, None)[1] is not None
    return False


def _from_recordings(path: Path, columns: Sequence[str], window: int | None, rate: float | None) -> Dataset:
    return _takes_labelled(windows(path, read_recordings(path, columns=columns, rate=rate), window))


def _takes_labelled(data: Dataset) -> Dataset:
    assert data.recordings
    return _with_labels(data, np.array([take.label for take in data.recordings.takes])[data.groups])


def _with_labels(data: Dataset, values: np.ndarray | None) -> Dataset:
    if values is None:
        return data
    found, rows = np.unique(values, return_inverse=True)
    if len(found) > MAX_CLASSES or found.dtype.kind == "f" and (found % 1).any():
        return replace(data, notes=(*data.notes, "ignored the targets, which are not labels"))
    spellings = [number_label(value) if found.dtype.kind in "iuf" else str(value) for value in found]
    labels = {fold(spelling): spelling for spelling in spellings}
    places = {key: place for place, key in enumerate(labels)}
    y = np.array([places[fold(spelling)] for spelling in spellings])[rows.ravel()]
    return replace(data, y=y, labels=tuple(labels.values()), task=CLASSIFICATION)
