"""The multiply-accumulate loops for Thumb.

A word W holds four byte weights. Summing x*W, x*(W>>8), x*(W>>16) and x*(W>>24) needs no masks, and each true
sum is one of those less 256 times the next. Eight sums stay in registers while all the inputs go by.

Frozen bytes may lie at any address, and the M0+ faults on an unaligned word. So the loops start at the word
boundary below the weights, and write their sums as many places early.
"""

from dataclasses import replace

from midge.compiler.assemble import Code, Label
from midge.compiler.machine import Listed, Run
from midge.compiler.thumb import encode as t
from midge.planner.program import ITEM_BYTES

SOURCE, VALUE, WORD, NEXT_WORD, PRODUCT, WEIGHTS = range(6)
SUMS = (6, 7, 8, 9, 10, 11, 12, t.LR)
# Stack cells: the return address comes first, and then the caller's arguments and the cells that follow them.
START, END, ROW, OUT, OUT_END, SKIP = range(1, 7)
COPIES = {Listed: 4, Run: 8}  # inputs in one trip of the loop


def prepare(tile: Listed | Run) -> tuple[bytes, Listed | Run]:
    """What a caller runs first, and the routine that it then calls, which layers of any width share."""
    return t.constant(VALUE, tile.outputs), replace(tile, outputs=0)


