"""Statistics of a series whose channels are interleaved. Distances from a mean are in eighths of a step."""

from umidge.kernels import Ints, record, unrolled
from umidge.kernels.rescale import Scale, rescale

TYPE_CHECKING = False
if TYPE_CHECKING:  # a board has no `typing`
    from typing import Callable

EIGHTHS = 3


@record
class Framing:
    """How a series is cut into frames, and how many features each channel of a frame gives."""

    frames: int
    size: int
    stride: int
    channels: int
    features: int
    scale: Scale
    describe: "Callable"  # the kernel for one channel of one frame


@record
class Summary(Framing):
    square_bits: int
    mean: int  # Each statistic's place among a channel's features, or -1.
    std: int
    min: int
    max: int
    change: int


def each_frame(x: Ints, y: Ints, framing: Framing) -> None:
    for frame in range(framing.frames):
        describe_frame(x, frame * framing.stride * framing.channels, y, frame, framing)


def describe_frame(x: Ints, start: int, y: Ints, frame: int, framing: Framing) -> None:
    for channel in range(framing.channels):
        out = frame * framing.channels * framing.features
        framing.describe(x, start + channel, y, out, channel * framing.features, framing)


def summarise(x: Ints, start: int, y: Ints, out: int, first: int, summary: Summary) -> None:
    """One channel of one frame. Its features are numbered from `first`, and the frame's lie from `out`."""
    total = 0
    change = 0
    previous = x[start]
    least = previous
    most = previous
    for index in range(summary.size):
        value = x[start + index * summary.channels]
        total += value
        least = min(least, value)
        most = max(most, value)
        if summary.change >= 0:
            change += abs(value - previous)
            previous = value
    keep(total, summary.mean, y, out, first, summary.scale)
    keep(least << EIGHTHS, summary.min, y, out, first, summary.scale)
    keep(most << EIGHTHS, summary.max, y, out, first, summary.scale)
    keep(change, summary.change, y, out, first, summary.scale)
    if summary.std >= 0:
        mean = in_eighths(total, summary.size)
        dropped = spare_bits(max((most << EIGHTHS) - mean, mean - (least << EIGHTHS)), summary.square_bits)
        squares = 0
        for index in range(summary.size):
            distance = abs((x[start + index * summary.channels] << EIGHTHS) - mean) >> dropped
            squares += distance * distance
        keep(square_root(squares) << dropped, summary.std, y, out, first, summary.scale)


def keep(value: int, place: int, y: Ints, out: int, first: int, scale: Scale) -> None:
    if place >= 0:
        y[out + first + place] = rescale(value, scale, first + place)


def centre(x: Ints, y: Ints, length: int, channels: int, scale: Scale) -> None:
    for channel in range(channels):
        mean = mean_of(x, channel, length, channels)
        for index in range(length):
            at = index * channels + channel
            y[at] = rescale((x[at] << EIGHTHS) - mean, scale, channel)


def mean_of(x: Ints, start: int, count: int, step: int) -> int:
    total = 0
    for index in range(count):
        total += x[start + index * step]
    return in_eighths(total, count)


def in_eighths(total: int, count: int) -> int:
    return ((total << EIGHTHS) + count // 2) // count


def bit_length(value: int) -> int:
    length = 0
    for halving in unrolled(5):
        if value >> (16 >> halving):
            value >>= 16 >> halving
            length += 16 >> halving
    return length + value


def spare_bits(value: int, kept: int) -> int:
    return bit_length(value >> kept)


def square_root(value: int) -> int:
    """Rounded down."""
    root = 0
    bit = 1 << 14
    while bit:
        if (root + bit) * (root + bit) <= value:
            root += bit
        bit >>= 1
    return root
