"""Numbers that stand for "no reading", such as -9999."""

import numpy as np

# What --missing names, and () for "none". With None, only the usual codes stand for no reading.
Missing = tuple[float, ...] | None

_NEGATIVE_NINES = np.array(
    [last - 10**digits for digits in range(2, 11) for last in (1, 0.1, 0.01)], np.float32
)
_HUGE = 1e20  # The fill values of scientific formats start here.


def is_missing(values: np.ndarray, missing: Missing) -> np.ndarray:
    """Which of the values, (rows, columns), are no reading."""
    if missing == ():
        return np.zeros(values.shape, bool)
    single = values.astype(np.float32)
    named = np.isin(single, np.array(missing or (), np.float32))
    return named | np.isin(single, _NEGATIVE_NINES) | (abs(single) >= _HUGE)
