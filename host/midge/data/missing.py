"""Numbers that stand for "no reading", such as -9999."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from midge.data.limits import LARGEST
from midge.errors import MidgeError, counted, require

# What --missing names, and () for "none". With None, only the usual codes stand for no reading.
Missing = tuple[float, ...] | None
GivenMissing = float | str | Sequence[float | str] | None

_NEGATIVE_NINES = np.array(
    [last - 10**digits for digits in range(2, 11) for last in (1, 0.1, 0.01)], np.float32
)
_HUGE = np.float32(1e20)  # The fill values of scientific formats start here.
_MOST_FILL_VALUES = 4  # A column with more huge numbers than this measures something huge.
_FEWEST_OTHERS = 3  # Fewer values have no range to be distant from.
_LONE = 10  # A lone value's gap, in times the gaps between the others.


def as_missing(given: GivenMissing) -> Missing:
    """From what a user gives: a number, several in a list or with commas between them, or "none"."""
    if given is None:
        return None
    items = [part.strip() for item in np.ravel(np.array(given, object)) for part in str(item).split(",")]
    if [item.lower() for item in items] == ["none"]:
        return ()
    problem = f"--missing takes numbers, such as -200 or -200,999, or none; not {','.join(items)!r}"
    try:
        values = tuple(map(float, items))
    except ValueError as error:
        raise MidgeError(problem) from error
    require(all(abs(value) <= LARGEST for value in values), problem)
    return values


def is_missing(values: np.ndarray, missing: Missing) -> np.ndarray:
    """Which of the values, (rows,) or (rows, ..., columns), are no reading. Give whole columns."""
    if missing == () or not values.size:
        return np.zeros(values.shape, bool)
    columns = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)
    found = np.zeros(columns.shape, bool)
    for value in missing or ():
        found |= columns.astype(np.float32, copy=False) == np.float32(value)
    lowest, highest = (end.reduce(columns).astype(np.float32) for end in (np.fmin, np.fmax))
    for index in np.flatnonzero((lowest <= _NEGATIVE_NINES.max()) | (highest >= _HUGE)):
        found[:, index] |= _usual_codes(columns[:, index].astype(np.float32), found[:, index])
    return found.reshape(values.shape)


def _usual_codes(column: np.ndarray, named: np.ndarray) -> np.ndarray:
    huge = abs(column) >= _HUGE
    if len(np.unique(column[huge])) > _MOST_FILL_VALUES:
        huge[:] = False
    nines = np.isin(column, _NEGATIVE_NINES)
    lowest = np.fmin.reduce(column[~(nines | huge | named)], initial=0)
    # Among or near the other values, as -99 is for a signal in dBm, a run of nines is one of them.
    return huge | (nines & (column / 2 < lowest))


def refuse_doubtful_codes(column: np.ndarray, missing: Missing, what: str) -> None:
    """Stop at a target such as -200, which may be a reading or may stand for none."""
    if missing == () or not (codes := _doubtful_codes(column)):
        return
    others = column[~np.isin(column, codes)]
    spelt = [f"{code:.10g}" for code in (*(missing or ()), *codes)]
    raise MidgeError(
        f"{what} is {' or '.join(spelt[-len(codes) :])} in {counted(len(column) - len(others), 'row')}, "
        f"far from its other values ({others.min():g} to {others.max():g}): "
        f"add --missing={','.join(spelt)} if that stands for no reading, or --missing none if it is real"
    )


def _doubtful_codes(column: np.ndarray) -> list[float]:
    """Up to two values at each end that are lone, repeated and distant. A tail or a rare event has spread."""
    values, counts = np.unique(column.astype(np.float64), return_counts=True)
    repeated = counts > np.gcd.reduce(counts)  # a table that was pasted twice repeats every value
    gaps = np.diff(values)
    for below, above in sorted(product(range(3), repeat=2), key=sum, reverse=True)[:-1]:
        end = len(values) - above
        if end - below < _FEWEST_OTHERS or not (repeated[:below].all() and repeated[end:].all()):
            continue
        inner, outer = gaps[below : end - 1], np.append(gaps[:below], gaps[end - 1 :])
        is_distant = outer.min() > max(inner.sum(), _LONE * inner.max())
        # The only negative value is distant by its sign, however widely the others range.
        is_only_negative = (below, above) == (1, 0) and values[0] < 0 <= values[1]
        if is_distant or (is_only_negative and gaps[0] > _LONE * np.median(inner)):
            return [*values[:below].tolist(), *values[end:].tolist()]
    return []
