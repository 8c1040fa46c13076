"""The way into a stream's ring, for numbers or for a sensor's own bytes."""

from array import array

from umidge.binding import by_name

TYPE_CHECKING = False
if TYPE_CHECKING:  # a board has no `typing`
    from typing import Any


class Pusher:
    """`push` is the bound program, which takes a whole block. Any other amount goes a sample at a time."""

    def __init__(self, made: "Any", ring: array, state: array, block: int, format: str | None) -> None:
        self.raw = format is not None
        layout = array("i", (made.channels,)) if format is None else byte_layout(format, made)
        program, typecode = (made.push_bytes, "B") if self.raw else (made.push, made.typecode)
        self.sample: list = [0] * layout[0]
        self.count = array("i", (block, block))
        self.inlet, one = made.inlet(typecode, block * layout[0]), made.inlet(typecode, layout[0])
        self.lone = self.inlet.values if self.inlet.size == 1 and not self.raw else None
        self.floats = typecode == "f"
        arrays = by_name(ring=ring, state=state, count=self.count, layout=layout)
        self.push = made.bind(program, (self.inlet,), (), arrays, self.admit, None, None)
        arrays = by_name(ring=ring, state=state, count=array("i", (1, 1)), layout=layout)
        self.push_one = made.bind(program, (one,), (), arrays, one.fill, None, None)

    def admit(self, x: "Any" = None) -> None:
        if self.lone and type(x) is int:  # an ADC's reading, which may come thousands of times a second
            self.lone[0] = x
            if self.floats or self.lone[0] == x:
                return
        if x is None or x is self.inlet.values:
            return self.inlet.fill()
        if type(x) is bytes or type(x) is bytearray:
            if self.inlet.typecode != "B":
                raise ValueError("bytes need a format, as in stream(format='<h')")
        elif self.raw and type(x) is not memoryview:
            raise ValueError("a stream with a format takes bytes")
        if isinstance(x, int) or isinstance(x, float):
            self.check(1)
            self.sample[0] = x
            self.push_one(self.sample)
        elif len(x) == self.inlet.size:
            return self.inlet.fill(x)
        else:
            self.check(len(x))
            self.push_each(x)
        self.count[0] = 0  # nothing is left for the program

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


def byte_layout(format: str, made: "Any") -> array:
    """What `umidge.kernels.ring.unpack` needs to read one sample of a `struct` format."""
    # Only codes whose every value the ring can hold.
    codes, channels = {"f": "bBhH", "h": "bBh", "H": "BH"}.get(made.typecode, made.typecode), made.channels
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
