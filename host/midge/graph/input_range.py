"""The raw values that a model accepts. The trainer, the quantiser and the device all read through it."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from midge.data.missing import Missing, is_missing
from midge.graph.compression import compress, fit_compression

_MISSING_GAP = 0.5  # of the real values' range: how far outside them "no reading" lands
_FITTED = 20_000  # values a channel, at most, that choose its compression
_PROBES = 200  # rows that made-up inputs start from, besides the most extreme


@dataclass(frozen=True)
class InputRange:
    """Inputs are clipped to low..high, and then compressed. The arrays have one entry a channel."""

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray | None = None
    knee: np.ndarray | None = None  # 0 for a channel that stays linear

    @classmethod
    def holding(cls, x: np.ndarray, channels: int, missing: Missing = None) -> "InputRange":
        """The range of all of `x`, but that a code for "no reading" is clipped to just outside the rest."""
        values = x.reshape(-1, channels)
        low, high = values.min(0).astype(np.float64), values.max(0).astype(np.float64)
        codes = is_missing(values, missing)
        for channel in np.flatnonzero(codes.any(0)):
            real = values[~codes[:, channel], channel].astype(np.float64)
            least, most = (real.min(), real.max()) if real.size else (0, 0)
            gap = _MISSING_GAP * (most - least) or max(abs(most), 1)
            low[channel] = np.clip(low[channel], least - gap, least)
            high[channel] = np.clip(high[channel], most, most + gap)
        return cls(low, high).including(low, high, x.dtype)

    @property
    def compressed(self) -> np.ndarray:
        """Which channels are read on a logarithmic scale."""
        return np.zeros(len(self.low), bool) if self.knee is None else self.knee > 0

    def including(self, low: np.ndarray, high: np.ndarray, dtype: np.dtype) -> "InputRange":
        """The range with room for low..high too. Its ends are values of the inputs' type."""
        low, high = np.minimum(self.low, low), np.maximum(self.high, high)
        if dtype.kind == "f":
            largest = np.finfo(np.float32).max
            ends = np.stack([low, high]).clip(-largest, largest).astype(np.float32)
        else:
            ends = np.stack([np.floor(low), np.ceil(high)]).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        return replace(self, low=ends[0].astype(np.float64), high=ends[1].astype(np.float64))

    def widened(self, share: np.ndarray | float, dtype: np.dtype) -> "InputRange":
        """The range with that share of itself added at each end."""
        margin = (self.high - self.low) * share
        return self.including(self.low - margin, self.high + margin, dtype)

    def shared(self, shape: tuple[int, int, int], scaled_alike: bool, dtype: np.dtype) -> "InputRange":
        """One range for all channels if they are pixels or the like, since any may take another's values.

        `scaled_alike` says that the network scales all channels by the same numbers.
        """
        if self.compressed.any():
            return self
        low, high, spans = self.low.min(), self.high.max(), self.high - self.low
        colour_image = shape[0] > 1 and spans.min() >= 64
        if dtype == np.uint8 and high - low >= 224 and (scaled_alike or colour_image):
            return self.including(np.array(0), np.array(255), dtype)  # A device then reads them in place.
        # A few columns are separate measurements, even if they happen to be of a size.
        if scaled_alike and prod(shape) >= 16 and np.median(spans) >= (high - low) / 4:
            return self.including(low, high, dtype)
        return self

    def compressing(self, x: np.ndarray, gain: float = 4) -> "InputRange | None":
        """The range with its long tails compressed, or None if it has none.

        A tail is long if compressing it would read the usual values of `x` at least `gain` times as finely.
        """
        if x.itemsize == 1:  # A device holds every value of a byte exactly.
            return None
        values = x.reshape(-1, len(self.low))
        sample = np.vstack([self.clip(values[:: 1 + len(values) // _FITTED]), self.low, self.high])
        centre, knee = np.array([fit_compression(column, gain) for column in sample.T]).T
        return replace(self, centre=centre, knee=knee) if knee.any() else None

    def milder(self) -> "InputRange":
        """Halfway to linear, for data whose usual values are only noise and whose tail says everything."""
        assert self.knee is not None
        with np.errstate(divide="ignore"):
            return replace(self, knee=2 ** np.floor(np.log2(self.knee * (self.high - self.low)) / 2))

    def clip(self, x: np.ndarray) -> np.ndarray:
        """The inputs within the range, in their own shape and type."""
        values = x.reshape(-1, len(self.low))
        return values.clip(self.low.astype(x.dtype), self.high.astype(x.dtype)).reshape(x.shape)

    def compress(self, x: np.ndarray) -> np.ndarray:
        if self.centre is None or self.knee is None:
            return x
        values, long = x.reshape(-1, len(self.low)).astype(np.result_type(x, np.float32)), self.compressed
        values[:, long] = compress(values[:, long], self.centre[long], self.knee[long])
        return values.reshape(x.shape)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Raw inputs as the first layer gets them."""
        return self.compress(self.clip(x))

    def rounded(self, x: np.ndarray, steps: int) -> np.ndarray:
        """Inputs that have been through the range, to the nearest of so many steps across it."""
        low, high = self.compress(np.stack([self.low, self.high]))
        step = np.where(high > low, high - low, 1) / steps
        return (
            (low + np.rint((x.reshape(-1, len(low)) - low) / step) * step).astype(np.float32).reshape(x.shape)
        )

    def probes(self, x: np.ndarray) -> np.ndarray:
        """Made-up inputs like those of `x` that go as far as the range does, for the layers to have room."""
        random, channels = np.random.default_rng(0), len(self.low)
        rows = self.clip(x).reshape(len(x), -1, channels)
        least, most = rows.min(1), rows.max(1)
        extremes = np.union1d(least.argmin(0), most.argmax(0))
        rows = rows[np.union1d(extremes, random.permutation(len(x))[:_PROBES])].astype(np.float64)
        least, most = least.min(0).astype(np.float64), most.max(0).astype(np.float64)
        span = most - least
        place = np.where(span > 0, (rows - least) / np.where(span, span, 1), random.random(rows.shape))
        below, above = self.low - least, self.high - most
        # All channels may spread out together, some of the way or all, or any one may move to an end.
        stretch = below + place * (above - below)
        alone = random.integers(channels, size=(len(rows), 1, 1)) == np.arange(channels)
        moves = [stretch, stretch * random.random((len(rows), 1, 1))]
        moves += [alone * (below < 0) * (self.low - rows.min(1, keepdims=True))]
        moves += [alone * (above > 0) * (self.high - rows.max(1, keepdims=True))]
        moved = self.clip(np.concatenate([rows + move for move in moves]))
        return (moved if x.dtype.kind == "f" else np.rint(moved)).astype(x.dtype).reshape(-1, *x.shape[1:])


def saturated(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return values.clip(limits.min, limits.max).astype(dtype)
