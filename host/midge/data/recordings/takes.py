"""What readers of recordings are asked for, and what they give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

# What a WAV file at full scale reads as: None for 16-bit samples, and "auto" to let the files decide.
FullScale = float | Literal["auto"] | None


@dataclass(frozen=True, eq=False)
class Take:
    """One unbroken stretch of a sensor's samples."""

    samples: np.ndarray  # (time, channels)
    label: str  # empty if an export lists it with none
    source: Path
    delimited: bool = False  # blank lines or marker rows set it apart from others in its file
    number: int = 1  # its place among the takes of its file
    subject: str = ""  # the person or machine that it is of, if that is known


@dataclass(frozen=True, eq=False)
class Recordings:
    """Takes with the same channels, type and rate."""

    takes: tuple[Take, ...]
    columns: tuple[str, ...]  # one a channel
    rate: float | None = None  # samples a second
    notes: tuple[str, ...] = ()
    audio: bool = False  # read from WAV files
    full_scale: float | None = None  # what a WAV file at full scale was read as, unless as 16-bit samples
    exported: bool = False  # by Edge Impulse


@dataclass(frozen=True)
class Reading:
    """How recordings are to be read: as the user's options say, or as those of a model were."""

    columns: Sequence[str] = ()
    window: int | None = None
    rate: float | None = None
    group: str | None = None  # a model's is a column that a table may have, and means nothing to a folder
    encoding: str | None = None
    for_model: bool = False  # then a test set is taken, and the model settles what is in doubt
    labels: Sequence[str] = ()  # the model's
    full_scale: FullScale = "auto"


class Clock(NamedTuple):
    """A column of times."""

    name: str
    step: float  # from one sample to the next
    unit: float | None  # in seconds, if the column states it


@dataclass
class Dump:
    """What one file holds."""

    takes: list[np.ndarray]
    names: list[str]
    rate: float | None = None
    delimited: bool = False
    damaged: list[int] = field(default_factory=list)  # the lines that were skipped
    dropped: list[str] = field(default_factory=list)  # the columns that are not channels
    clock: Clock | None = None
    audio: bool = False
    full_scale: float | None = None  # of a WAV file, in its own units
    labels: list[str] = field(default_factory=list)  # one a take, where they differ


class Unreadable(Exception):
    """A recording that is skipped. The message completes a sentence that starts with its name."""
