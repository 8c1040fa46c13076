"""Which features, network and augmentation suit a set of recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from midge.data import Dataset
from midge.graph import Graph, Op, features
from midge.training.augmentation import Variation
from midge.training.front_ends import LONGEST_RAW, front_end, is_sound, statistics
from midge.training.motion import has_events, is_steady

_WORDS = Variation(speed=1.1, gain=3, noise=0.2)
_SOUNDS = Variation(gain=2, noise=0.1)
_GESTURES = Variation(speed=1.5, gain=3, tilt=0.3, noise=0.3)
_ACTIVITIES = Variation(speed=1.2, gain=1.5, tilt=0.5, noise=0.05)
_VIBRATIONS = Variation(gain=1.2)
_ALIKE = 8  # On the axes of one sensor, the usual steps between samples are within this factor of each other.


@dataclass(frozen=True)
class Design:
    front: Graph
    variation: Variation


def designs(data: Dataset, chosen: str | Sequence[Op] | None) -> list[Design]:
    """First, one that ignores what differs between people and mountings: offset, strength, pace and tilt.

    Then others, for labels that differ in just those.
    """
    assert data.window
    events = has_events(data)
    fronts: list[str | Sequence[Op]]
    if is_sound(data):
        fronts, variation = ["mel", "mel"], _WORDS if events else _SOUNDS
    elif data.window <= LONGEST_RAW:
        fronts, variation = ["centred", "raw"], _GESTURES if events else _ACTIVITIES
    elif events and not is_steady(data):
        fronts, variation = [[*statistics(data), features.Centre()], "spectrum", "statistics"], _GESTURES
    else:
        fronts, variation = ["spectrum", "statistics"], _VIBRATIONS
    if not _has_axes(data):
        variation = replace(variation, tilt=0)
    first, *others = (front_end(data, front) for front in (fronts if chosen is None else [chosen] * 2))
    return [Design(first, variation), *(Design(front, Variation()) for front in others)]


def _has_axes(data: Dataset) -> bool:
    """Whether the channels look like those of three-axis sensors, which can be turned."""
    if data.x.ndim != 3 or data.x.shape[2] % 3:
        return False
    motion = np.median(abs(np.diff(data.x[:: 1 + len(data) // 200].astype(np.float64), axis=1)), (0, 1))
    motion = motion.reshape(-1, 3)
    return bool(np.all(motion.max(1) < _ALIKE * motion.min(1)))
