from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class Take:
    """One unbroken stretch of a sensor's samples."""

    samples: np.ndarray  # (time, channels): int16 from WAV, float32 from text, and as stored from .npy
    label: str
    source: Path
    delimited: bool = False  # blank lines or marker rows set it apart from others in its file
    number: int = 1  # its place among the takes of its file


@dataclass(frozen=True, eq=False)
class Recordings:
    """Takes with the same channels, type and rate."""

    takes: tuple[Take, ...]
    columns: tuple[str, ...]  # one a channel
    rate: float | None = None  # samples a second
    notes: tuple[str, ...] = ()
    audio: bool = False  # read from WAV files


class Unreadable(Exception):
    """A recording that is skipped. The message completes a sentence that starts with its name."""
