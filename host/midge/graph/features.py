"""The layers that turn a series of samples, (1, time, channels), into features, and the usual ones ready made."""

import numpy as np

from midge.errors import require
from midge.graph.window import Window
from midge.ops.depthwise import Depthwise
from midge.ops.series import LONGEST_SUM, STATISTICS, Centre, Statistics
from midge.ops.spectrum import LONGEST_SPECTRUM, LogSpectrum, check_size

__all__ = ["LONGEST_SPECTRUM", "LONGEST_SUM", "STATISTICS", "Centre", "LogSpectrum", "Statistics"]
__all__ += ["fir", "high_pass", "log_mel", "log_spectrum", "low_pass"]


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
    check_size(size)
    high = rate / 2 if high is None else high
    require(bands > 0, f"there is at least one mel band, not {bands}")
    require(0 <= low < high <= rate / 2, f"mel bands lie between 0 and {rate / 2:g} Hz")
    edges = 700 * np.expm1(np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2))
    hertz = np.fft.rfftfreq(size, 1 / rate)
    weights = np.stack([np.interp(hertz, edges[band : band + 3], (0, 1, 0)) for band in range(bands)], 1)
    require(weights.max(0).min() > 1e-6, f"frames of {size} samples are too short for {bands} mel bands")
    return _spectrum(size, stride, weights, floor)


def log_spectrum(size: int, stride: int, bands: int | None = None, floor: float = 4.0) -> LogSpectrum:
    """Bands of equal width over every bin but the first. By default each bin is a band."""
    check_size(size)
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
