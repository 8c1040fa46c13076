"""Two words stored through a pointer that then moves past them, as when listing an input, are one `stm`."""

from collections.abc import Iterator
from itertools import takewhile

from midge.compiler.machine import Instruction, is_constant


def shorten(body: list[Instruction]) -> Iterator[Instruction]:
    position = 0
    while position < len(body):
        first, *rest = body[position : position + 5]
        between = list(takewhile(lambda each: each.op in ("move", "+"), rest))  # these make the second word
        ending = rest[len(between) : len(between) + 2]
        if (
            len(ending) == 2
            and _appends(first, *ending)
            and all(i.target not in first.sources[:2] for i in between)
        ):
            (low, pointer, _), high = first.sources, ending[0].sources[0]
            yield from between
            for words in [(low, high)] if low < high else [(low,), (high,)]:
                yield Instruction("store many", None, (pointer, *words))
            position += len(between) + 3
        else:
            yield first
            position += 1


def _appends(first: Instruction, second: Instruction, step: Instruction) -> bool:
    if (first.op, first.detail, second.op, second.detail, step.op) != ("store", "i", "store", "i", "+"):
        return False
    offsets = first.sources[2], second.sources[2], step.sources[1]
    pointers = {first.sources[1], second.sources[1], step.sources[0], step.target}
    apart = step.target not in (first.sources[0], second.sources[0])
    return all(map(is_constant, offsets)) and offsets == (0, 4, 8) and len(pointers) == 1 and apart
