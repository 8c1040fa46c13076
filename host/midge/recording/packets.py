"""What programs/record.py prints: lines of a mark, then a CRC-32, a kind and a body in base64."""

import base64
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

MARK = b"\x1e"
TICKS = 1 << 30  # the board's microseconds wrap here
LONGEST_LINE = 1 << 20

_HEAD = struct.Struct("<4I")


@dataclass(frozen=True)
class Layout:
    """What one call of sample() returns. It comes first."""

    kind: str  # "number", "sequence", "raw" or an array's typecode
    size: int  # bytes


@dataclass(frozen=True)
class Samples:
    calls: int  # of sample() so far, these included, so that a missing packet shows
    ticks: int  # when the last of them returned
    late: int  # how many of them came a whole period late or more
    sending: int  # microseconds that the packet before took to send
    payload: bytes


@dataclass(frozen=True)
class Failure:
    traceback: str


@dataclass(frozen=True)
class Printed:
    """A line of the sampler's own, or of the firmware's."""

    text: str


class End:
    """The sampler has no more."""


Packet = Layout | Samples | Failure | Printed | End


class Reader:
    def __init__(self) -> None:
        self._unfinished = bytearray()

    def read(self, received: bytes) -> Iterator[Packet]:
        """The packets that these bytes complete. A damaged one is left out."""
        self._unfinished += received
        if b"\n" not in received and len(self._unfinished) < LONGEST_LINE:
            return
        *lines, rest = self._unfinished.split(b"\n")
        self._unfinished = rest[-LONGEST_LINE // 2 :]
        for line in lines:
            printed, *packets = line.split(MARK)
            if text := printed.decode(errors="replace").strip():
                yield Printed(text)
            yield from filter(None, map(_decode, packets))


def _decode(text: bytearray) -> Packet | None:
    try:
        whole = base64.b64decode(text)
    except ValueError:
        return None
    check, kind, body = whole[:4], whole[4:5], whole[5:]
    if not kind or int.from_bytes(check, "little") != zlib.crc32(kind + body):
        return None
    if kind == b"L":
        name, size = body.decode().split()
        return Layout(name, int(size))
    if kind == b"Z":
        return End()
    if kind == b"E":
        return Failure(body.decode(errors="replace"))
    calls, ticks, late, sending = _HEAD.unpack_from(body)
    return Samples(calls, ticks, late, sending, body[_HEAD.size :])
