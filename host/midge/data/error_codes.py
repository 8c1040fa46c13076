"""Numbers that stand for "no reading", such as -9999. Taken as measurements, they would flatten the rest."""

from dataclasses import replace

import numpy as np

from midge.data.dataset import Dataset
from midge.errors import counted, listed

_NINES = [10**digits - last for digits in range(3, 11) for last in (1, 0.1, 0.01)]
_CODES = np.append(
    np.outer([-1, 1], [*_NINES, 32767, 65535, 2**31, 2**32]), [-99, -99.9, -127, -32768]
).astype(np.float32)
_HUGE = 1e20  # The fill values of scientific formats start here.
_FEWEST_VALUES = 8  # A column with fewer, such as a flag, has no range to judge by.
_STRAYS, _STRAY_SHARE = 5, 0.05  # rows, at most, in which a far target that is no usual code is a slip
# How far beyond the other values, in times their range, a usual code and any other number must lie.
_CODE_GAP, _STRAY_GAP = 4, 16


def without_error_codes(data: Dataset) -> Dataset:
    """Less the rows whose target is an error code, and with such inputs moved next to their column's range.

    A device clips a code to the same place, so the model can still learn what it means.
    """
    if data.window or data.groups is not None:
        return data
    if data.y is not None and not data.labels:
        data = _skip_targets(data, data.y)
    if data.x.ndim != 2 or data.x.itemsize == 1:
        return data
    x, found = data.x, []
    for index in np.flatnonzero(_is_code(x.min(0)) | _is_code(x.max(0))).tolist():
        column = x[:, index].astype(np.float64)
        if (wild := _far(column, _is_code(column), _CODE_GAP)).any():
            low, high = column[~wild].min(), column[~wild].max()
            x = x.copy() if x is data.x else x
            x[:, index] = column.clip(low - (high - low) / 2, high + (high - low) / 2)
            found.append(
                f"{_values(column[wild])} in {data.columns[index] if data.columns else f'x[:, {index}]'}"
            )
    note = f"took {listed(found)} for error codes, and moved them next to the other values"
    return replace(data, x=x, notes=(*data.notes, note)) if found else data


def _skip_targets(data: Dataset, y: np.ndarray) -> Dataset:
    usable, notes = np.ones(len(y), bool), list(data.notes)
    for index, column in enumerate(y.T.astype(np.float64)):
        wild = _far(column, _is_code(column), _CODE_GAP)
        wild[~wild] = _strays(column[~wild])
        if wild.any():
            rows, name = counted(int(wild.sum()), "row"), data.targets[index] if data.targets else "y"
            notes.append(
                f"skipped {rows} where {name} is {_values(column[wild])}, far from all its other values"
            )
            usable &= ~wild
    if usable.all():
        return data
    return replace(data, x=data.x[usable], y=y[usable], kept=None, notes=tuple(notes))


def _is_code(values: np.ndarray) -> np.ndarray:
    return np.isin(values.astype(np.float32), _CODES) | (abs(values.astype(np.float64)) >= _HUGE)


def _strays(column: np.ndarray) -> np.ndarray:
    """A few lone values at either end. A long tail has no such gap, and is kept."""
    few, ordered = min(_STRAYS, int(_STRAY_SHARE * len(column))), np.sort(column)
    if not few:
        return np.zeros(len(column), bool)
    return _far(column, (column < ordered[few]) | (column > ordered[-1 - few]), _STRAY_GAP)


def _far(column: np.ndarray, suspects: np.ndarray, gap: float) -> np.ndarray:
    """The suspects that lie over `gap` times the range of all nearer values beyond that range."""
    rest = np.unique(column[~suspects])
    if len(rest) < _FEWEST_VALUES:
        return np.zeros(len(column), bool)
    low, high = rest[0], rest[-1]
    for value in sorted(np.unique(column[suspects]), key=lambda value: abs(value - (rest[0] + rest[-1]) / 2)):
        if max(low - value, value - high) > gap * (high - low):
            break
        low, high = min(low, value), max(high, value)
    return (column < low) | (column > high)


def _values(values: np.ndarray) -> str:
    return " or ".join(f"{value:g}" for value in np.unique(values)[:3])
