"""Answers to a window that slides over a sensor's samples. Once a stream is made, it allocates nothing.

The pusher, which may be a hard interrupt, and the reader share only the ring and its counters.
"""

from array import array

from umidge.binding import Inlet, zeros
from umidge.kernels.ring import CAPACITY, HEAD, KEPT, LOST, TAIL, WATCHED
from umidge.model import _refuse
from umidge.pusher import Pusher

TYPE_CHECKING = False
if TYPE_CHECKING:  # a board has no `typing`
    from typing import Any


class Stream:
    """`made` is what the exporter knows of the model; see `midge.exporter.source`."""

    def __init__(
        self,
        made: "Any",
        hop: int | None = None,
        block: int = 1,
        format: str | None = None,
        smooth: int = 1,
        threshold: float | None = None,
        backlog: int | None = None,
    ) -> None:
        window, stride = made.window, made.stride
        if hop is None:
            hop = max((window + 2 * stride) // (4 * stride), 1) * stride
        if backlog is None:
            backlog = max(hop, 2 * block, 16)
        if not (0 < hop <= window and 0 < block <= backlog and smooth > 0):
            raise ValueError("hop is 1 to %d, block is 1 to backlog, and smooth is at least 1" % window)
        if made.labels and threshold is not None and not 0 <= threshold <= 1:
            raise ValueError("threshold is a probability, from 0 to 1")
        self.hop, self.scales = hop, made.scales
        self.label: str | None = None
        self.index: int | None = None
        self._window, self._channels, self._smooth = window, made.channels, smooth
        self._reused = 0 if hop % stride else max(made.frames - hop // stride, 0)

        threshold = made.threshold if threshold is None else threshold
        self._labels = made.labels or (() if threshold is None else ("anomaly",))
        if threshold is None:
            self._least = -0x3FFFFFFF
        elif made.labels:
            self._least = _in_units(threshold, made.scales[0])
        else:  # an anomaly lies strictly above its threshold
            self._least = 1 - _in_units(-threshold, made.scales[0])

        # One sample is always left free, or a full ring would look empty. Bytecode sees floats as halves.
        capacity, floats = (window + backlog + 1) * made.channels, made.typecode == "f"
        self._ring = Inlet("H" if floats else made.typecode, capacity << floats)
        self._state = array("i", (0, capacity, 0, self._reused > 0, 0, 0, 0))
        self._status = bytearray(1)
        self._latest = zeros("i", len(made.scales))
        self.scores = self._latest if smooth == 1 else zeros("i", len(made.scales))
        self._shares = zeros("i", smooth * len(made.scales) if smooth > 1 else 0)
        self._oldest = -1
        self._lost = 0

        history = zeros("H", made.frames * made.features if self._reused else 0)
        arrays = (b"\0", self._latest, self._status, self._state, history) + made.arrays
        self._run = self._bound(made, made.answer, (array("f"),), arrays)
        pusher = Pusher(made, self._ring.values, self._state, block, format)
        self.push, self.input = pusher.push, pusher.inlet.values

    def _bound(self, made: "Any", program: object, outlets: tuple, arrays: tuple) -> "Any":
        return made.bind(program, (self._ring,), outlets, arrays, self._ring.fill, _refuse, None)

    def update(self) -> bool:
        """Work out the next answer, if its samples have come."""
        if self._waiting() < self._window:
            return False
        try:
            self._answer()
        finally:
            self._drop(self.hop)
        return True

    def reset(self) -> None:
        """Forget the samples so far, as after a pause."""
        state = self._state
        self._lost = state[LOST]
        state[TAIL] = state[HEAD]
        state[KEPT] = 0
        self._oldest = -1
        self.label = self.index = None

    @property
    def lost(self) -> int:
        """Samples that were dropped because the ring was full."""
        return self._state[LOST]

    @property
    def clipped(self) -> bool:
        return self._status[0] & 1 == 1

    @property
    def confidence(self) -> float:
        """The largest score in real units: the best label's probability, or how anomalous the window is."""
        return max(self.scores) * self.scales[0]

    score = confidence

    def _waiting(self) -> int:
        state = self._state
        head = state[HEAD]  # first: if nothing was lost by the next line, no gap lies before it
        if state[LOST] != self._lost:
            self.reset()
            return 0
        return (head - state[TAIL]) % state[CAPACITY] // self._channels

    def _drop(self, samples: int) -> None:
        state = self._state
        state[TAIL] = (state[TAIL] + samples * self._channels) % state[CAPACITY]

    def _answer(self) -> None:
        try:
            best = self._run()
        except BaseException:
            self._state[KEPT] = 0
            raise
        self._state[KEPT] = self._reused
        if self._smooth > 1:
            best = self._smoothed()
        if best < len(self._labels) and self.scores[best] >= self._least:
            self.index = best  # one at a time: a tuple would allocate
            self.label = self._labels[best]
        else:
            self.index = self.label = None

    def _smoothed(self) -> int:
        """Keep `scores` the mean of the last few answers. The first stands in for those before it."""
        if self._oldest < 0:
            for slot in range(self._smooth):
                self._replace(slot)
        else:
            self._replace(self._oldest)
        self._oldest = (self._oldest + 1) % self._smooth
        best = 0
        for index in range(len(self.scores)):
            if self.scores[index] > self.scores[best]:
                best = index
        return best

    def _replace(self, slot: int) -> None:
        for index in range(len(self.scores)):
            at = index * self._smooth + slot
            self.scores[index] -= self._shares[at]
            self._shares[at] = self._latest[index] // self._smooth
            self.scores[index] += self._shares[at]


class Gestures(Stream):
    """One answer for each burst of motion, to the window that is centred on it. Places count from TAIL."""

    def __init__(
        self, made: "Any", trigger: float, hop: None = None, smooth: int = 1, **options: "Any"
    ) -> None:
        if hop is not None or smooth != 1 or not trigger > 0:
            raise ValueError("trigger is above 0, and leaves no use for hop or smooth")
        Stream.__init__(self, made, **options)
        self._reused = 0
        self._swing = self._bound(made, made.swing, (), (self._state,))
        self._span, self._unit = made.span, made.unit
        self._trigger = _in_units(trigger, made.unit)
        self._rest = self._quiet = max(made.window // 4, 1)
        self._moved = self._watched = self._start = self._end = 0
        self._pending = False

    def update(self) -> bool:
        while not self._pending or self._quiet < self._rest and self._watched + self._span <= self._window:
            if self._waiting() < self._watched + self._span:
                return False
            self._watch()
        if self._waiting() < self._window:
            return False
        self._pending = False
        try:
            self._answer()
        finally:
            self._centre()
        return True

    def reset(self) -> None:
        """What follows may be the end of a gesture, so the next one has to come after a rest."""
        Stream.reset(self)
        self._watched = self._quiet = 0
        self._pending = False

    @property
    def motion(self) -> float:
        """What was last compared with the trigger."""
        return self._moved * self._unit

    def _watch(self) -> None:
        self._state[WATCHED] = self._watched * self._channels
        self._moved = self._swing()
        step = (self._span + 1) // 2
        if self._moved >= self._trigger:
            if self._quiet == self._rest:
                self._start = self._watched
                self._pending = True
            self._end = self._watched + self._span
            self._quiet = 0
        else:
            self._quiet = min(self._quiet + step, self._rest)
        self._watched += step
        self._centre()

    def _centre(self) -> None:
        """Drop what lies over half a window before the middle of the gesture, or of any that is yet to come."""
        middle = (self._start + self._end) // 2 if self._pending else self._watched
        spare = max(middle - self._window // 2, 0)
        self._drop(spare)
        self._watched -= spare
        if self._pending:
            self._start -= spare
            self._end -= spare


def open_stream(made: "Any", trigger: float | None = None, **options: "Any") -> Stream:
    if trigger is None or trigger is False:
        return Stream(made, **options)
    if trigger is True and made.trigger is None:
        raise ValueError("training found no rest to set a trigger by: give a number")
    return Gestures(made, made.trigger if trigger is True else trigger, **options)


def _in_units(value: float, unit: float) -> int:
    """The least small int that stands for `value` or more."""
    return -int(-min(max(value / unit, -1e9), 1e9) // 1)