def routine(tile: Listed | Run) -> Code:
    copies, words = COPIES[type(tile)], 4 if tile.wide else 2
    code: Code = [t.push(t.LR), t.load_cell(WEIGHTS, ROW), t.load_cell(WORD, OUT)]
    code += [t.shift("<<", VALUE, VALUE, 2), t.add(VALUE, VALUE, WORD), t.store_cell(VALUE, OUT_END)]
    if not tile.wide:
        code += [t.shift("<<", PRODUCT, WEIGHTS, 30), t.shift(">>>", PRODUCT, PRODUCT, 30)]
        code += [t.subtract(WEIGHTS, WEIGHTS, PRODUCT), t.shift("<<", PRODUCT, PRODUCT, 2)]
        code += [t.subtract(WORD, WORD, PRODUCT), t.store_cell(WORD, OUT)]
    code += _count_skipped(tile, copies)
    whole, half, check, done = Label(), Label(), Label(), Label()
    code += [t.jump(check), whole, *_block(tile, words, copies), t.add_constant(WEIGHTS, WEIGHTS, 4 * words)]
    # WORD is where the next sum goes. Eight at a time while more than four are left, and then four.
    code += [t.store_cell(WORD, OUT), check, t.load_cell(VALUE, OUT_END), t.subtract(VALUE, VALUE, WORD)]
    code += [t.compare_constant(VALUE, 16), t.branch(">", whole), t.compare_constant(VALUE, 0)]
    code += [t.branch(">", half), done, t.pop(t.PC), half, *_block(tile, words // 2, copies), t.pop(t.PC)]
    return code


def _count_skipped(tile: Listed | Run, copies: int) -> Code:
    """How many copies of the loop's body its first trip leaves out: all of them for an empty list."""
    size = 8 if isinstance(tile, Listed) else ITEM_BYTES[tile.typecode]
    some = Label()
    code: Code = [t.load_cell(SOURCE, START), t.load_cell(PRODUCT, END), t.constant(VALUE, copies)]
    code += [t.subtract(PRODUCT, SOURCE, PRODUCT), t.branch("==", some)]
    spare = 32 - (size * copies - 1).bit_length()
    code += [
        t.shift("<<", VALUE, PRODUCT, spare),
        t.shift(">>>", VALUE, VALUE, 32 - (copies - 1).bit_length()),
    ]
    code += [some, t.store_cell(VALUE, SKIP)]
    if isinstance(tile, Run):  # its copies read at fixed offsets, so the start moves back to match
        code += [
            t.shift("<<", VALUE, VALUE, size - 1),
            t.subtract(SOURCE, SOURCE, VALUE),
            t.store_cell(SOURCE, START),
        ]
    return code


def _block(tile: Listed | Run, words: int, copies: int) -> Code:
    """The sums for `words` words of every row."""
    sums = SUMS[: words * (2 if tile.wide else 4)]
    bodies = [_input(tile, copy, words, sums) for copy in range(copies)]
    code: Code = [t.constant(sums[0], 0), *(t.move(register, sums[0]) for register in sums[1:])]
    code += [t.load_cell(SOURCE, START)]
    if isinstance(tile, Run):
        code += [t.store_cell(WEIGHTS, ROW)]
    code += [t.load_cell(PRODUCT, SKIP), t.constant(WORD, len(bodies[0])), t.operate("*", PRODUCT, WORD)]
    top = Label()
    # Reading pc gives the address two instructions on, hence the one that is never run.
    code += [t.add(t.PC, t.PC, PRODUCT), t.move(0, 1), top, *bodies]
    if isinstance(tile, Run):
        code += [t.add_constant(SOURCE, SOURCE, copies * ITEM_BYTES[tile.typecode])]
    code += [t.load_cell(PRODUCT, END), t.compare(SOURCE, PRODUCT), t.branch("!=", top)]
    if isinstance(tile, Run):
        code += [t.load_cell(WEIGHTS, ROW)]
    code += [t.load_cell(WORD, OUT)]
    for first in range(0, len(sums), 4):
        code += _write(sums[first : first + 4], tile.wide)
    return code


def _input(tile: Listed | Run, copy: int, words: int, sums: tuple[int, ...]) -> bytes:
    """One input times its row."""
    if isinstance(tile, Listed):
        row = NEXT_WORD
        code = t.load_many(SOURCE, VALUE, row) + t.add(row, row, WEIGHTS)
    else:
        row, size = WEIGHTS, ITEM_BYTES[tile.typecode]
        code = t.load(size, VALUE, SOURCE, copy * size)
        code += t.extend("b", VALUE, VALUE) if tile.typecode == "b" else b""
        code += _add(VALUE, -tile.zero)
    share = len(sums) // words
    if isinstance(tile, Run):
        for first in range(0, words, 2):
            pair = (WORD, NEXT_WORD)[: words - first]
            code += t.load_many(row, *pair)
            for index, word in enumerate(pair, first):
                code += _multiply(word, sums[index * share : (index + 1) * share])
        return code + _add(WEIGHTS, tile.pitch - 4 * words)
    for index in range(words - 2):
        code += t.load(4, WORD, row, 4 * index + 8) + _multiply(WORD, sums[(index + 2) * share :][:share])
    code += t.load_many(row, WORD, NEXT_WORD) if words > 1 else t.load(4, WORD, row)
    for index, word in enumerate((WORD, NEXT_WORD)[:words]):
        code += _multiply(word, sums[index * share : (index + 1) * share])
    return code


def _add(register: int, value: int) -> bytes:
    if abs(value) < 256:
        return t.add_constant(register, register, value) if value else b""
    return t.constant(PRODUCT, value) + t.add(register, register, PRODUCT)


def _multiply(word: int, sums: tuple[int, ...]) -> bytes:
    def accumulate(total: int, factor: int) -> bytes:
        return t.operate("*", factor, VALUE) + t.add(total, total, factor)

    if len(sums) == 2:
        low = t.extend("h", PRODUCT, word) + accumulate(sums[0], PRODUCT)
        return low + t.shift(">>", word, word, 16) + accumulate(sums[1], word)
    upper = [t.shift(">>>", PRODUCT, word, 8 * lane) + accumulate(sums[lane], PRODUCT) for lane in (1, 2, 3)]
    return b"".join(upper) + accumulate(sums[0], word)


def _write(sums: tuple[int, ...], wide: bool) -> Code:
    """Store four sums at WORD, and move it on."""
    spare = (SOURCE, VALUE, NEXT_WORD, PRODUCT)
    code: Code = [t.move(low, total) for low, total in zip(spare, sums, strict=True)]
    if not wide:
        for low, upper in zip(spare, spare[1:], strict=False):
            code += [t.shift("<<", SUMS[0], upper, 8), t.subtract(low, low, SUMS[0])]
    return [*code, t.store_many(WORD, *spare)]
