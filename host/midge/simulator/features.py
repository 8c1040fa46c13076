import numpy as np

from midge.graph.features import by_frame
from midge.integer import features
from midge.integer.features import EIGHTHS, LOGARITHM, OCTAVE, SAMPLE_BITS, TURN_BITS
from midge.simulator.ops import interpolate, rescale, step


@step.register
def _centre(op: features.Centre, x: np.ndarray) -> np.ndarray:
    return rescale(_from_mean(x, 2), op.rescale)


@step.register
def _statistics(op: features.Statistics, x: np.ndarray) -> np.ndarray:
    frames = op.frames(x)
    distances, dropped = _drop_bits(abs(_from_mean(frames, 3)), op.square_bits)
    found = {
        "mean": frames.sum(3),
        "std": np.sqrt((distances**2).sum(3)).astype(np.int64) << dropped,
        "min": frames.min(3) << EIGHTHS,
        "max": frames.max(3) << EIGHTHS,
        "change": abs(np.diff(frames)).sum(3),
    }
    return rescale(by_frame(np.stack([found[kind] for kind in op.kinds], 3)), op.rescale)


@step.register
def _spectrum(op: features.LogSpectrum, x: np.ndarray) -> np.ndarray:
    frames = op.frames(x)
    tapered, dropped = _drop_bits(_from_mean(frames, 3).reshape(-1, op.size) * op.taper, SAMPLE_BITS)
    bins = abs(_real_fft(tapered.T.astype(np.int32), op.turns.astype(np.int32))).transpose(2, 1, 0)
    levels, bits = [], op.square_bits
    for band, (first, count) in enumerate(zip(*op.spans, strict=True)):
        weighted = bins[:, first : first + count] * op.weights[first : first + count, band, None]
        parts, more = _drop_bits(weighted.reshape(len(bins), -1).astype(np.int64), bits)
        mantissa, length = np.frexp((parts**2).sum(1) | 1)
        fraction = interpolate((mantissa * 65536).astype(np.int64) - 32768, LOGARITHM)
        levels.append(OCTAVE * (length + 2 * (dropped + more)) + fraction)
    return rescale(by_frame(np.stack(levels, 1).reshape(*frames.shape[:3], -1)), op.rescale)


def _from_mean(x: np.ndarray, axis: int) -> np.ndarray:
    count = x.shape[axis]
    return (x << EIGHTHS) - ((x.sum(axis, keepdims=True) << EIGHTHS) + count // 2) // count


def _drop_bits(x: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Along the last axis. Also returns how many were dropped."""
    dropped = np.maximum(np.frexp(abs(x).max(-1))[1] - bits, 0).astype(np.int64)
    return x >> dropped[..., None], dropped


def _real_fft(x: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """From (sample, frame) to (real or imaginary, bin, frame), with signs that no longer matter."""
    pairs = len(x) // 2
    # z is (real or imaginary, bin, interleaved subsequence, frame). Each stage merges two subsequences.
    z = np.stack([x[::2], x[1::2]])[:, None]
    while z.shape[2] > 1:
        even, odd = np.split(z, 2, axis=2)
        bins = z.shape[1]
        by = turns[:: pairs // bins, :, None, None]
        if bins <= 2:
            odd = _turned(odd, by >> TURN_BITS)
        else:
            even, odd = even >> 1, _turned(odd, by) >> (TURN_BITS + 1)
        z = np.concatenate([even + odd, even - odd], 1)
    k = np.arange(pairs // 2 + 1)
    (a_real, a_imaginary), (b_real, b_imaginary) = z[:, k, 0], z[:, -k, 0]
    even = np.stack([a_real + b_real, a_imaginary - b_imaginary]) >> 1
    odd = _turned(np.stack([a_imaginary + b_imaginary, b_real - a_real]) >> 1, turns[k, :, None]) >> TURN_BITS
    return np.concatenate([(even + odd)[:, :-1], (even - odd)[:, ::-1]], 1)


def _turned(z: np.ndarray, by: np.ndarray) -> np.ndarray:
    cosine, sine = by[:, 0], by[:, 1]
    return np.stack([z[0] * cosine + z[1] * sine, z[1] * cosine - z[0] * sine])
