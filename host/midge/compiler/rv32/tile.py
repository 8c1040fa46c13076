"""The multiply-accumulate loops for RV32. A block of sums stays in registers while all the inputs go by.

The plain way is a load, a multiply and an add for each weight. The packed way does four byte weights in three
multiplies. For a word W of them, whose true sums are s0 to s3, it adds up, modulo 2**32,

    whole = x * W                     = s0 + (s1 << 8) + (s2 << 16) + (s3 << 24)
    odd   = x * (W >> 8 & 0xFF00FF)   = s1 + (s3 << 16)
    upper = x * (W >> 16)             = s2 + (s3 << 8)

Those 96 bits give back four signed sums of 24 bits, so a longer list is taken in stretches too short to pass that.

Frozen bytes may lie at any address, and Hazard3 faults on an unaligned word. The packed way then starts at the
word boundary below the weights, with one word more, and writes its sums as many places early.
"""

from dataclasses import dataclass, replace

from midge.compiler.assemble import Code, Label
from midge.compiler.machine import Listed, Run
from midge.compiler.rv32 import encode as r
from midge.planner.program import ITEM_BYTES

SOURCE, VALUE, ROW, FIRST, SECOND, THIRD, MASK = range(8, 15)
WEIGHTS, STOP = 5, 6
SUMS = (*range(15, 32), 7)
START_CELL, END_CELL, WEIGHTS_CELL, OUT_CELL = range(4)
SHORTEST_PACKED = 16  # inputs; with fewer, unpacking the sums costs what packing saves
LONGEST_STRETCH = 128


@dataclass(frozen=True)
class _Block:
    """A routine for a few outputs, shared by layers of any width. It moves WEIGHTS and OUT_CELL past them."""

    weights: str  # the typecode that they are loaded as: "i" is packed
    loads: int  # from each row
    stretch: int  # the most inputs that it sums at once, or 0 for all
    run: tuple[str, int, int] | None  # the inputs' typecode and zero, and the pitch; None for a list
    realigns: bool = False

    @property
    def packed(self) -> bool:
        return self.weights == "i"

    @property
    def sums(self) -> tuple[int, ...]:
        return SUMS[: self.loads * (3 if self.packed else 1)]

    @property
    def outputs(self) -> int:
        return self.loads * (4 if self.packed else 1)

    @property
    def input_bytes(self) -> int:
        return ITEM_BYTES[self.run[0]] if self.run else 8


