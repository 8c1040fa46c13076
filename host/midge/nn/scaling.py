"""Raw units to numbers of about unit size, and back."""

from math import prod

import numpy as np

from midge.graph import Affine

_MANY = 16  # values an input: from here on, they may be pixels
_TINY = 1e-37  # Its reciprocal is still a float32.
_SPARSE = 0.3  # share of zeros
_FENCE = 16  # times the span of the middle 98%
_SORTED = 5_000  # values a channel, at most


def is_sparse(x: np.ndarray) -> bool:
    """Whether inputs are like ink on paper: many values, none negative, and often zero."""
    return bool(x[0].size >= _MANY and x.min() >= 0 and np.count_nonzero(x) <= (1 - _SPARSE) * x.size)


def without_outliers(x: np.ndarray, channels: int) -> np.ndarray:
    """Inputs with any wild value, such as a sensor's error code, pulled in, lest it flatten its channel."""
    if x.itemsize == 1:
        return x
    values = x.reshape(-1, channels)
    ordered = np.sort(values[:: 1 + len(values) // _SORTED], axis=0).astype(np.float64)
    skipped = -(-len(ordered) // 100) if len(ordered) >= 20 else 0
    low, high = ordered[skipped], ordered[-1 - skipped]
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    low, high = np.maximum(low - reach, values.min(0)), np.minimum(high + reach, values.max(0))
    return values.clip(low.astype(x.dtype), high.astype(x.dtype)).reshape(x.shape)


def input_scaling(x: np.ndarray, channels: int) -> Affine:
    """Standardises each channel, except that sparse inputs keep their zeros, which a device skips."""
    values = x.reshape(-1, channels)
    if is_sparse(x):
        top = values.max(0).astype(np.float64)
        if _share_a_unit(top):
            top[:] = top.max()
        return _affine(1 / np.where(top > _TINY, top, 1), np.zeros(channels))
    mean, spread = moments(values)
    if channels >= _MANY and x.itemsize == 1 and _share_a_unit(np.ptp(values.astype(np.int16), axis=0)):
        mean, spread = np.full(channels, mean.mean()), np.full(channels, np.sqrt(np.mean(spread**2)))
    return _affine(1 / spread, -mean / spread)


def saturated(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return values.clip(limits.min, limits.max).astype(dtype)


def standardising(rows: np.ndarray) -> Affine:
    mean, spread = moments(rows)
    return _affine(1 / spread, -mean / spread)


def _share_a_unit(spans: np.ndarray) -> bool:
    """Pixels have one full scale, which many of them nearly reach."""
    return bool(spans.any() and np.mean(spans[spans > 0] >= 0.75 * spans.max()) >= 0.25)


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. A constant column has its own size for a deviation."""
    mean, spread = values.mean(0, np.float64), values.std(0, np.float64)
    constant = values.min(0) == values.max(0)
    return mean, np.where(constant, np.maximum(np.abs(mean), 1), np.maximum(spread, _TINY))


def scaled(x: np.ndarray, scaling: Affine) -> np.ndarray:
    """Inputs after scaling, one flat row each."""
    values = x.reshape(-1, len(scaling.scale)) * scaling.scale
    values += scaling.shift
    return values.reshape(len(x), prod(x.shape[1:]))


def _affine(scale: np.ndarray, shift: np.ndarray) -> Affine:
    return Affine(scale.astype(np.float32), shift.astype(np.float32))
