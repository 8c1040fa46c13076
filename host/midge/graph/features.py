"""Float operators that turn a series of samples, (1, time, channels), into features."""

from dataclasses import dataclass

import numpy as np

from midge.errors import require
from midge.graph.ops import Depthwise
from midge.graph.structure import Op, Shape
from midge.graph.window import Window

STATISTICS = ("mean", "std", "min", "max", "change")
LONGEST_SPECTRUM, LONGEST_SUM = 1024, 4096  # samples: any more could overflow the device's sums


class Framed(Op):
    """An operator that reads each channel in frames of `size` samples, one every `stride`."""

    size: int
    stride: int

    @property
    def window(self) -> Window:
        return Window((1, self.size), (1, self.stride))

    def framed_shape(self, shape: Shape, features: int) -> Shape:
        require(shape[0] == 1, f"features are taken from a series, not from an image of {shape}")
        require(self.size <= shape[1], f"a frame of {self.size} samples is longer than its {shape[1]} inputs")
        return self.window.output(shape, shape[2] * features)

    def frames(self, x: np.ndarray) -> np.ndarray:
        """A view of a batch as (batch, frame, channel, sample)."""
        return self.window.patches(x)[:, 0, :, 0].swapaxes(2, 3)


def by_frame(features: np.ndarray) -> np.ndarray:
    """(batch, frame, channel, feature) as a series in which each channel's features lie together."""
    return features.reshape(len(features), 1, features.shape[1], -1)


@dataclass(frozen=True)
class Banded(Framed):
    """What the float and the integer spectrum share."""

    size: int
    stride: int
    taper: np.ndarray  # the window function
    weights: np.ndarray  # (size // 2 + 1 bins, bands)

    def shape(self, *inputs: Shape) -> Shape:
        _check_size(self.size)
        suits = self.weights.ndim == 2 and len(self.weights) == self.size // 2 + 1
        require(suits and self.taper.shape == (self.size,), "the taper or the bands do not suit the frame")
        require((self.weights >= 0).all() and self.weights.any(0).all(), "a band is empty or negative")
        return self.framed_shape(inputs[0], self.weights.shape[1])

    def macs(self, output: Shape) -> int:
        butterflies = self.size // 4 * (self.size.bit_length() - 3)
        each = self.size + 4 * butterflies + 4 * int(np.count_nonzero(self.weights))
        return output[1] * output[2] // self.weights.shape[1] * each


@dataclass(frozen=True)
class LogSpectrum(Banded, stored_as="graph.LogSpectrum"):
    """ln(max(power, floor)) in each band of each frame. A frame loses its mean before it is tapered."""

    floor: float

    def shape(self, *inputs: Shape) -> Shape:
        require(self.floor > 0, f"a spectrum's floor is above 0, not {self.floor}")
        require(self.taper.min() >= 0 < self.taper.max(), "a taper is positive")
        return super().shape(*inputs)

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        frames, kind = self.frames(inputs[0]), np.result_type(inputs[0], np.float32)
        centred = frames - frames.mean(3, np.float64, keepdims=True).astype(kind)
        bins = np.fft.rfft(centred * self.taper.astype(kind))
        power = (bins.real**2 + bins.imag**2).reshape(-1, len(self.weights)) @ self.weights.astype(kind)
        return by_frame(np.log(np.maximum(power, self.floor)).reshape(*frames.shape[:3], -1))


@dataclass(frozen=True)
class Statistics(Framed, stored_as="graph.Statistics"):
    """Some of STATISTICS for each frame. "change" is the mean distance from one sample to the next."""

    size: int
    stride: int
    kinds: tuple[str, ...] = STATISTICS

    def shape(self, *inputs: Shape) -> Shape:
        known = self.kinds and len(set(self.kinds) & set(STATISTICS)) == len(self.kinds)
        require(known, f"statistics are chosen from {', '.join(STATISTICS)}, each once")
        require(2 <= self.size <= LONGEST_SUM, f"statistics take 2 to {LONGEST_SUM} samples, not {self.size}")
        return self.framed_shape(inputs[0], len(self.kinds))

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        frames = self.frames(inputs[0].astype(np.float64))
        found = [
            abs(np.diff(frames)).mean(3) if kind == "change" else getattr(frames, kind)(3)
            for kind in self.kinds
        ]
        return by_frame(np.stack(found, 3)).astype(np.result_type(inputs[0], np.float32))


