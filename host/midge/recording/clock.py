"""The real sampling rate, and the samples that were lost, from the counts and times in each packet."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from midge.recording.packets import TICKS, Samples
from midge.recording.sampler import Sampler

DRIFT = 0.02  # how much slower than its stated rate a sensor's own clock may run
HISTORY = 2000  # packets
JUDGED_SECONDS = 3


class Loss(NamedTuple):
    """Samples lost in one place."""

    on_link: int = 0  # their packet was damaged, or never came
    on_board: int = 0  # they were not read in time
    not_finite: int = 0


@dataclass(frozen=True)
class _Stamp:
    seconds: float
    delivered: int  # samples that the board has read
    lag: float  # seconds behind the stated rate, losses aside
    sending: float


class Clock:
    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self._stamps: deque[_Stamp] = deque(maxlen=HISTORY)
        self._calls = self._ticks = self._overflowed = 0
        self._caught_up = 0.0  # the lag when the sensor's buffer is empty
        self._judged = 0.0
        self._earlier_rate = sampler.rate
        self._unbroken = 0  # packets since the buffer had time to empty after an overflow

    def hear(self, packet: Samples, calls: int) -> Loss:
        """What was lost since the last packet. This one holds `calls` calls."""
        sampler, last = self._sampler, self._stamps[-1] if self._stamps else None
        on_link = (packet.calls - calls - self._calls) * sampler.block
        seconds = last.seconds + (packet.ticks - self._ticks) % TICKS / 1e6 if last else 0.0
        self._calls, self._ticks = packet.calls, packet.ticks
        delivered = packet.calls * sampler.block
        lag = seconds - (delivered + self._overflowed) / sampler.rate
        on_board = packet.late
        if sampler.live and sampler.block > 1:
            # A full buffer drops samples and says nothing, so reckon how many must be waiting in it.
            self._caught_up = min(lag, self._caught_up + DRIFT * (seconds - last.seconds)) if last else lag
            waiting = sampler.block + round((lag - self._caught_up) * sampler.rate)
            on_board = max(waiting - sampler.buffer, 0)
            self._overflowed += on_board
            lag -= on_board / sampler.rate
            if on_board:  # That count is a guess, so no rate is measured across it.
                self._earlier_rate, self._unbroken = self.rate, -2 * sampler.buffer // sampler.block
        self._unbroken += 1
        self._stamps.append(_Stamp(seconds, delivered, lag, packet.sending / 1e6))
        return Loss(on_link, on_board)

    @property
    def rate(self) -> float:
        """Samples a second. Delays only ever add to the lag, so its least in each half gives the drift."""
        half = min(self._unbroken, len(self._stamps)) // 2
        if not self._sampler.live or half < 3:
            return self._earlier_rate
        stamps = list(self._stamps)[-2 * half :]
        drift = min(stamp.lag for stamp in stamps[half:]) - min(stamp.lag for stamp in stamps[:half])
        due = np.array([stamp.seconds - stamp.lag for stamp in stamps])
        expected = float(np.mean(due[half:] - due[:half]))
        return self._sampler.rate * expected / max(expected + drift, 1e-6)

    @property
    def throughput(self) -> float:
        """Samples that the board has lately read in a second."""
        first, last = self._recent()[0], self._stamps[-1]
        elapsed = last.seconds - first.seconds
        return (last.delivered - first.delivered) / elapsed if elapsed else self._sampler.rate

    @property
    def is_held_up_by_link(self) -> bool:
        recent = self._recent()
        return 2 * sum(stamp.sending for stamp in recent[1:]) > recent[-1].seconds - recent[0].seconds

    def cannot_keep_up(self) -> bool:
        """Whether the last few seconds were slow throughout, which one stall would not make them."""
        if not self._sampler.live or self._stamps[-1].seconds < self._judged + JUDGED_SECONDS:
            return False
        self._judged = self._stamps[-1].seconds
        seconds, delivered = np.diff([(stamp.seconds, stamp.delivered) for stamp in self._recent()], axis=0).T
        slowness = seconds * self._sampler.rate / delivered
        return len(slowness) >= 3 and bool(np.percentile(slowness, 25) > 1.05)

    def _recent(self) -> list[_Stamp]:
        since = self._stamps[-1].seconds - JUDGED_SECONDS
        count = sum(stamp.seconds >= since for stamp in self._stamps)
        return list(self._stamps)[-max(count, 4) :]
