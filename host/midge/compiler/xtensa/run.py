"""`Run` for Xtensa, on the MAC16 unit.

The inputs are copied to the stack as 16-bit halves, from where the multiplies load them for nothing. One word
from each of eight rows then serves four sums, or two if the weights are wide, which take turns in the
accumulator. The inputs that do not fill a trip of that loop go first, as a list.

A half holds two byte weights. With its top bit flipped it is low + 256 * (high - 128), and with a mask it is
low, so the sums of those two give both true sums, as long as the first does not overflow.
"""

import numpy as np

from midge.compiler.assemble import Code, Label
from midge.compiler.machine import Run
from midge.compiler.xtensa import encode as x
from midge.compiler.xtensa import listed
from midge.planner.program import ITEM_BYTES

WORDS, SUMS, (FLIP, MASK, WEIGHTS), PACKED = range(2, 10), range(10, 13), range(13, 16), x.RETURN_ADDRESS
# Cells, after those that the routine for lists reads.
RETURN, START, END, ROW, OUT, OUT_END, COLUMN, COLUMN_OUT, PACKED_END, EXCESS, BUFFER = range(5, 16)
TRIP = 24  # rows: four sums that pass through three registers are back in place after three times eight
BATCH = 10 * TRIP  # inputs on the stack at once
HOLDERS = (2, 3, 0, 1)  # the m registers by turn: only a multiply from m0 or m1 can load another


