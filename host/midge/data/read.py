import csv
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from midge.data.dataset import Dataset, as_inputs, as_targets
from midge.data.targets import CLASSIFICATION, REGRESSION, match_labels
from midge.errors import MidgeError

Names = str | Sequence[str] | None


def read_training(
    path: str | os.PathLike[str],
    *,
    target: Names = None,
    columns: Names = None,
    task: str | None = None,
    window: int | None = None,
) -> Dataset:
    x, y, used, targets = _read(Path(path), _names(columns), _names(target), True)
    return replace(Dataset.from_arrays(x, y, task), columns=used, targets=targets)


def read_inputs(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    targets: Sequence[str] = (),
    labels: Sequence[str] = (),
    window: int | None = None,
    rate: float | None = None,
    need_targets: bool = False,
) -> Dataset:
    x, y, used, names = _read(Path(path), tuple(columns), tuple(targets), need_targets)
    data = Dataset(as_inputs(x, "x"), labels=tuple(labels), targets=names, columns=used)
    if y is None:
        return data
    y = as_targets(y, len(x))
    if labels:
        return replace(data, y=match_labels(y[:, 0], labels), task=CLASSIFICATION)
    return replace(data, y=y.astype(np.float32), task=REGRESSION)


def _names(names: Names) -> tuple[str, ...]:
    return tuple(names.split(",") if isinstance(names, str) else names or ())


def _read(path: Path, columns: tuple, targets: tuple, need_targets: bool) -> tuple:
    try:
        if path.suffix == ".npy":
            return np.load(path), None, (), ()
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                return arrays["x"], arrays["y"] if need_targets else None, (), ()
        header, *rows = csv.reader(path.read_text().splitlines())
        cells = np.array(rows)
        targets = targets or (tuple(header[-1:]) if need_targets else ())
        columns = columns or tuple(name for name in header if name not in targets)
        x = cells[:, [header.index(name) for name in columns]].astype(np.float32)
        if not need_targets:
            return x, None, columns, targets
        y = cells[:, [header.index(name) for name in targets]]
        return x, y if y[0, 0][0].isalpha() else y.astype(float), columns, targets
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise MidgeError(f"cannot read {path}: {error}") from error