@dataclass(frozen=True)
class Centre(Op, stored_as="graph.Centre"):
    """Each channel less its mean over the whole series: for an accelerometer, less gravity."""

    def shape(self, *inputs: Shape) -> Shape:
        height, length, _ = inputs[0]
        require(height == 1 and length <= LONGEST_SUM, f"only a series of up to {LONGEST_SUM} can be centred")
        return inputs[0]

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        x = inputs[0]
        return (x - x.mean(2, np.float64, keepdims=True)).astype(np.result_type(x, np.float32))


def log_mel(
    rate: float,
    size: int = 256,
    stride: int = 128,
    bands: int = 20,
    low: float = 60.0,
    high: float | None = None,
    floor: float = 4.0,
) -> LogSpectrum:
    """Triangular bands, evenly spaced on HTK's mel scale from `low` to `high` Hz."""
    _check_size(size)
    high = rate / 2 if high is None else high
    require(bands > 0 <= low < high <= rate / 2, f"mel bands lie between 0 and {rate / 2:g} Hz")
    edges = 700 * np.expm1(np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2))
    hertz = np.fft.rfftfreq(size, 1 / rate)
    weights = np.stack([np.interp(hertz, edges[band : band + 3], (0, 1, 0)) for band in range(bands)], 1)
    require(weights.max(0).min() > 1e-6, f"frames of {size} samples are too short for {bands} mel bands")
    return _spectrum(size, stride, weights, floor)


def log_spectrum(size: int, stride: int, bands: int | None = None, floor: float = 4.0) -> LogSpectrum:
    """Bands of equal width over every bin but the first. By default each bin is a band."""
    _check_size(size)
    bins = size // 2
    bands = bins if bands is None else bands
    require(0 < bands <= bins, f"frames of {size} samples have 1 to {bins} bands, not {bands}")
    weights = np.zeros((bins + 1, bands))
    weights[np.arange(bins) + 1, np.arange(bins) * bands // bins] = 1
    return _spectrum(size, stride, weights, floor)


def _spectrum(size: int, stride: int, weights: np.ndarray, floor: float) -> LogSpectrum:
    """With a Hann taper, scaled so that white noise has its variance as its power in every band."""
    taper = np.hanning(size + 1)[:-1]
    return LogSpectrum(size, stride, taper / np.linalg.norm(taper), weights / weights.sum(0), float(floor))


def _check_size(size: int) -> None:
    suits = 8 <= size <= LONGEST_SPECTRUM and size & (size - 1) == 0
    require(suits, f"a spectrum's frame is a power of two from 8 to {LONGEST_SPECTRUM}, not {size}")


def fir(coefficients: np.ndarray, channels: int, stride: int = 1) -> Depthwise:
    """The same filter on every channel. Only results that all of its taps reach are kept."""
    weights = np.asarray(coefficients, np.float32)[None, ::-1, None].repeat(channels, 2)
    return Depthwise(weights, Window((1, weights.shape[1]), (1, stride)), np.zeros(channels, np.float32))


def low_pass(cutoff: float, rate: float, taps: int, channels: int, stride: int = 1) -> Depthwise:
    return fir(_windowed_sinc(cutoff, rate, taps), channels, stride)


def high_pass(cutoff: float, rate: float, taps: int, channels: int) -> Depthwise:
    """What a low-pass filter leaves out. It passes nothing of a constant, such as gravity."""
    return fir((np.arange(taps) == taps // 2) - _windowed_sinc(cutoff, rate, taps), channels)


def _windowed_sinc(cutoff: float, rate: float, taps: int) -> np.ndarray:
    require(0 < cutoff < rate / 2, f"a cutoff lies between 0 and {rate / 2:g} Hz, not at {cutoff:g}")
    require(taps >= 3 and taps % 2, f"a filter has an odd number of taps from 3, not {taps}")
    response = np.sinc(2 * cutoff / rate * (np.arange(taps) - taps // 2)) * np.hamming(taps)
    return response / response.sum()
