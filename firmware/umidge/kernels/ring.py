"""A ring of raw samples: pushing into it, and reading a window out of it.

A whole window in an array is a ring that starts at 0, so `predict` and a stream run the same code.
"""

from umidge.kernels import Ints, rarely, record
from umidge.kernels.boundary import CLIPPED, Range, encode_value
from umidge.kernels.flags import collect_flags
from umidge.kernels.floats import read_float, write_float
from umidge.kernels.series import Framing, describe_frame

# In `state`, where places count values. Only the pusher writes HEAD and LOST, and only the reader the others.
TAIL = 0  # where the window starts or, if frames are kept, the first new one
CAPACITY = 1
KEPT = 2  # how many of the last window's frames are also this one's
REMEMBERS = 3  # whether there is room to keep frames
WATCHED = 4  # where to look for motion, from TAIL
HEAD = 5
LOST = 6
FLAGGED = 7  # how many of the window's frames lie up to its last clipped one
LOST_MASK = 0x1FFFFFFF


@record
class Source:
    ring: Ints
    state: Ints
    floats: int
    channels: int
    trained: Range
    status: Ints


def push(
    x: Ints, ring: Ints, state: Ints, count: Ints, layout: Ints, channels: int, floats: int, raw: int
) -> int:
    """Store count[0] samples, or none if they do not all fit. The next push takes count[1]."""
    samples = count[0]
    count[0] = count[1]
    head = state[HEAD]
    room = state[TAIL] - head - channels
    if room < 0:
        room += state[CAPACITY]
    if samples * channels > room:
        state[LOST] = (state[LOST] + samples) & LOST_MASK
        return state[LOST]
    capacity = state[CAPACITY]
    for sample in range(samples):
        for channel in range(channels):
            index = sample * channels + channel
            if raw and floats:
                write_float(ring, head + channel, unpack(x, sample, layout, channel), 0)
            elif raw:
                ring[head + channel] = unpack(x, sample, layout, channel)
            elif floats:
                ring[2 * (head + channel)] = x[2 * index]
                ring[2 * (head + channel) + 1] = x[2 * index + 1]
            else:
                ring[head + channel] = x[index]
        head += channels
        if head == capacity:
            head = 0
    state[HEAD] = head  # last, so that the reader never sees half a sample
    return state[LOST]


def unpack(x: Ints, sample: int, layout: Ints, channel: int) -> int:
    """`layout` holds a sample's size, then each channel's high byte, low byte, sign bit and unused bits."""
    start = sample * layout[0]
    bits = x[start + layout[4 * channel + 1]] << 8 | x[start + layout[4 * channel + 2]]
    sign = layout[4 * channel + 3]
    return ((bits ^ sign) - sign) >> layout[4 * channel + 4]


def read_window(source: Source, y: Ints, positions: int) -> None:
    source.status[0] = 0
    read(source, 0, y, positions)


def read_frames(
    source: Source, samples: Ints, y: Ints, history: Ints, framing: Framing, last: int, flags: int
) -> None:
    """The window's features, of which only the new frames are worked out. `last` samples follow the start of the
    last frame. Those that lie in no frame are read too, since they may be out of range.
    With `flags`, a kept frame is clipped if it was."""
    source.status[0] = 0
    width = framing.channels * framing.features
    kept = source.state[KEPT]
    for index in range(kept * width):
        y[index] = history[(framing.frames - kept) * width + index]
    for frame in range(kept, framing.frames):
        count = last if frame == framing.frames - 1 else max(framing.size, framing.stride)
        read(source, (frame - kept) * framing.stride * framing.channels, samples, count)
        describe_frame(samples, 0, y, frame, framing)
        if flags:
            note_clipping(source, framing, frame)
    if source.state[REMEMBERS]:
        if flags:
            recall_clipping(source, framing.frames - kept)
        for index in range(framing.frames * width):
            history[index] = y[index]


def note_clipping(source: Source, framing: Framing, frame: int) -> None:
    """Move the news from `status` to FLAGGED, counting from the last window's start."""
    if framing.scale.flags_low or framing.scale.flags_high:
        collect_flags(source.status)
    if rarely(source.status[0] == CLIPPED and source.state[REMEMBERS] != 0):
        source.status[0] = 0
        source.state[FLAGGED] = framing.frames - source.state[KEPT] + frame + 1


def recall_clipping(source: Source, new_frames: int) -> None:
    """A window is clipped for as long as it holds a frame that was."""
    if rarely(source.state[FLAGGED] != 0):
        source.state[FLAGGED] = max(source.state[FLAGGED] - new_frames, 0)
        if source.state[FLAGGED]:
            source.status[0] |= CLIPPED


def read(source: Source, start: int, y: Ints, positions: int) -> None:
    """Encode values of the window, from `start` on."""
    at = place(source.state, start)
    capacity = source.state[CAPACITY]
    for position in range(positions):
        for channel in range(source.channels):
            value = encode_value(source.ring, at, channel, source.floats, source.trained, source.status)
            y[position * source.channels + channel] = value
            at += 1
            if at == capacity:
                at = 0


def place(state: Ints, start: int) -> int:
    at = state[TAIL] + start
    return at if at < state[CAPACITY] else at - state[CAPACITY]


def swing(ring: Ints, state: Ints, samples: int, channels: int, floats: int, exponent: int) -> int:
    """The widest range that a channel covers in the watched samples. Floats are in units of 2**-exponent."""
    widest = 0
    for channel in range(channels):
        least = 1 << 28
        most = -(1 << 28)
        for sample in range(samples):
            at = place(state, state[WATCHED] + sample * channels + channel)
            level = read_float(ring, at, exponent + 1) >> 1 if floats else ring[at]
            least = min(least, level)
            most = max(most, level)
        widest = max(widest, most - least)
    return widest