def routine(tile: Run, sum_listed: Label) -> Code:
    """Called with a window, so that its buffer takes stack only while it runs."""
    start, end, row, out = WORDS[:4]
    code: Code = [
        x.entry(BUFFER + BATCH // 2),
        x.store_cell(x.RETURN_ADDRESS, RETURN),
        x.store_cell(end, END),
    ]
    code += [*_list_odd_inputs(tile, start, end, row, out), listed.prepare(tile.outputs), x.call(sum_listed)]
    batch, column, check, done = Label(), Label(), Label(), Label()
    code += [
        x.constant(FLIP, 0x80008000) if _flips(tile) else b"",
        b"" if tile.wide else x.constant(MASK, 0xFF00FF),
    ]
    code += [batch, x.load_cell(start, START), x.load_cell(end, END), x.branch("==", start, end, done)]
    code += [*_pack(tile, start, end), x.load_cell(out, OUT), column, *_column(tile, out), check]
    code += [x.load_cell(end, OUT_END), x.branch("<", out, end, column), x.jump(batch)]
    return [*code, done, x.load_cell(x.RETURN_ADDRESS, RETURN), x.RETURN_WINDOWED]


def _flips(tile: Run) -> bool:
    limits = np.iinfo(tile.typecode)
    return not tile.wide and max(limits.max - tile.zero, tile.zero - limits.min) * BATCH << 15 < 1 << 31


def _input(tile: Run, target: int, source: int, index: int) -> tuple[bytes, bytes]:
    """What loads an input, and what takes the zero point from it."""
    load = x.load(tile.typecode, target, source, index * ITEM_BYTES[tile.typecode])
    return load, x.add_constant(target, target, -tile.zero)


def _list_odd_inputs(tile: Run, start: int, end: int, row: int, out: int) -> Code:
    """Fill the cells of both routines. Words are read from the boundary below the weights, which may start
    anywhere, so their sums start as many places early."""
    size, (count, value, entry, offset) = ITEM_BYTES[tile.typecode], WORDS[4:]
    code: Code = [x.store_cell(row, listed.ROW), x.store_cell(out, listed.OUT)]
    code += [
        x.add_constant(value, out, 4 * tile.outputs),
        x.store_cell(value, OUT_END),
        x.extract(value, row, 0, 2),
    ]
    code += [x.operate("-", row, row, value), x.negate(value, value), x.add_shifted(out, value, 2, out)]
    code += [x.store_cell(out, OUT), x.operate("-", count, end, start), x.constant(value, TRIP * size)]
    code += [
        x.operate("%", count, count, value),
        x.shift(">>", count, count, size - 1),
        x.constant(offset, 0),
    ]
    code += [x.add_constant(entry, x.SP, 4 * BUFFER), x.store_cell(entry, listed.START)]
    load, centre = _input(tile, value, start, 0)
    body = load + x.store(4, offset, entry, 4) + x.add_constant(offset, offset, tile.pitch) + centre
    body += x.store(4, value, entry) + x.add_constant(start, start, size)
    code += x.loop(count, body + x.add_constant(entry, entry, listed.ENTRY_BYTES))
    code += [x.store_cell(entry, listed.END), x.store_cell(start, START), x.operate("+", row, row, offset)]
    return [*code, x.store_cell(row, ROW)]


def _pack(tile: Run, start: int, end: int) -> Code:
    """Copy a batch of inputs to the buffer, and move START and ROW past it."""
    size, values, (count, total, packed) = ITEM_BYTES[tile.typecode], WORDS[2:], SUMS
    copies = 12 if tile.zero or tile.typecode == "b" else TRIP  # as many as a loop has room for
    code: Code = [
        x.operate("-", count, end, start),
        x.constant(end, BATCH * size),
        x.operate("min", count, count, end),
    ]
    code += [x.load_cell(WEIGHTS, ROW), x.constant(end, tile.pitch // size), x.operate("*", end, end, count)]
    code += [x.operate("+", end, end, WEIGHTS), x.store_cell(end, ROW), x.constant(end, copies * size)]
    code += [
        x.operate("//", count, count, end),
        x.constant(total, 0),
        x.add_constant(packed, x.SP, 4 * BUFFER),
    ]
    body = b""
    for first in range(0, copies, len(values)):
        loads, centres = zip(*(_input(tile, v, start, i) for i, v in enumerate(values, first)), strict=True)
        body += b"".join(loads + centres)
        for index, value in enumerate(values, first):
            body += x.store(2, value, packed, 2 * index) + x.operate("+", total, total, value) * _flips(tile)
    body += x.add_constant(start, start, copies * size) + x.add_constant(packed, packed, 2 * copies)
    code += [*x.loop(count, body), x.store_cell(start, START), x.shift("<<", total, total, 7)]
    # The multiplies load ahead, and leave their pointer at the last word that they loaded.
    return [
        *code,
        x.store_cell(total, EXCESS),
        x.add_constant(packed, packed, 12),
        x.store_cell(packed, PACKED_END),
    ]


def _column(tile: Run, out: int) -> Code:
    """Add a batch's products with the words at WEIGHTS to the sums at `out`, and move both on."""
    code: Code = [x.store_cell(WEIGHTS, COLUMN), x.store_cell(out, COLUMN_OUT)]
    code += [x.add_constant(PACKED, x.SP, 4 * BUFFER - 4), *(x.hold_next(m, PACKED) for m in HOLDERS)]
    waiting = list(SUMS[: 1 if tile.wide else 3])  # the registers of the sums, in the order of their turns
    code += [
        *(x.constant(register, 0) for register in waiting),
        x.special("write", waiting[0], x.ACCUMULATOR),
    ]
    top, moved = Label(), 0
    code.append(top)
    for first in range(0, TRIP, len(WORDS)):
        if first:  # never taken: QEMU 7 sees a newly loaded m register only after a branch
            code.append(x.branch("!=", PACKED, PACKED, following := Label()))
            code.append(following)
        for last, prepare in enumerate(_preparations(tile), tile.wide):
            if not (last and _flips(tile)) or tile.wide:
                for row, word in enumerate(WORDS, first):
                    if not 0 <= row * tile.pitch - moved < 1024:
                        code.append(x.add_constant(WEIGHTS, WEIGHTS, row * tile.pitch - moved))
                        moved = row * tile.pitch
                    code.append(x.load("i", word, WEIGHTS, row * tile.pitch - moved))
            code.append(prepare)
            for high in (False, True):
                code += [
                    _products(high, refills=high and bool(last)),
                    x.special("swap", waiting[0], x.ACCUMULATOR),
                ]
                waiting.append(waiting.pop(0))
    code += [x.load_cell(out, PACKED_END), x.add_constant(WEIGHTS, WEIGHTS, TRIP * tile.pitch - moved)]
    code += [x.branch("!=", PACKED, out, top), x.special("read", WORDS[0], x.ACCUMULATOR)]
    code += [x.load_cell(out, COLUMN_OUT), x.load_cell(WEIGHTS, COLUMN), *_add_sums(tile, WORDS[0], out)]
    return [*code, x.add_constant(WEIGHTS, WEIGHTS, 4)]


def _preparations(tile: Run) -> list[bytes]:
    """What is done to the eight words before each pair of sums."""
    masked = b"".join(x.operate("&", word, word, MASK) for word in WORDS)
    if _flips(tile):
        return [b"".join(x.operate("^", word, word, FLIP) for word in WORDS), masked]
    return [b""] if tile.wide else [b"".join(x.shift(">>", word, word, 8) for word in WORDS) + masked, masked]


def _products(high: bool, refills: bool) -> bytes:
    code = b""
    for index, word in enumerate(WORDS):
        held = 2 * HOLDERS[index // 2] + index % 2
        if refills and index >= 4:
            code += x.multiply_and_hold_next(word, high, held, HOLDERS[index - 4], PACKED)
        else:
            code += x.multiply_held(word, high, held)
    return code


def _add_sums(tile: Run, first: int, out: int) -> Code:
    """`first` and SUMS hold the sums by turn: with byte weights, those of bytes 1, 3, 0 and 2."""
    sums = (first, SUMS[0]) if tile.wide else (SUMS[1], first, SUMS[2], SUMS[0])
    olds, excess = WORDS[4:][: len(sums)], WORDS[1]
    code: Code = [x.load("i", old, out, 4 * index) for index, old in enumerate(olds)]
    if _flips(tile):
        code.append(x.load_cell(excess, EXCESS))
        for low, both in (sums[:2], sums[2:]):
            code += [
                x.operate("-", both, both, low),
                x.shift(">>", both, both, 8),
                x.operate("+", both, both, excess),
            ]
    for index, (old, total) in enumerate(zip(olds, sums, strict=True)):
        code += [x.operate("+", old, old, total), x.store(4, old, out, 4 * index)]
    return [*code, x.add_constant(out, out, 4 * len(sums))]
