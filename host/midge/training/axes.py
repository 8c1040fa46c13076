"""Which channels are the axes of one sensor, and so trade readings when it is turned."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from midge.data import Dataset

_ALIKE = 8  # On the axes of one sensor, the usual steps between samples are within this factor of each other.
# What accelerometers read for 1 g: in g, m/s², mg and the like, or in counts.
_GRAVITIES = np.concatenate([10.0 ** np.arange(-3, 7), 2.0 ** np.arange(7, 19)])
_MISCALIBRATION = 0.07
_QUIETEST = 4e-4  # of gravity: an accelerometer's own noise is more, and a barometer's is less


def sensor_axes(data: Dataset) -> list[list[int]]:
    """The channels of each sensor. Names decide, unless they only number the channels.

    Then neighbours are axes if together they read gravity, or else move alike about zero, as a gyroscope's do.
    """
    if len({re.sub(r"\d+|^[^xyzXYZ]$", "", name) for name in data.columns}) > 1:
        return _named(data.columns)
    x = data.x[:: 1 + len(data) // 200].astype(np.float64)
    x = x.reshape(len(x), data.window or 1, -1)
    levels, motion, count = x.mean(1), abs(np.diff(x, axis=1)).mean((0, 1)), x.shape[2]
    size = 2 if count == 2 else 3
    feel_gravity, rest_at_zero = [], []
    for first in range(0, count - size + 1, 1 if count % 3 else 3):
        run = list(range(first, first + size))
        strength, least = np.median(np.linalg.norm(levels[:, run], axis=1)), motion[run].min()
        if abs(strength / _GRAVITIES - 1).min() < _MISCALIBRATION and least > _QUIETEST * strength:
            feel_gravity.append(run)
        elif max(strength, motion[run].max()) < _ALIKE * least:
            rest_at_zero.append(run)
    found: list[list[int]] = []
    # Where runs overlap, the one whose channels move most alike is the likelier.
    feel_gravity.sort(key=lambda run: motion[run].max() / motion[run].min())
    for run in feel_gravity + rest_at_zero:
        if all(set(run).isdisjoint(other) for other in found):
            found.append(run)
    return sorted(found)


def _named(columns: Sequence[str]) -> list[list[int]]:
    """Names that differ only in an x, y or z, such as ax and ay, or "Gyro X (dps)" and "Gyro Y (dps)"."""
    sensors = defaultdict(list)
    for channel, name in enumerate(map(str.lower, columns)):
        for letter in re.finditer("[xyz]", name):
            sensors[name[: letter.start()], name[letter.end() :]].append(channel)
    return [channels for channels in sensors.values() if 2 <= len(channels) <= 3]


def rotations(count: int, tilt: float, random: np.random.Generator) -> np.ndarray:
    """By the Cayley transform, which makes a rotation of any skew-symmetric matrix."""
    skew = np.cross(np.eye(3), random.normal(0, tilt / 2, (count, 1, 3)))
    return np.linalg.solve(np.eye(3) - skew, np.eye(3) + skew).astype(np.float32)
