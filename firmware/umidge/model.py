"""What an exported module's `load` returns."""

import gc
from array import array

from umidge.binding import Inlet, zeros

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


class Model:
    """`predict(x)` and `classify(x)` are attributes, since a method around them would double a small call."""

    def _refuse(self, value: object) -> None:
        raise AttributeError("cannot be replaced: store in it")

    # MicroPython reads an instance's own attribute before its class's property, so these slow no read.
    input: "Any" = property(None, _refuse)
    scores: "Any" = input

    def __init__(
        self, bind: "Callable", program: "Callable", inlet: Inlet, labels: tuple, scales: array, arrays: tuple
    ) -> None:
        self._status = bytearray(1)
        object.__setattr__(self, "input", inlet.values)
        self.labels = labels
        self.scales = scales
        object.__setattr__(self, "scores", zeros("i", len(scales)))
        outputs = zeros("f", len(scales))
        arrays = (self.scores, self._status) + arrays
        self.predict = bind(program, (inlet,), (outputs,), (b"\1",) + arrays, inlet.fill, _refuse, outputs)
        if labels:
            self.classify = bind(
                program, (inlet,), (array("f"),), (b"\0",) + arrays, inlet.fill, _refuse, None
            )

    @property
    def clipped(self) -> bool:
        """Whether the last input, or a value inside the network, lay outside its trained range."""
        return self._status[0] & 1 == 1


def _refuse() -> None:
    raise ValueError("an input is NaN")


def place(data: bytes, aligned: bool, in_ram: bool | None) -> bytes | bytearray:
    """Constants for machine code: where they lie, or a copy in RAM if that is needed, or faster and affordable."""
    from uctypes import addressof

    if aligned and addressof(data) & 3:
        return bytearray(data)
    # A frozen module is named after its source; one that was loaded from a file is in RAM already.
    if in_ram is False or not __file__.endswith(".py"):
        return data
    if in_ram:
        return bytearray(data)
    gc.collect()
    try:
        # A fifth of the heap is left to the program.
        return bytearray(data) if 5 * len(data) < 4 * gc.mem_free() - gc.mem_alloc() else data
    except MemoryError:  # no single block is that large
        return data
