"""Which features, network and augmentation suit a set of recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from midge.data import Dataset
from midge.data.windows import holds_events
from midge.graph import Graph, Op, features
from midge.nn.augmentation import Variation
from midge.nn.front_ends import LONGEST_RAW, front_end, is_sound, statistics

_WORDS = Variation(speed=1.1, gain=3, noise=0.2)
_SOUNDS = Variation(gain=2, noise=0.1)
_GESTURES = Variation(speed=1.5, gain=3, tilt=0.3, noise=0.3)
_ACTIVITIES = Variation(speed=1.1, gain=1.2, tilt=0.3, noise=0.05)
_VIBRATIONS = Variation(gain=1.2)
_ALIKE = 8  # The axes of one sensor move within this factor of each other.


@dataclass(frozen=True)
class Design:
    front: Graph
    variation: Variation


def designs(data: Dataset, chosen: str | Sequence[Op] | None) -> list[Design]:
    """First, one that ignores what differs between people and mountings: offset, strength, pace and tilt.

    Then, for labels that differ in just those, one that ignores none of them.
    """
    assert data.window
    events = bool(data.recordings and holds_events(data.recordings))
    tolerant: str | Sequence[Op]
    if is_sound(data):
        tolerant, literal, variation = "mel", "mel", _WORDS if events else _SOUNDS
    elif data.window <= LONGEST_RAW:
        tolerant, literal, variation = "centred", "raw", _GESTURES if events else _ACTIVITIES
    elif events:
        tolerant, literal, variation = [*statistics(data), features.Centre()], "statistics", _GESTURES
    else:
        tolerant, literal, variation = "spectrum", "statistics", _VIBRATIONS
    if not _has_axes(data):
        variation = replace(variation, tilt=0)
    return [
        Design(front_end(data, tolerant if chosen is None else chosen), variation),
        Design(front_end(data, literal if chosen is None else chosen), Variation()),
    ]


def _has_axes(data: Dataset) -> bool:
    """Whether the channels look like those of three-axis sensors, which can be turned."""
    if data.x.ndim != 3 or data.x.shape[2] % 3:
        return False
    motion = np.median(data.x.std(1, np.float64), 0).reshape(-1, 3)
    return bool(np.all(motion.max(1) < _ALIKE * motion.min(1)))