class Routines:
    """The blocks that one function calls."""

    def __init__(self) -> None:
        self.code: Code = []
        self._labels: dict[_Block, Label] = {}

    def invoke(self, tile: Listed | Run) -> Code:
        run = (tile.typecode, tile.zero, tile.pitch) if isinstance(tile, Run) else None
        safe = min(((1 << 23) - 1) // (255 * max(getattr(tile, "largest", 1 << 16), 1)), LONGEST_STRETCH)
        inputs = getattr(tile, "inputs", 0)
        code: Code = [r.load_cell(WEIGHTS, WEIGHTS_CELL), r.load_cell(STOP, END_CELL)]
        if tile.wide or min(safe, inputs) < SHORTEST_PACKED:
            block = _Block("h" if tile.wide else "B", 0, 0, run)
            sizes = [2 * pairs for pairs in _shares(-(-tile.outputs // 2), len(SUMS) // 2)]
        else:
            block, aligned = _Block("i", 1, safe if inputs > safe else 0, run), Label()
            sizes = _shares(-(-tile.outputs // 4), len(SUMS) // 3)
            code += [r.constant(MASK, 0xFF00FF), r.with_constant("&", FIRST, WEIGHTS, 3)]
            code += [
                r.branch("==", FIRST, r.ZERO, aligned),
                *self._call(replace(block, realigns=True)),
                aligned,
            ]
        return code + [item for loads in sizes for item in self._call(replace(block, loads=loads))]

    def _call(self, block: _Block) -> Code:
        if block not in self._labels:
            self._labels[block] = Label()
            self.code += [self._labels[block], *_routine(block)]
        return [r.jump(self._labels[block], r.RA)]


def _shares(count: int, most: int) -> list[int]:
    """The fewest parts of at most `most`, as equal as they can be."""
    parts = -(-count // most)
    return [(count + part) // parts for part in range(parts)]


def _routine(block: _Block) -> Code:
    code: Code = []
    if block.realigns:  # by FIRST bytes
        code += [r.operate("-", WEIGHTS, WEIGHTS, FIRST), r.load_cell(VALUE, OUT_CELL)]
        code += [r.with_constant("<<", FIRST, FIRST, 2), r.operate("-", VALUE, VALUE, FIRST)]
        code += [r.store_cell(VALUE, OUT_CELL)]
    code += [r.load_cell(SOURCE, START_CELL), r.move(ROW, WEIGHTS) if block.run else b""]
    code += _in_stretches(block) if block.stretch else [*_sum(block), *_write(block)]
    code += [r.with_constant("+", VALUE, VALUE, 4 * block.outputs), r.store_cell(VALUE, OUT_CELL)]
    return [*code, r.with_constant("+", WEIGHTS, WEIGHTS, block.loads * ITEM_BYTES[block.weights]), r.leave()]


def _in_stretches(block: _Block) -> Code:
    top, last = Label(), Label()
    code: Code = [r.load_cell(VALUE, OUT_CELL), r.constant(FIRST, 0)]
    code += [r.store("i", FIRST, VALUE, 4 * output) for output in range(block.outputs)]
    code += [top, r.with_constant("+", FIRST, SOURCE, block.stretch * block.input_bytes)]
    code += [r.branch("unsigned >=", FIRST, STOP, last), r.move(STOP, FIRST), last]
    return [
        *code,
        *_sum(block),
        *_write(block),
        r.load_cell(STOP, END_CELL),
        r.branch("!=", SOURCE, STOP, top),
    ]


def _sum(block: _Block) -> Code:
    """The inputs from SOURCE to STOP, each times its row. No result is used by the very next instruction."""
    top, done = Label(), Label()
    code: Code = [r.constant(total, 0) for total in block.sums]
    step = r.with_constant("+", SOURCE, SOURCE, block.input_bytes)
    if block.run:
        typecode, zero, pitch = block.run
        code += [top, r.load(typecode, VALUE, SOURCE), step, _add(VALUE, -zero)]
        code += [*_multiply(block), _add(ROW, pitch)]
    else:
        code += [
            r.branch("==", SOURCE, STOP, done),
            top,
            r.load("i", ROW, SOURCE, 4),
            r.load("i", VALUE, SOURCE),
        ]
        code += [r.operate("+", ROW, ROW, WEIGHTS), step, *_multiply(block)]
    return [*code, r.branch("!=", SOURCE, STOP, top), done]


def _add(register: int, value: int) -> bytes:
    if value in r.IMMEDIATES:
        return r.with_constant("+", register, register, value)
    return r.constant(FIRST, value) + r.operate("+", register, register, FIRST)


def _multiply(block: _Block) -> Code:
    code: Code = []
    size = ITEM_BYTES[block.weights]
    factors = (FIRST, SECOND, THIRD) if block.packed else (FIRST, SECOND)
    for group, first in enumerate(range(0, len(block.sums), len(factors))):
        if block.packed:
            code += [r.load("i", FIRST, ROW, 4 * group), r.load("H", THIRD, ROW, 4 * group + 2)]
            code += [r.with_constant(">>>", SECOND, FIRST, 8), r.operate("&", SECOND, SECOND, MASK)]
        else:
            code += [
                r.load(block.weights, factor, ROW, size * at) for at, factor in enumerate(factors, first)
            ]
        code += [r.operate("*", factor, factor, VALUE) for factor in factors]
        pairs = zip(block.sums[first:], factors, strict=False)
        code += [r.operate("+", total, total, factor) for total, factor in pairs]
    return code


def _write(block: _Block) -> Code:
    """Store the sums, and leave their address in VALUE."""
    code: Code = [r.load_cell(VALUE, OUT_CELL)]
    if not block.packed:
        return code + [r.store("i", total, VALUE, 4 * output) for output, total in enumerate(block.sums)]
    for word in range(block.loads):
        for output, steps in enumerate(_unpack(*block.sums[3 * word : 3 * word + 3]), 4 * word):
            earlier = r.load("i", SECOND, VALUE, 4 * output) if block.stretch else b""
            code += [earlier, steps, r.with_constant(">>", FIRST, FIRST, 8)]
            code += [r.operate("+", SECOND, SECOND, FIRST) if earlier else b""]
            code += [r.store("i", SECOND if earlier else FIRST, VALUE, 4 * output)]
    return code


def _unpack(whole: int, odd: int, upper: int) -> list[bytes]:
    """For each true sum, what leaves 256 times it in FIRST, given the sum before it there."""

    def less(target: int, left: int, right: int, shift: int) -> bytes:
        return r.with_constant("<<", target, right, shift) + r.operate("-", target, left, target)

    lower = THIRD  # s0 + (s1 << 8)
    return [
        less(lower, whole, upper, 16) + less(FIRST, lower, odd, 8) + r.with_constant("<<", FIRST, FIRST, 8),
        r.operate("-", FIRST, lower, FIRST),
        less(THIRD, odd, upper, 8) + r.operate("-", FIRST, FIRST, THIRD),
        r.operate("-", FIRST, upper, FIRST),
    ]
