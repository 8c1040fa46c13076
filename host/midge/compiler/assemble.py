"""Lays out machine code whose jumps have short and long forms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias


class Label:
    pass


@dataclass
class Jump:
    """Anything that depends on where a label is. Each form is given the jump's own address and the label's,
    and returns None if it does not reach."""

    label: Label
    forms: Sequence[Callable[[int, int], bytes | None]]
    chosen: int = 0


@dataclass
class Align:
    padding: Callable[[int], bytes]  # given its own address


Code: TypeAlias = list[bytes | Label | Jump | Align]


class Routines:
    """The routines that one function calls. Each is written once, and follows the function."""

    def __init__(self) -> None:
        self.code: Code = []
        self._labels: dict[tuple[Any, ...], Label] = {}

    def label(self, write: Callable[..., Code], *details: Any) -> Label:
        """Where a routine starts. `write` is given that label and the details."""
        if (write, details) not in self._labels:
            self._labels[write, details] = Label()
            written = write(self._labels[write, details], *details)  # which may ask for others
            self.code += written
        return self._labels[write, details]


def assemble(code: Code) -> tuple[bytes, dict[Label, int]]:
    """The bytes, and where each label fell. A jump only ever grows, so the layout settles."""
    addresses: dict[Label, int] = {}
    starts: dict[int, int] = {}
    while True:
        output, new_addresses, new_starts = bytearray(), {}, {}
        for position, item in enumerate(code):
            if isinstance(item, Label):
                new_addresses[item] = len(output)
            elif isinstance(item, Jump):
                new_starts[position] = len(output)
                here, there = starts.get(position, 0), addresses.get(item.label, 0)
                while (encoded := item.forms[item.chosen](here, there)) is None:
                    item.chosen += 1
                output += encoded
            else:
                output += item.padding(len(output)) if isinstance(item, Align) else item
        if (new_addresses, new_starts) == (addresses, starts):
            return bytes(output), addresses
        addresses, starts = new_addresses, new_starts
