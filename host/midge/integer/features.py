"""Integer feature operators, and their proofs.

Each measures a sample from the mean of its frame in eighths of a step: 8 * stored - round(8 * mean).
To "drop bits" is to shift a set of numbers right until the largest has no more than a given length.
"""

from dataclasses import dataclass

import numpy as np

from midge.errors import require
from midge.graph import Shape, features
from midge.integer.ops import ONE, Curve, Rescale
from midge.integer.proof import largest, rescaled, whole

EIGHTHS = 3
TAPER_ONE, WEIGHT_ONE, TURN_BITS = 4096, 2048, 12
SAMPLE_BITS = 15  # of a tapered sample
OCTAVE = 1024  # levels in a doubling of power
LOGARITHM = Curve(np.rint(OCTAVE * np.log2(1 + np.arange(33) / 32)).astype(np.int16), 10)


@dataclass(frozen=True)
class LogSpectrum(features.Banded, stored_as="integer.LogSpectrum"):
    """The rescaled level of each band: OCTAVE * (1 + log2 of the sum of the squares of its weighted bins).

    A tapered frame drops bits to SAMPLE_BITS, so that quiet and loud sounds are equally precise. Its pairs of
    samples go through a complex FFT whose first two stages are exact and whose others halve, and are then
    parted into bins. `weights` multiply amplitudes. Each band drops bits again, to `square_bits`, before it is
    squared, and the level counts all that were dropped. `rescale` has one entry an output channel.
    """

    rescale: Rescale

    @property
    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        """Each band's first bin, and its number of bins."""
        used = self.weights > 0
        first = used.argmax(0)
        return first, len(used) - used[::-1].argmax(0) - first

    @property
    def square_bits(self) -> int:
        return square_bits(2 * int(self.spans[1].max()))

    @property
    def turns(self) -> np.ndarray:
        """The cosine and the sine of each of the first half of `size` equal steps around a circle."""
        angles = 2 * np.pi * np.arange(self.size // 2) / self.size
        return np.rint(np.stack([np.cos(angles), np.sin(angles)], 1) * 2**TURN_BITS).astype(np.int64)


@dataclass(frozen=True, kw_only=True)
class Statistics(features.Statistics, stored_as="integer.Statistics"):
    """Rescaled statistics, with one entry of `rescale` an output channel. Before that, "mean" and "change" are
    sums, "min" and "max" are in eighths, and "std" is the root of the sum of squared distances from the mean,
    which drop bits to `square_bits` meanwhile.
    """

    rescale: Rescale

    @property
    def square_bits(self) -> int:
        return square_bits(self.size)


@dataclass(frozen=True)
class Centre(features.Centre, stored_as="integer.Centre"):
    """Each sample's rescaled distance from its channel's mean. `rescale` has one entry a channel."""

    rescale: Rescale


def square_bits(count: int) -> int:
    """How long `count` numbers may be for the sum of their squares to be a small int."""
    return (29 - (count - 1).bit_length()) // 2


@largest.register
def _spectrum(op: LogSpectrum, tops: list[int], shape: Shape, output: Shape) -> int:
    # Four tapered pairs sum to under 2**17.5, which no later stage exceeds, and a bin to under 2**18.5.
    require(tops[0] < ONE, "its input is not within 0..32767")
    whole(op.taper, 0, TAPER_ONE)
    whole(op.weights, 0, WEIGHT_ONE)
    return rescaled(op.rescale, 128 * OCTAVE, output[2])


@largest.register
def _statistics(op: Statistics, tops: list[int], shape: Shape, output: Shape) -> int:
    require(tops[0] < ONE, "its input is not within 0..32767")
    return rescaled(op.rescale, max(op.size, 64) * (tops[0] + 1), output[2])


@largest.register
def _centre(op: Centre, tops: list[int], shape: Shape, output: Shape) -> int:
    require(tops[0] < ONE, "its input is not within 0..32767")
    return rescaled(op.rescale, tops[0] << EIGHTHS, output[2])
