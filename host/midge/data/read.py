"""The ways in: data to train on, and data for a model that exists. They differ only in the roles they assign."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import NamedTuple

from midge.data.arrays import matched_arrays, read_npy, training_arrays
from midge.data.categories import Category
from midge.data.dataset import Dataset
from midge.data.missing import GivenMissing, as_missing
from midge.data.recordings import edge_impulse
from midge.data.recordings.read import recordings_in
from midge.data.recordings.series import as_recordings
from midge.data.recordings.takes import FullScale, Reading, Recordings
from midge.data.recordings.windows import labelled_takes, windows, with_model_labels, with_own_labels
from midge.data.tables.choosing import Names, split_names
from midge.data.tables.examples import matched_table, training_table
from midge.data.tables.table import WORKBOOKS, Table, read_table
from midge.data.targets import REGRESSION
from midge.errors import MidgeError, opening, require
from midge.files import File

ARRAYS = (".npy", ".npz")


class Roles(NamedTuple):
    """How inputs and targets are chosen from each kind of data."""

    in_table: Callable[[Table], Dataset]
    in_arrays: Callable[[Path], Dataset]
    in_recordings: Callable[[Path, Recordings], Dataset]
    # With a window: whether a file has targets beside its samples. If not, it is read as a recording.
    has_targets: Callable[[Path], bool]


def read_training(
    path: File,
    *,
    target: Names = None,
    columns: Names = None,
    task: str | None = None,
    window: int | None = None,
    rate: float | None = None,
    group: str | None = None,
    missing: GivenMissing = None,
    encoding: str | None = None,
) -> Dataset:
    """Examples from a table, an .npz or a folder of recordings.

    `target` and `columns` are column names, in a list or with commas between them. Recordings are
    resampled to `rate`, or taken to be at it if they state none.
    """

    def in_table(table: Table) -> Dataset:
        return training_table(table, target, columns, task, group, missing, bool(window))

    def in_arrays(source: Path) -> Dataset:
        require(
            not columns and target in (None, "y"),
            f"{source} has no named columns: leave out --columns and --target",
        )
        return training_arrays(source, task, missing)

    def in_recordings(source: Path, recordings: Recordings) -> Dataset:
        require(
            not (is_recordings(source) and (target or task == REGRESSION)),
            f"the labels of {source} are its folder or file names: leave out --target and --task",
        )
        return with_own_labels(source, windows(source, labelled_takes(source, recordings), window))

    reading = Reading(split_names(columns), window, rate, group, encoding)
    return read(path, reading, Roles(in_table, in_arrays, in_recordings, lambda source: True), missing)


def read_inputs(
    path: File,
    *,
    columns: Sequence[str] = (),
    targets: Sequence[str] = (),
    labels: Sequence[str] = (),
    window: int | None = None,
    rate: float | None = None,
    need_targets: bool = False,
    skip_incomplete: bool = False,
    size: int | None = None,
    group: str | None = None,
    categories: Sequence[Category] = (),
    missing: GivenMissing = None,
    full_scale: FullScale = "auto",
    encoding: str | None = None,
) -> Dataset:
    """Inputs in the order, at the rate and in the unit that a model takes; with `need_targets`, `y` too.

    A row of a table with a missing cell is refused, unless `need_targets` or `skip_incomplete` is set: then
    it is left out, named in `notes` and False in `kept`. `size`, the number of values in one input, tells
    inputs from other columns when the model has no names for them. No window spans a change in the column
    `group`, if the data has it.
    """

    def in_table(table: Table) -> Dataset:
        return matched_table(
            table, columns, targets, labels, need_targets, skip_incomplete, size, categories, missing
        )

    def in_arrays(source: Path) -> Dataset:
        data = matched_arrays(source, labels, need_targets, size, missing)
        return replace(data, columns=tuple(columns), targets=tuple(targets))

    def in_recordings(source: Path, recordings: Recordings) -> Dataset:
        if not need_targets:
            return replace(windows(source, recordings, window), labels=tuple(labels))
        require(labels, f"{source} holds labelled recordings, but the model predicts numbers")
        known = labelled_takes(source, recordings, labels)
        return with_model_labels(windows(source, known, window), labels)

    def has_targets(source: Path) -> bool:
        return source.suffix.lower() not in ARRAYS and bool(targets and need_targets or categories)

    reading = Reading(columns, window, rate, group, encoding, True, labels, full_scale)
    return read(path, reading, Roles(in_table, in_arrays, in_recordings, has_targets), missing, size)


def read(
    path: File,
    reading: Reading,
    roles: Roles,
    missing: GivenMissing,
    size: int | None = None,
) -> Dataset:
    """Read any kind of data once, and let `roles` choose from it."""
    window, rate = reading.window, reading.rate
    if window is not None and window < 1:
        raise MidgeError(f"--window must be at least 1, not {window}")
    if rate is not None and not 0 < rate < inf:
        raise MidgeError(f"--sample-rate must be above 0, not {rate:g}")
    codes = as_missing(missing)
    with opening(path) as source:
        if is_recordings(source) or (window and _is_bare_series(source, reading, roles)):
            require(
                window or not reading.for_model,
                f"{source} holds recordings, but the model was not trained on windows of them",
            )
            return replace(roles.in_recordings(source, recordings_in(source, reading)), missing=codes)
        table = None if source.suffix.lower() in ARRAYS else read_table(source, reading.encoding)
        require(
            table or reading.for_model or not reading.group,
            f"{source} has no named columns: leave out --group",
        )
        rows = roles.in_table(table) if table else roles.in_arrays(source)
        if _rows_are_samples(source, rows, reading, size):
            data = roles.in_recordings(source, as_recordings(source, rows, table, reading))
            return replace(
                data, targets=rows.targets, categories=rows.categories, missing=codes, group=reading.group
            )
        return replace(rows, window=window, rate=rate, missing=codes)


def is_recordings(path: Path) -> bool:
    suffix = path.suffix.lower()
    return path.is_dir() or suffix == ".wav" or (suffix == ".json" and edge_impulse.is_sample(path))


def _is_bare_series(path: Path, reading: Reading, roles: Roles) -> bool:
    """Whether a file holds only samples in time, rather than targets too, or rows that are windows already."""
    suffix = path.suffix.lower()
    if suffix in (".npz", *WORKBOOKS) or roles.has_targets(path):
        return False
    if suffix != ".npy":
        with suppress(MidgeError):  # A serial dump need not be a table.
            return not (reading.group and read_table(path, reading.encoding).column(reading.group))
        return True
    assert reading.window
    _, *shape = read_npy(path).shape or (0, 0, 0)
    if len(shape) != 1:
        return not shape
    return shape[0] == len(reading.columns) if reading.columns else shape[0] < reading.window


def _rows_are_samples(path: Path, rows: Dataset, reading: Reading, size: int | None) -> bool:
    window, shape = reading.window, rows.x.shape
    if window is None:
        require(
            reading.for_model or not reading.rate,
            f"--sample-rate needs recordings: add --window to read {path} as one",
        )
        return False
    if reading.for_model:
        return shape[1:] == (len(reading.columns) or (size or 0) // window,)
    require(
        len(shape) == 2 or shape[1:-1] == (window,),
        f"x in {path} has the shape {shape}, not (rows, {window}, channels)",
    )
    return len(shape) == 2
