"""Judging each take, and keeping it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from midge.errors import Log, counted
from midge.recording import cutting, store
from midge.recording.clock import Loss

MOST_LOST = 0.02  # of a take that is fit to train on
_CAUSES = ("damaged on the cable", "not read in time", "not a finite number")


@dataclass(frozen=True)
class SavedTake:
    path: Path
    samples: int
    rate: float  # as measured
    lost: int
    usable: bool  # if not, its name ends so that `train` passes over it


def is_damaged(rows: np.ndarray) -> bool:
    return sum(cutting.loss(rows)) > MOST_LOST * len(rows)


def describe(loss: Loss) -> str:
    causes = (f"{number:,} {cause}" for number, cause in zip(loss, _CAUSES, strict=True) if number)
    return f"lost {counted(sum(loss), 'sample')} ({', '.join(causes)})"


class Keeper:
    def __init__(self, shelf: store.Shelf, format: str | None, log: Log) -> None:
        self.shelf, self.format, self._log = shelf, format, log
        self.saved: list[SavedTake] = []

    @property
    def usable(self) -> int:
        return sum(take.usable for take in self.saved)

    def keep(self, rows: np.ndarray, rate: float, columns: tuple[str, ...], flaw: str | None = None) -> None:
        """A take with a `flaw` gets it as a second suffix."""
        samples, loss, rate = cutting.channels(rows), cutting.loss(rows), float(f"{rate:.4g}")
        if self.format == "wav":
            content, suffix = store.as_wav(samples, rate), ".wav"
        else:
            content, suffix = store.as_csv(samples, rate, columns, sum(loss)), ".csv"
        path = self.shelf.add(content, f"{suffix}.{flaw}" if flaw else suffix)
        self.saved.append(SavedTake(path, len(samples), rate, sum(loss), not flaw))

        facts = [f"{counted(len(samples), 'sample')} at {rate:g} Hz"]
        if any(loss):
            facts.append(describe(loss))
        if len(samples) > 1 and not np.ptp(samples, axis=0).any():
            facts.append("every sample is the same, so check the wiring")
        elif np.isin(samples, (-32768, 32767)).sum() > 2 and store.fits_wav(samples):
            facts.append("some are at the sensor's limit")
        self._log(f"{'set aside' if flaw else 'saved'} {path}: {'; '.join(facts)}")
