"""The way into a stream's ring, for numbers or for a sensor's own bytes."""

from array import array

TYPE_CHECKING = False
if TYPE_CHECKING:  # a board has no `typing`
    from typing import Any


class Pusher:
    """`push` is the bound program, which takes a whole block. Any other amount goes a sample at a time."""

    def __init__(self, made: "Any", ring: array, state: array, block: int, format: str | None) -> None:
        if format is None:
            program, typecode, layout = made.push, made.typecode, array("i", (made.channels,))
        else:
            program, typecode, layout = (
                made.push_bytes,
                "B",
                byte_layout(format, made.channels, made.typecode),
            )
        self.sample: list = [0] * layout[0]
        self.count = array("i", (block, block))
        self.inlet, one = made.inlet(typecode, block * layout[0]), made.inlet(typecode, layout[0])
        self.push = made.bind(
            program, (self.inlet,), (), (ring, state, self.count, layout), self.admit, None, None
        )
        self.push_one = made.bind(
            program, (one,), (), (ring, state, array("i", (1, 1)), layout), one.fill, None, None
        )

    def admit(self, x: array | float | None = None) -> None:
        if isinstance(x, int) or isinstance(x, float):
            self.check(1)
            self.sample[0] = x
            self.push_one(self.sample)
        elif x is None or len(x) == self.inlet.size:
            return self.inlet.fill(x)
        else:
            self.check(len(x))
            self.push_each(x)
        self.count[0] = 0

    def check(self, size: int) -> None:
        if size % len(self.sample):
            raise ValueError("a sample has %d values, but %d were pushed" % (len(self.sample), size))

    def push_each(self, x: array) -> None:
        place = 0
        for index in range(len(x)):
            self.sample[place] = x[index]
            place += 1
            if place == len(self.sample):
                self.push_one(self.sample)
                place = 0


def byte_layout(format: str, channels: int, typecode: str) -> array:
    """What `umidge.kernels.ring.unpack` needs to read one sample of a `struct` format."""
    codes = {"f": "bBhH", "h": "bBh", "H": "BH"}.get(typecode, typecode)
    fields = digits = ""
    for code in format[1:]:
        if code.isdigit():
            digits += code
        else:
            fields, digits = fields + code * int(digits or 1), ""
    values = fields.replace("x", "")
    if digits or format[:1] not in "<>" or len(values) != channels or any(c not in codes for c in values):
        raise ValueError(
            "format is < or >, then %d of the codes %s, and x for a spare byte" % (channels, codes)
        )
    layout = [0]
    for code in fields:
        first, last = layout[0], layout[0] + (code in "hH")
        if code != "x":
            layout += [first, last] if format[0] == ">" else [last, first]
            layout += [0x8000 if code in "bh" else 0, 8 if first == last else 0]
        layout[0] = last + 1
    return array("i", layout)
