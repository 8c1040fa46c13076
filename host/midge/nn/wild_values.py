"""Readings far beyond all others, such as a sensor's error code, which would flatten the rest."""

import numpy as np

from midge.data import Dataset
from midge.errors import require

_RARE = 5  # percent of a label's windows
_RARE_ROWS = 1  # percent of a table
_FENCE = 16  # times the range of the rest
_LARGEST = 1e15  # Its square is still a float32.


def tame(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The inputs with each wild value pulled in to the usual range, and which rows had one."""
    series = data.x.reshape(len(data), data.window or 1, -1)
    if data.recordings and data.recordings.audio:  # Its scale is bounded, and a rare clap may fill it.
        return data.x, np.zeros(len(data), bool)
    # A brief tap is rare among samples, so whole windows are counted, and each label's apart.
    least, most = series.min(1).astype(np.float64), series.max(1).astype(np.float64)
    classes = data.y if data.labels and data.y is not None else np.zeros(len(data))
    parts, rare = [classes == label for label in np.unique(classes)], _RARE if data.window else _RARE_ROWS
    low = np.min([np.percentile(least[rows], rare, 0, method="higher") for rows in parts], 0)
    high = np.max([np.percentile(most[rows], 100 - rare, 0, method="lower") for rows in parts], 0)
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    wild = ((least < low - reach) | (most > high + reach)).any(1)
    x = data.x
    if wild.any():
        beyond = (series < low - reach) | (series > high + reach)
        x = np.where(beyond, series.clip(low, high), series).astype(x.dtype).reshape(x.shape)
    largest = max(-float(x.min()), float(x.max()))
    require(largest < _LARGEST, f"the data reaches {largest:.3g}: scale it to below {_LARGEST:g}")
    return x, wild
