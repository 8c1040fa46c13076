"""Made-up inputs for a detector: small changes that it must bear, and large ones that it must see."""

import numpy as np

from midge.training.axes import rotations

_TILT = np.radians(4)  # the deviation, about each axis, of a remounted sensor
_CONSTANT = 0.01  # of its value, or of 1 for a 0: the deviation allowed to a channel that never changed
_ROUNDING = 2.0**-20  # of a float32's value: a smaller range is only the error of its arithmetic
_HEADROOM = 4  # times as far from the mean as normal inputs go: the device reads this far before it clips
_STEPS = 2**14  # in which the device reads that range, at least
_OFFSET_CODES = 1.5  # Whole-number axes whose levels all lie within this factor have their zero among them.


def disturbed(x: np.ndarray, axes: list[list[int]], whole: bool, random: np.random.Generator) -> np.ndarray:
    """Rows of (time, channels) as they might be on another day: remounted, and rounded by the device.

    `whole` says that the inputs are whole numbers.
    """
    count, length, channels = x.shape
    result, level = x.astype(np.float64), x.mean((0, 1), np.float64)
    for sensor in axes:
        rests_high = whole and level[sensor].min() * _OFFSET_CODES > level[sensor].max()
        zero = random.uniform(level[sensor].min(), level[sensor].max(), (count, 1, 1)) if rests_high else 0
        turns = rotations(count, _TILT, random)[:, : len(sensor), : len(sensor)]
        result[:, :, sensor] = (result[:, :, sensor] - zero) @ turns + zero

    constant = np.ptp(x.astype(np.float64), axis=(0, 1)) <= _ROUNDING * abs(level)
    step = _HEADROOM * np.ptp(result, axis=(0, 1)) / _STEPS
    noise = np.where(constant, _CONSTANT * np.where(level, abs(level), 1), step / 12**0.5)
    # A window's mean is as unsure as that of so many samples, even if it was taken off before recording.
    offset = np.hypot(result.std(1, keepdims=True) / length**0.5, noise * (constant & (length > 1)))
    return result + noise * random.normal(size=x.shape) + offset * random.normal(size=(count, 1, channels))


def exaggerated(x: np.ndarray) -> np.ndarray:
    """Anomalies made of rows of (time, channels). Without them the device would clip one until it looked normal."""
    mean = np.median(x.mean(1), 0)
    return np.concatenate([mean + factor * (x - mean) for factor in (_HEADROOM, -_HEADROOM, 0)])
