"""The multiply-accumulate loops for Thumb.

Four byte weights take three multiplies and no masks. A word W of them is multiplied as it is, with its bytes
reversed, and shifted down by 16. The three 32-bit totals are mixtures of the four true sums; as those fit
24 bits each, nothing is lost, and `_unmix` solves for them once all the inputs have gone by.

Frozen bytes may lie at any address, and the M0+ faults on an unaligned word. So the loops start at the
boundary below the weights, and write their sums as many places early.
"""

from dataclasses import replace

from midge.compiler.assemble import Code, Label
from midge.compiler.machine import Listed, Run
from midge.compiler.thumb import encode as t
from midge.planner.program import ITEM_BYTES

SOURCE, VALUE, WORD, NEXT_WORD, PRODUCT, WEIGHTS = range(6)
TOTALS = (6, 7, 8, 9, 10, 11)
SOURCE_END, SKIPPED = 12, t.LR
# Stack cells: the return address comes first, and then the caller's arguments and the cells that follow them.
START, END, ROW, OUT, EXCESS, OUT_END, WHOLE_SEED, HALF_SEED = range(1, 9)
COPIES = {Listed: 4, Run: 8}  # inputs in one trip of the loop


def prepare(tile: Listed | Run) -> tuple[bytes, Listed | Run]:
    """What a caller runs first, and the routine that it then calls, which layers of any width share."""
    # Where rows are whole 8-byte lines of the flash cache, starting at a line saves half the misses.
    boundary = 8 if -tile.outputs % 8 < 4 else 4
    setup = t.constant(VALUE, 4 * tile.outputs) + (b"" if tile.wide else t.constant(PRODUCT, boundary - 1))
    return setup, replace(tile, outputs=0)


def routine(tile: Listed | Run) -> Code:
    words = 3 if tile.wide else 2
    code: Code = [t.push(t.LR), t.load_cell(WEIGHTS, ROW), t.load_cell(WORD, OUT)]
    code += [t.add(VALUE, VALUE, WORD), t.store_cell(VALUE, OUT_END)]
    if not tile.wide:
        code += [_align(), _seeds()]
    code += _count_skipped(tile)
    whole, last = Label(), Label()
    # WORD is where the next sum goes. Whole blocks while more than four are left, and then a block of four.
    left = t.load_cell(VALUE, OUT_END) + t.subtract(VALUE, VALUE, WORD) + t.compare_constant(VALUE, 16)
    code += [left, t.branch("<=", last), whole, t.store_cell(WORD, OUT), *_block(tile, words)]
    code += [t.add_constant(WEIGHTS, WEIGHTS, 4 * words), left, t.branch(">", whole)]
    code += [t.compare_constant(VALUE, 0), t.branch(">", last), t.pop(t.PC)]
    return [*code, last, t.store_cell(WORD, OUT), *_block(tile, words - 1), t.pop(t.PC)]


def _align() -> bytes:
    back = t.operate("&", PRODUCT, WEIGHTS) + t.subtract(WEIGHTS, WEIGHTS, PRODUCT)
    return back + t.shift("<<", PRODUCT, PRODUCT, 2) + t.subtract(WORD, WORD, PRODUCT)


def _seeds() -> bytes:
    """The totals start as if each of their sums were minus the excess."""
    code = t.load_cell(VALUE, EXCESS) + t.operate("negate", VALUE, VALUE)
    for bits, cell in (8, HALF_SEED), (16, WHOLE_SEED):
        code += t.shift("<<", PRODUCT, VALUE, bits) + t.add(VALUE, VALUE, PRODUCT) + t.store_cell(VALUE, cell)
    return code


def _count_skipped(tile: Listed | Run) -> Code:
    """How many copies of the loop's body its first trip leaves out: all of them for an empty list."""
    copies, size = COPIES[type(tile)], 8 if isinstance(tile, Listed) else ITEM_BYTES[tile.typecode]
    counted = Label()
    code: Code = [t.load_cell(SOURCE, START), t.load_cell(PRODUCT, END), t.move(SOURCE_END, PRODUCT)]
    code += [t.constant(VALUE, copies), t.subtract(PRODUCT, SOURCE, PRODUCT), t.branch("==", counted)]
    code += [t.shift("<<", VALUE, PRODUCT, 32 - (size * copies - 1).bit_length())]
    code += [t.shift(">>>", VALUE, VALUE, 32 - (copies - 1).bit_length()), counted, t.move(SKIPPED, VALUE)]
    if isinstance(tile, Run):  # its copies read at fixed offsets, so the start moves back to match
        code += [t.shift("<<", VALUE, VALUE, size - 1), t.subtract(SOURCE, SOURCE, VALUE)]
        code += [t.store_cell(SOURCE, START)]
    return code


