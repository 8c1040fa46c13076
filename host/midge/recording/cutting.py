"""Where takes begin and end in an unbroken run of samples. Time is counted in samples."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from midge.recording.clock import Loss
from midge.training.motion import swings

# Each row is a sample's channels, and then the Loss just before it. So a take carries its own losses.
LOSSES = len(Loss._fields)
OVER_NOISE = 5  # an automatic trigger, in swings of the sensor at rest


def channels(rows: np.ndarray) -> np.ndarray:
    return rows[:, :-LOSSES]


def loss(rows: np.ndarray) -> Loss:
    return Loss(*map(int, rows[:, -LOSSES:].sum(axis=0)))


class Timed:
    """Takes of one length, each after a countdown."""

    def __init__(self, length: int, countdown: int, rate: float) -> None:
        self._length, self._countdown, self._rate = length, countdown, rate
        self._wait = countdown
        self._pieces: list[np.ndarray] = []
        self._count = 0

    @property
    def prompt(self) -> str:
        return f"in {ceil(self._wait / self._rate)}" if self._wait else "recording"

    def cut(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        while len(rows):
            if self._wait:
                used = min(self._wait, len(rows))
                self._wait -= used
            else:
                used = min(self._length - self._count, len(rows))
                self._pieces.append(rows[:used])
                self._count += used
            rows = rows[used:]
            if self._count == self._length:
                whole, self._pieces = np.concatenate(self._pieces), []
                self._count, self._wait = 0, self._countdown
                yield whole

    def unfinished(self) -> np.ndarray | None:
        return np.concatenate(self._pieces) if self._pieces else None


class OnMotion:
    """Takes centred on each burst of motion, by the rule of a stream's trigger on the device."""

    def __init__(self, length: int, countdown: int, rate: float, trigger: float | None) -> None:
        self.trigger = trigger  # None until the sensor's noise has been measured
        self.overlong = False  # whether the last motion outlasted its take
        self._length, self._wait, self._rate = length, countdown, rate
        self._span, self._rest = max(length // 8, 2), max(length // 4, 1)
        self._step = (self._span + 1) // 2
        self._rows = np.empty((0, 0))
        self._dropped = self._watched = 0  # places count from the first sample after the countdown
        self._motion: tuple[int, int] | None = None
        self._quiet = 0

    @property
    def prompt(self) -> str:
        if self._wait:
            return f"in {ceil(self._wait / self._rate)}"
        if self._motion:
            return "recording"
        return "waiting for motion" if self._quiet >= self._rest else "hold still"

    def cut(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        skipped = min(self._wait, len(rows))
        self._wait -= skipped
        self._rows = np.concatenate([self._rows, rows[skipped:]]) if len(self._rows) else rows[skipped:]
        if self.trigger is None:
            if len(self._rows) < max(self._rate, 2 * self._span):
                return
            self.trigger = self._above_noise()
        while True:
            if self._motion and (
                self._quiet >= self._rest or self._watched - self._motion[0] >= self._length
            ):
                take = self._centred(self._motion)
                if len(take) < self._length:
                    break
                self.overlong, self._motion = self._quiet == 0, None
                yield take
            elif self._watched + self._span <= self._dropped + len(self._rows):
                self._watch(self.trigger)
            else:
                break
        spare = max((self._motion[0] if self._motion else self._watched) - self._length - self._dropped, 0)
        self._rows, self._dropped = self._rows[spare:], self._dropped + spare

    def unfinished(self) -> np.ndarray | None:
        return self._centred(self._motion) if self._motion else None

    def _above_noise(self) -> float:
        samples = channels(self._rows)
        noise = float(np.median(swings(samples, self._span)))
        # A steady reading still flickers by one count.
        flicker = 1.0 if np.all(samples == samples.round()) else 1e-3 * float(np.abs(samples).max())
        return float(f"{OVER_NOISE * (noise or flicker):.2g}")

    def _watch(self, trigger: float) -> None:
        at = self._watched - self._dropped
        if np.ptp(channels(self._rows[at : at + self._span]), axis=0).max() < trigger:
            # Nothing has moved yet, so the first rest need not be a whole one.
            self._quiet = self._quiet + self._step if self._watched else self._rest
        else:
            if self._motion or self._quiet >= self._rest:
                self._motion = (
                    self._motion[0] if self._motion else self._watched,
                    self._watched + self._span,
                )
            self._quiet = 0
        self._watched += self._step

    def _centred(self, motion: tuple[int, int]) -> np.ndarray:
        start = max(sum(motion) // 2 - self._length // 2 - self._dropped, 0)
        return self._rows[start : start + self._length]
