"""The two ways in: data to train on, and data for a model that exists."""

import os
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from pathlib import Path

from midge.data.arrays import matched_arrays, read_npy, training_arrays
from midge.data.categories import Category
from midge.data.dataset import Dataset
from midge.data.missing import Missing
from midge.data.recordings import read_recordings
from midge.data.table import read_table
from midge.data.tabular import Names, matched_table, split_names, training_table
from midge.data.targets import REGRESSION
from midge.data.windows import runs_as_takes, windows, with_model_labels, with_own_labels
from midge.errors import MidgeError, opening

ARRAYS = (".npy", ".npz")


def read_training(
    path: str | os.PathLike[str],
    *,
    target: Names = None,
    columns: Names = None,
    task: str | None = None,
    window: int | None = None,
    rate: float | None = None,
    group: str | None = None,
    missing: Missing = None,
    encoding: str | None = None,
) -> Dataset:
    """Examples from a table, an .npz or a folder of recordings.

    `target` and `columns` are column names, in a list or with commas between them. Recordings are
    resampled to `rate`, or taken to be at it if they state none.
    """
    check_timing(window, rate)
    with opening(path) as source:
        if is_recordings(source):
            if target or task == REGRESSION:
                raise MidgeError(
                    f"the labels of {source} are its folder or file names: leave out --target and --task"
                )
            recordings = read_recordings(source, columns=split_names(columns), rate=rate)
            return with_own_labels(source, windows(source, recordings, window))
        if source.suffix.lower() not in ARRAYS:
            data = training_table(
                read_table(source, encoding), target, columns, task, group, missing, bool(window)
            )
        elif columns or target not in (None, "y"):
            raise MidgeError(f"{source} has no named columns: leave out --columns and --target")
        else:
            data = training_arrays(source, task, missing)
        if window is None:
            if rate:
                raise MidgeError(f"--sample-rate needs recordings: add --window to read {source} as one")
            return data
        if data.x.ndim == 2:
            cut = with_own_labels(source, windows(source, runs_as_takes(source, data, rate), window))
            return replace(cut, targets=data.targets)
        if data.x.ndim > 3 or data.x.shape[1] != window:
            raise MidgeError(f"x in {source} has the shape {data.x.shape}, not (rows, {window}, channels)")
        return replace(data, window=window, rate=rate)


def read_inputs(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    targets: Sequence[str] = (),
    labels: Sequence[str] = (),
    window: int | None = None,
    rate: float | None = None,
    need_targets: bool = False,
    skip_incomplete: bool = False,
    size: int | None = None,
    categories: Sequence[Category] = (),
    missing: Missing = None,
    encoding: str | None = None,
) -> Dataset:
    """Inputs in the order, and at the rate, that a model takes; with `need_targets`, `y` in its terms too.

    A row of a table with a missing cell is refused, unless `need_targets` or `skip_incomplete` is set: then
    it is left out, named in `notes` and False in `kept`. `size`, the number of values in one input, tells
    inputs from other columns when the model has no names for them.
    """
    with opening(path) as source:
        is_array = source.suffix.lower() in ARRAYS
        is_series = bool(window and (not is_array or is_one_take(source, window, len(columns))))
        if is_recordings(source) or (is_series and (is_array or not (targets and need_targets))):
            if not window:
                raise MidgeError(
                    f"{source} holds recordings, but the model was not trained on windows of them"
                )
            if need_targets and not labels:
                raise MidgeError(f"{source} holds labelled recordings, but the model predicts numbers")
            data = windows(source, read_recordings(source, columns=columns, rate=rate), window)
            return with_model_labels(data, labels) if need_targets else replace(data, labels=tuple(labels))
        if is_array:
            data = matched_arrays(source, labels, need_targets, size, missing)
            data = replace(data, columns=tuple(columns), targets=tuple(targets))
            is_series = bool(window and need_targets and data.x.shape[1:] == (len(columns),))
        else:
            table = read_table(source, encoding)
            data = matched_table(
                table, columns, targets, labels, need_targets, skip_incomplete, size, categories, missing
            )
        if is_series:
            return with_model_labels(windows(source, runs_as_takes(source, data, rate), window), labels)
        return replace(data, window=window, rate=rate)


def check_timing(window: int | None, rate: float | None) -> None:
    if window is not None and window < 1:
        raise MidgeError(f"--window must be at least 1, not {window}")
    if rate is not None and not 0 < rate < inf:
        raise MidgeError(f"--sample-rate must be above 0, not {rate:g}")


def is_recordings(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".wav"


def is_one_take(path: Path, window: int, channels: int) -> bool:
    """Whether an .npy holds samples in time, rather than rows that are windows already."""
    if path.suffix.lower() != ".npy":
        return False
    shape = read_npy(path).shape
    return len(shape) == 1 or (
        len(shape) == 2 and shape[1] == (channels or shape[1]) and shape[1] < window * max(channels, 1)
    )
