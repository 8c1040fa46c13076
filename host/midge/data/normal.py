"""Data for an anomaly detector: labels are optional, and say only which rows are normal."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from midge.data.arrays import labelled_arrays
from midge.data.categories import Category
from midge.data.dataset import Dataset
from midge.data.missing import GivenMissing
from midge.data.names import words
from midge.data.read import ARRAYS, Roles, read
from midge.data.recordings.takes import FullScale, Reading, Recordings
from midge.data.recordings.windows import windows
from midge.data.tables.choosing import Names, split_names
from midge.data.tables.examples import labelled_table
from midge.data.tables.table import Table, read_table
from midge.data.targets import CLASSIFICATION, MAX_CLASSES, distinct_labels, fold
from midge.errors import MidgeError
from midge.files import File

_NORMAL = frozenset({"normal", "ok", "okay", "good", "healthy", "nominal"})
_ABNORMAL = (
    "abnormal anomalies anomalous anomaly bad broken defect defective fail failed failure fault faults faulty "
    "not outlier"
)
_FLAGS = ({"0", "1"}, {"false", "true"}, {"no", "yes"})


def read_labelled(
    path: File,
    *,
    target: Names = None,
    columns: Names = None,
    window: int | None = None,
    rate: float | None = None,
    size: int | None = None,
    group: str | None = None,
    categories: Sequence[Category] = (),
    missing: GivenMissing = None,
    full_scale: FullScale = "auto",
    normal: Sequence[str] = (),
    encoding: str | None = None,
) -> Dataset:
    """Inputs with the labels that they have, which may be one or none.

    `size` is that of a model's input, and `normal` the labels that it was trained on.
    """

    subject = None if size else group

    def in_table(table: Table) -> Dataset:
        return _with_labels(
            *labelled_table(table, target, columns, size, subject, missing, categories, bool(window))
        )

    def in_arrays(source: Path) -> Dataset:
        return _with_labels(*labelled_arrays(source))

    def in_recordings(source: Path, recordings: Recordings) -> Dataset:
        data = windows(source, recordings, window)
        assert data.recordings
        labels = [take.label or "unlabelled" for take in data.recordings.takes]
        return _with_labels(data, np.array(labels)[data.groups])

    def has_targets(source: Path) -> bool:
        if source.suffix.lower() in ARRAYS:
            return False
        return bool(target or subject or categories) or _has_label_column(source, encoding)

    reading = Reading(split_names(columns), window, rate, group, encoding, bool(size), normal, full_scale)
    return read(path, reading, Roles(in_table, in_arrays, in_recordings, has_targets), missing, size)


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


def _has_label_column(path: Path, encoding: str | None) -> bool:
    with suppress(MidgeError):  # A serial dump need not be a table.
        return labelled_table(read_table(path, encoding), None, None, None, series=True)[1] is not None
    return False


def _with_labels(data: Dataset, values: np.ndarray | None) -> Dataset:
    if values is None:
        return data
    values = values.ravel()
    if len(np.unique(values)) > MAX_CLASSES or (values.dtype.kind == "f" and (values % 1).any()):
        return data.noting("ignored the targets, which are not labels")
    labels, y, notes = distinct_labels(values)
    return replace(data, y=y, labels=labels, task=CLASSIFICATION).noting(*notes)
