"""`Run` for Xtensa, on the MAC16 unit.

The inputs are copied to the stack as 16-bit halves, from where the multiplies load them for nothing. One word
from each of eight rows then serves four sums, or two if the weights are wide, which take turns in the
accumulator. The inputs that do not fill a trip of that loop go first, as a list.

A half holds two bytes. With its top bit flipped it is low + 256 * (high - 128), and with a mask it is low. So
the upper byte's true sum, which fits 24 bits, is the difference of those two sums over 256.
"""

from midge.compiler.assemble import Code, Label
from midge.compiler.machine import Run
from midge.compiler.xtensa import encode as x
from midge.compiler.xtensa import listed
from midge.planner.program import ITEM_BYTES

WORDS, SUMS, (FLIP, MASK, WEIGHTS), PACKED = range(2, 10), range(10, 13), range(13, 16), x.RETURN_ADDRESS
TRIP = 24  # rows: four sums that pass through three registers are back in place after three times eight
BATCH = 16 * TRIP  # inputs on the stack at once
HOLDERS = (2, 3, 0, 1)  # the m registers by turn: only a multiply from m0 or m1 can load another
# The frame starts with a list and its arguments. Then the same cells hold a batch, backwards, above the four
# words that the multiplies load in advance: so their pointer ends at the stack pointer.
LIST, BUFFER = listed.TRIPS + 1, len(HOLDERS)
CELLS = range(BUFFER + BATCH // 2, BUFFER + BATCH // 2 + 10)
RETURN, START, END, ROW, OUT, OUT_END, EXCESS, BATCH_TOP, COLUMN, COLUMN_OUT = CELLS


def routine(tile: Run, sum_listed: Label) -> Code:
    """Called with a window, so that its buffer takes stack only while it runs."""
    start, end, out = WORDS[0], WORDS[1], WORDS[3]
    batch, column, done = Label(), Label(), Label()
    code: Code = [x.entry(CELLS.stop), x.store_cell(x.RETURN_ADDRESS, RETURN), x.store_cell(end, END)]
    code += [*_list_odd_inputs(tile), listed.prepare(tile.outputs), x.call(sum_listed)]
    code += [] if tile.wide else [x.constant(FLIP, 0x80008000), x.constant(MASK, 0x00FF00FF)]
    code += [batch, x.load_cell(start, START), x.load_cell(end, END), x.branch("==", start, end, done)]
    code += [*_pack(tile, start, end), x.load_cell(out, OUT), column, *_column(tile, out)]
    code += [x.load_cell(end, OUT_END), x.operate("-", end, out, end), x.branch_constant("<", end, 0, column)]
    code += [x.constant(end, 0), x.store_cell(end, EXCESS), x.jump(batch)]
    return [*code, done, x.load_cell(x.RETURN_ADDRESS, RETURN), x.RETURN_WINDOWED]


def _list_odd_inputs(tile: Run) -> Code:
    """Share the arguments out between the list and the batches."""
    (start, end, row, out, excess, count, value, entry), (offset, total, _) = WORDS, SUMS
    size = ITEM_BYTES[tile.typecode]
    code: Code = [x.store_cell(row, listed.ROW), x.store_cell(out, listed.OUT)]
    code += [x.add_constant(value, out, 4 * tile.outputs), x.store_cell(value, OUT_END)]
    # Words start at the boundary below the weights, which may lie anywhere, and their sums as many places early.
    code += [x.extract(value, row, 0, 2), x.negate(value, value), x.operate("+", row, row, value)]
    code += [x.add_shifted(out, value, 2, out), x.store_cell(out, OUT)]
    code += [x.operate("-", count, end, start), x.constant(value, TRIP * size)]
    code += [x.operate("%", count, count, value), x.shift(">>", count, count, size - 1)]
    code += [x.constant(offset, 0), x.constant(total, 0)]
    code += [x.add_constant(entry, x.SP, 4 * LIST), x.store_cell(entry, listed.START)]
    body = x.load(tile.typecode, value, start) + x.add_constant(start, start, size)
    body += x.store(4, offset, entry, 4) + x.add_constant(offset, offset, tile.pitch)
    body += x.add_constant(value, value, -tile.zero) + x.store(4, value, entry)
    body += x.operate("+", total, total, value) + x.add_constant(entry, entry, listed.ENTRY_BYTES)
    code += [*x.loop(count, body), x.store_cell(entry, listed.END), x.store_cell(start, START)]
    code += [x.operate("+", row, row, offset), x.store_cell(row, ROW)]
    code += [x.shift("<<", total, total, 7), x.store_cell(total, listed.EXCESS)]
    return [*code, x.operate("-", excess, excess, total), x.store_cell(excess, EXCESS)]


def _pack(tile: Run, start: int, end: int) -> Code:
    """Copy a batch of inputs to the buffer, point WEIGHTS at their rows, and move START and ROW past them."""
    size, values, (count, packed, spare) = ITEM_BYTES[tile.typecode], WORDS[2:], SUMS
    copies = TRIP // 2 if tile.zero or tile.typecode == "b" else TRIP  # as many as a loop has room for
    code: Code = [x.operate("-", count, end, start), x.shift(">>", count, count, size - 1)]
    code += [x.constant(spare, BATCH), x.operate("min", count, count, spare)]
    code += [x.load_cell(WEIGHTS, ROW), x.constant(spare, tile.pitch), x.operate("*", spare, spare, count)]
    code += [x.operate("+", spare, spare, WEIGHTS), x.store_cell(spare, ROW)]
    code += [x.add_shifted(packed, count, 1, x.SP), x.add_constant(packed, packed, 4 * BUFFER)]
    code += [x.store_cell(packed, BATCH_TOP), x.constant(spare, copies), x.operate("//", count, count, spare)]
    body = [x.add_constant(packed, packed, -2 * copies)]
    for first in range(0, copies, len(values)):
        body += [
            x.load(tile.typecode, value, start, size * index) for index, value in enumerate(values, first)
        ]
        body += [x.add_constant(value, value, -tile.zero) for value in values]
        body += [
            x.store(2, value, packed, 2 * (copies - index)) for index, value in enumerate(values, first + 1)
        ]
    body.append(x.add_constant(start, start, copies * size))
    return [*code, *x.loop(count, b"".join(body)), x.store_cell(start, START)]


def _column(tile: Run, out: int) -> Code:
    """Add a batch's products with the words at WEIGHTS to the sums at `out`, and move both on."""
    code: Code = [
        x.store_cell(WEIGHTS, COLUMN),
        x.store_cell(out, COLUMN_OUT),
        x.load_cell(PACKED, BATCH_TOP),
    ]
    code += [x.hold_next(m, PACKED) for m in HOLDERS]
    current, spare, top = WORDS[0], WORDS[1], Label()
    # By turn, they are the flipped halves' and then the masked halves'.
    turns = (current, SUMS[0]) if tile.wide else (current, *SUMS)
    sums = turns if tile.wide else (turns[2], turns[0], turns[3], turns[1])
    pairs = [] if tile.wide else list(zip(turns[2:], turns[:2], strict=True))
    code += [x.load("i", total, out, 4 * index) for index, total in enumerate(sums)]
    code += [] if tile.wide else [x.load_cell(spare, EXCESS)]
    for low, high in pairs:
        code += [
            x.operate("-", low, low, spare),
            x.shift("<<", high, high, 8),
            x.operate("+", high, high, low),
        ]
    code += [x.special("write", current, x.ACCUMULATOR), top, *_trip(tile, list(turns[1:]))]
    code += [x.operate("-", spare, PACKED, x.SP), x.branch_constant("!=", spare, 0, top)]
    code += [
        x.load_cell(out, COLUMN_OUT),
        x.load_cell(WEIGHTS, COLUMN),
        x.special("read", current, x.ACCUMULATOR),
    ]
    for low, high in pairs:
        code += [x.operate("-", high, high, low), x.shift(">>", high, high, 8)]
    code += [x.store(4, total, out, 4 * index) for index, total in enumerate(sums)]
    return [*code, x.add_constant(out, out, 4 * len(sums)), x.add_constant(WEIGHTS, WEIGHTS, 4)]


def _trip(tile: Run, waiting: list[int]) -> Code:
    """`waiting` holds the sums that are not in the accumulator, by turn."""
    flip = b"".join(x.operate("^", word, word, FLIP) for word in WORDS)
    mask = b"".join(x.operate("&", word, word, MASK) for word in WORDS)
    changes = [b"", b""] if tile.wide else [flip, b"", mask, b""]  # to the words, before each turn
    code: Code = []
    moved = 0
    for first in range(0, TRIP, len(WORDS)):
        if first:  # never taken: QEMU 7 sees a newly loaded m register only after a branch
            following = Label()
            code += [x.branch("!=", PACKED, PACKED, following), following]
        for row, word in enumerate(WORDS, first):
            if row * tile.pitch - moved >= 1024:
                code.append(x.add_constant(WEIGHTS, WEIGHTS, row * tile.pitch - moved))
                moved = row * tile.pitch
            code.append(x.load("i", word, WEIGHTS, row * tile.pitch - moved))
        for turn, change in enumerate(changes):
            code += [change, *_products(high=turn % 2 == 1, refills=turn == len(changes) - 1)]
            code.append(x.special("swap", waiting[0], x.ACCUMULATOR))
            waiting = [*waiting[1:], waiting[0]]
    return [*code, x.add_constant(WEIGHTS, WEIGHTS, TRIP * tile.pitch - moved)]


def _products(high: bool, refills: bool) -> list[bytes]:
    """One half of each word times its input. The last four multiplies may load the next eight inputs."""
    code = []
    for index, word in enumerate(WORDS):
        held = 2 * HOLDERS[index // 2] + 1 - index % 2
        if refills and index >= len(HOLDERS):
            code.append(x.multiply_and_hold_next(word, high, held, HOLDERS[index - len(HOLDERS)], PACKED))
        else:
            code.append(x.multiply_held(word, high, held))
    return code
