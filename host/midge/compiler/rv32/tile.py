"""The multiply-accumulate loops for RV32. A block of totals stays in registers while all the inputs go by.

Four byte weights take three multiplies. For a word W of them, whose true sums are a, b, c and d, the totals are

    whole: x * W                    = a + (b << 8) + (c << 16) + (d << 24)
    odd:   x * (W >> 8 & 0xFF00FF)  = b + (d << 16)
    upper: x * (W >> 16)            = c + (d << 8)

modulo 2**32. As the sums fit 24 bits each, nothing is lost, and `_unmix` solves for them.

Frozen bytes may lie at any address, and Hazard3 faults on an unaligned word. One more block then starts at the
word boundary below the weights, and writes its sums as many places early.
"""

from dataclasses import dataclass, replace

from midge.compiler.assemble import Code, Label
from midge.compiler.machine import Listed, Run
from midge.compiler.rv32 import encode as r
from midge.planner.program import ITEM_BYTES

SOURCE, VALUE, ROW, FIRST, SECOND, THIRD, MASK = range(8, 15)
WEIGHTS, SOURCE_END = 5, 6
TOTALS = (*range(15, 32), 7)
START_CELL, END_CELL, WEIGHTS_CELL, OUT_CELL, EXCESS_CELL = range(5)


@dataclass(frozen=True)
class _Block:
    """A routine for a few words of every row, shared by layers of any width.
    It moves WEIGHTS and OUT_CELL on to the next block's."""

    tile: Listed | Run
    words: int
    realigns: bool = False  # whether it first steps back by FIRST weights