def _block(tile: Listed | Run, words: int) -> Code:
    """The sums for `words` words of every row."""
    share = 2 if tile.wide else 3
    totals = [TOTALS[word * share : (word + 1) * share] for word in range(words)]
    bodies = [_input(tile, copy, totals) for copy in range(COPIES[type(tile)])]
    if tile.wide:
        code: Code = [t.constant(TOTALS[0], 0), *(t.move(total, TOTALS[0]) for total in TOTALS[: 2 * words])]
    else:
        code = [t.load_cell(TOTALS[0], WHOLE_SEED), t.load_cell(VALUE, HALF_SEED)]
        code += [
            t.move(*pair) for own in totals for pair in zip(own, (TOTALS[0], TOTALS[0], VALUE), strict=True)
        ]
    if isinstance(tile, Run):
        code += [t.store_cell(WEIGHTS, ROW)]
    code += [t.load_cell(SOURCE, START), t.move(PRODUCT, SKIPPED), t.constant(WORD, len(bodies[0]))]
    top = Label()
    # Reading pc gives the address two instructions on, hence the one that is never run.
    code += [t.operate("*", PRODUCT, WORD), t.add(t.PC, t.PC, PRODUCT), t.move(0, 1), top, *bodies]
    if isinstance(tile, Run):
        code += [t.add_constant(SOURCE, SOURCE, len(bodies) * ITEM_BYTES[tile.typecode])]
    code += [t.compare(SOURCE, SOURCE_END), t.branch("!=", top), t.load_cell(WORD, OUT)]
    if isinstance(tile, Run):
        code += [t.load_cell(WEIGHTS, ROW)]
    return [*code, *map(_write if tile.wide else _unmix, totals)]


def _input(tile: Listed | Run, copy: int, totals: list[tuple[int, ...]]) -> bytes:
    """One input times its row."""
    if isinstance(tile, Listed):
        row = NEXT_WORD
        code = t.load_many(SOURCE, VALUE, row) + t.add(row, row, WEIGHTS)
    else:
        row, size = WEIGHTS, ITEM_BYTES[tile.typecode]
        code = t.load(size, VALUE, SOURCE, copy * size)
        code += t.extend("b", VALUE, VALUE) if tile.typecode == "b" else b""
        code += _add(VALUE, -tile.zero)
    if len(totals) % 2:
        code += t.load(4, WORD, row, 4 * len(totals) - 4) + _multiply(WORD, totals[-1])
    if len(totals) > 1:
        code += (
            t.load_many(row, WORD, NEXT_WORD) + _multiply(WORD, totals[0]) + _multiply(NEXT_WORD, totals[1])
        )
    return code + (_add(WEIGHTS, tile.pitch - 8 * (len(totals) > 1)) if isinstance(tile, Run) else b"")


def _add(register: int, value: int) -> bytes:
    if abs(value) < 256:
        return t.add_constant(register, register, value) if value else b""
    return t.constant(PRODUCT, value) + t.add(register, register, PRODUCT)


def _multiply(word: int, totals: tuple[int, ...]) -> bytes:
    def accumulate(total: int, factor: int) -> bytes:
        return t.operate("*", factor, VALUE) + t.add(total, total, factor)

    if len(totals) == 2:
        low = t.extend("h", PRODUCT, word) + accumulate(totals[0], PRODUCT)
        return low + t.shift(">>", word, word, 16) + accumulate(totals[1], word)
    backward = t.reverse_bytes(PRODUCT, word) + accumulate(totals[1], PRODUCT)
    upper = t.shift(">>>", PRODUCT, word, 16) + accumulate(totals[2], PRODUCT)
    return backward + upper + accumulate(totals[0], word)


def _write(totals: tuple[int, ...]) -> bytes:
    return t.move(SOURCE, totals[0]) + t.move(VALUE, totals[1]) + t.store_many(WORD, SOURCE, VALUE)


def _unmix(totals: tuple[int, ...]) -> bytes:
    """Store the sums a, b, c, d at WORD. With n for 256 and all modulo n^4, the totals are
    a + bn + cn^2 + dn^3, then d + cn + bn^2 + an^3, then c + dn."""
    a, b, c, d, whole, backward = SOURCE, VALUE, NEXT_WORD, PRODUCT, *TOTALS[:2]
    steps = [
        t.move(whole, totals[0]) + t.move(backward, totals[1]) + t.move(d, totals[2]),
        t.shift("<<", a, d, 16) + t.subtract(b, whole, a),  # a + bn
        t.shift("<<", c, d, 8) + t.subtract(a, backward, c),  # d, in the low half
        t.shift("<<", a, a, 16) + t.subtract(c, c, a),  # cn
        t.subtract(backward, backward, c) + t.shift(">>", c, c, 8),
        t.subtract(d, d, c) + t.shift(">>", d, d, 8),
        t.subtract(backward, backward, d),  # bn^2 + an^3
        t.shift("<<", a, b, 8) + t.subtract(a, a, backward),  # an - an^3
        t.shift("<<", whole, a, 16) + t.add(a, a, whole) + t.shift(">>", a, a, 8),
        t.subtract(b, b, a) + t.shift(">>", b, b, 8),
    ]
    return b"".join(steps) + t.store_many(WORD, a, b, c, d)