class Routines:
    """The blocks that one function calls."""

    def __init__(self) -> None:
        self.code: Code = []
        self._labels: dict[_Block, Label] = {}

    def invoke(self, tile: Listed | Run) -> Code:
        shared = replace(tile, outputs=0)
        code: Code = [r.load_cell(WEIGHTS, WEIGHTS_CELL), r.load_cell(SOURCE_END, END_CELL)]
        if not tile.wide:
            aligned = Label()
            code += [r.constant(MASK, 0xFF00FF), r.with_constant("&", FIRST, WEIGHTS, 3)]
            code += [r.branch("==", FIRST, r.ZERO, aligned), *self._call(_Block(shared, 1, True)), aligned]
        words = -(-tile.outputs // (2 if tile.wide else 4))
        blocks = -(-words // (len(TOTALS) // len(_factors(tile))))
        for block in range(blocks):  # as equal as they can be
            code += self._call(_Block(shared, (words + block) // blocks))
        return code

    def _call(self, block: _Block) -> Code:
        if block not in self._labels:
            self._labels[block] = Label()
            self.code += [self._labels[block], *_routine(block)]
        return [r.jump(self._labels[block], r.RA)]


def _factors(tile: Listed | Run) -> tuple[int, ...]:
    """The registers that a word of weights is spread over, each with a total of its own."""
    return (FIRST, SECOND) if tile.wide else (FIRST, SECOND, THIRD)


def _routine(block: _Block) -> Code:
    tile, share = block.tile, len(_factors(block.tile))
    totals = [TOTALS[word * share : (word + 1) * share] for word in range(block.words)]
    code: Code = []
    if block.realigns:
        code += [r.operate("-", WEIGHTS, WEIGHTS, FIRST), r.load_cell(VALUE, OUT_CELL)]
        code += [_shifted("-", VALUE, VALUE, FIRST, 2), r.store_cell(VALUE, OUT_CELL)]
    code += [r.load_cell(SOURCE, START_CELL), b"" if tile.wide else _seed(*totals[0])]
    seeds = (r.ZERO, r.ZERO) if tile.wide else totals[0]
    code += [r.move(*pair) for own in totals for pair in zip(own, seeds, strict=True)]
    code += [*_sum(tile, totals), r.load_cell(VALUE, OUT_CELL)]
    if tile.wide:
        sums = [(b"", total) for own in totals for total in own]
    else:
        sums = [(steps, FIRST) for own in totals for steps in _unmix(*own)]
    code += [steps + r.store("i", held, VALUE, 4 * output) for output, (steps, held) in enumerate(sums)]
    code += [_add(VALUE, 4 * len(sums)), r.store_cell(VALUE, OUT_CELL)]
    return [*code, _add(WEIGHTS, 4 * block.words), r.leave()]


def _seed(whole: int, odd: int, upper: int) -> bytes:
    """The totals start as if each of their sums were minus the excess."""
    code = r.load_cell(VALUE, EXCESS_CELL) + r.operate("-", VALUE, r.ZERO, VALUE)
    code += _shifted("+", upper, VALUE, VALUE, 8) + _shifted("+", odd, VALUE, VALUE, 16)
    return code + _shifted("+", whole, odd, odd, 8)


def _sum(tile: Listed | Run, totals: list[tuple[int, ...]]) -> Code:
    """Each input times its row. No load or product is used by the very next instruction, which would stall."""
    top, done = Label(), Label()
    products = b"".join(_multiply(tile, 4 * word, own) for word, own in enumerate(totals))
    code: Code
    if isinstance(tile, Run):
        code = [r.move(ROW, WEIGHTS), top, r.load(tile.typecode, VALUE, SOURCE)]
        code += [_add(SOURCE, ITEM_BYTES[tile.typecode]), _add(VALUE, -tile.zero)]
        code += [products, _add(ROW, tile.pitch)]
    else:
        code = [r.branch("==", SOURCE, SOURCE_END, done), top, r.load("i", ROW, SOURCE, 4)]
        code += [r.load("i", VALUE, SOURCE), r.operate("+", ROW, ROW, WEIGHTS), _add(SOURCE, 8), products]
    return [*code, r.branch("!=", SOURCE, SOURCE_END, top), done]


def _multiply(tile: Listed | Run, offset: int, totals: tuple[int, ...]) -> bytes:
    if tile.wide:
        steps = [r.load("h", FIRST, ROW, offset), r.load("h", SECOND, ROW, offset + 2)]
    else:
        steps = [r.load("i", FIRST, ROW, offset), r.load("H", THIRD, ROW, offset + 2)]
        steps += [r.with_constant(">>>", SECOND, FIRST, 8), r.operate("&", SECOND, SECOND, MASK)]
    steps += [r.operate("*", factor, factor, VALUE) for factor in _factors(tile)]
    steps += [
        r.operate("+", total, total, factor) for total, factor in zip(totals, _factors(tile), strict=True)
    ]
    return b"".join(steps)


def _unmix(whole: int, odd: int, upper: int) -> list[bytes]:
    """For each of a, b, c and d, what leaves it in FIRST, where the one before it lies."""
    lower = THIRD  # a + (b << 8)
    times_256 = [
        _shifted("-", lower, whole, upper, 16)
        + _shifted("-", FIRST, lower, odd, 8)  # a, but for its top byte
        + r.with_constant("<<", FIRST, FIRST, 8),
        r.operate("-", FIRST, lower, FIRST),
        r.operate("-", FIRST, FIRST, odd) + _shifted("+", FIRST, FIRST, upper, 8),
        r.operate("-", FIRST, upper, FIRST),
    ]
    return [steps + r.with_constant(">>", FIRST, FIRST, 8) for steps in times_256]


def _shifted(op: str, target: int, left: int, right: int, bits: int) -> bytes:
    """target = left op (right << bits), by way of SECOND."""
    return r.with_constant("<<", SECOND, right, bits) + r.operate(op, target, left, SECOND)


def _add(register: int, value: int) -> bytes:
    if value in r.IMMEDIATES:
        return r.with_constant("+", register, register, value)
    return r.constant(FIRST, value) + r.operate("+", register, register, FIRST)
