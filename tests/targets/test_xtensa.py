"""The Xtensa back end: its encodings against capstone, and its code under qemu-xtensa."""

import struct
from contextlib import closing
from functools import partial
from itertools import product

import capstone
import numpy as np
import pytest

from midge.compiler.assemble import Label, assemble
from midge.compiler.machine import PARAMETER_CELLS, RESULT_CELL, Cell, Instruction, Register
from midge.compiler.tree import COMPARISONS
from midge.targets.tile import Listed, Run
from midge.targets.xtensa import encode
from midge.targets.xtensa.machine import Xtensa
from midge.targets.xtensa.run import XTENSA_TILES
from rig import bare
from rig.bare import qemu
from rig.bare.heap import Heap
from support.answers import simulated
from support.graphs import random_model

DISASSEMBLER = capstone.Cs(capstone.CS_ARCH_XTENSA, capstone.CS_MODE_XTENSA_ESP32)
REGISTERS = (0, 5, 10, 15)
HERE = 1 << 20
BRANCHES = {"==": "beq", "!=": "bne", "<": "blt", ">=": "bge"}
OPPOSITES = {"beq": "bne", "bne": "beq", "blt": "bge", "bge": "blt"}


def read(code):
    """Each instruction as words, with numbers in decimal and without the mark of a 16-bit form."""
    instructions = list(DISASSEMBLER.disasm(code, 0))
    assert sum(instruction.size for instruction in instructions) == len(code)
    words = [
        [i.mnemonic.removesuffix(".n"), *i.op_str.replace(",", "").replace(". ", "").split()]
        for i in instructions
    ]
    return "; ".join(" ".join(w if w[0].isalpha() else str(int(w, 0)) for w in line) for line in words)


def shortest(jump, distance, here=HERE):
    return read(next(filter(None, (form(here, here + distance) for form in jump.forms))))


def around_powers(bits):
    return sorted(
        {sign * (1 << bit) + step for sign in (1, -1) for bit in range(bits) for step in (-1, 0, 1)}
    )


def test_operations_on_registers():
    names = {"+": "add", "-": "sub", "*": "mull", "//": "quos", "%": "rems", "&": "and", "^": "xor"}
    for t, a, b in product(REGISTERS, repeat=3):
        for op, name in (names | {"min": "min", "max": "max"} | ({"|": "or"} if a != b else {})).items():
            assert read(encode.operate(op, t, a, b)) == f"{name} a{t} a{a} a{b}"
        assert read(encode.operate("<<", t, a, b)) == f"ssl a{b}; sll a{t} a{a}"
        assert read(encode.operate(">>", t, a, b)) == f"ssr a{b}; sra a{t} a{a}"
        assert read(encode.negate(t, a)) == f"neg a{t} a{a}"
        assert read(encode.move(t, a)) == f"mov a{t} a{a}" * (t != a)
        for bits in (1, 2, 3):
            assert read(encode.add_shifted(t, a, bits, b)) == f"addx{1 << bits} a{t} a{a} a{b}"


def test_shifts_and_fields():
    for t, s, bits in product(REGISTERS, REGISTERS, range(1, 32)):
        assert read(encode.shift("<<", t, s, bits)) == f"slli a{t} a{s} {bits}"
        assert read(encode.shift(">>", t, s, bits)) == f"srai a{t} a{s} {bits}"
        width = min(16, 32 - bits)
        assert read(encode.extract(t, s, bits, width)) == f"extui a{t} a{s} {bits} {width}"


def evaluate(code, registers):
    for name, target, *sources in (line.split() for line in read(code).split("; ") if line):
        values = [registers[source] if source[0] == "a" else int(source) for source in sources]
        assert name in ("mov", "movi", "addi", "addmi", "slli")
        registers[target] = (values[0] << values[1] if name == "slli" else sum(values)) % (1 << 32)
    return registers


def test_constants():
    drawn = np.random.default_rng(0).integers(-1 << 31, 1 << 31, 1500) >> np.arange(1500) % 24
    values = [*around_powers(33), *range(-130, 130), 32639, 32640, *drawn.tolist()]
    body = [Instruction("move", Register(2), (Cell(PARAMETER_CELLS[0]),))]
    for value in values:
        if not encode.constant(9, value).startswith(
            encode.constant(9, 47)
        ):  # capstone takes that for break.n
            assert evaluate(encode.constant(9, value), {}) == {"a9": value % (1 << 32)}
        if abs(value) < 1 << 17:
            assert evaluate(encode.add_constant(3, 12, value), {"a12": 7})["a3"] == (7 + value) % (1 << 32)
        body += [
            Instruction("move", Register(9), (value,)),
            Instruction("store", None, (Register(9), Register(2), 0), "i"),
        ]
        body.append(Instruction("+", Register(2), (Register(2), 4)))
    with Heap() as heap, emulated(heap, body) as core:
        made = heap.place(bytes(4 * len(values)))
        core.call(made, 0, 0, 0)
        assert heap.read(made, 4 * len(values)) == np.array(values).astype("<u4").tobytes()


def test_loads_and_stores():
    for r, base, index in product(REGISTERS, REGISTERS, (0, 1, 15, 16, 255)):
        for typecode, name, size in [
            ("B", "l8ui", 1),
            ("H", "l16ui", 2),
            ("h", "l16si", 2),
            ("i", "l32i", 4),
        ]:
            place = f"a{r} a{base} {index * size}"
            assert read(encode.load(typecode, r, base, index * size)) == f"{name} {place}"
            assert read(encode.store(size, r, base, index * size)) == f"s{8 * size}i {place}"
        assert read(encode.load("b", r, base, index)) == f"l8ui a{r} a{base} {index}; sext a{r} a{r} 7"
        assert (
            read(encode.load_cell(r, index) + encode.store_cell(r, index))
            == f"l32i a{r} a1 {4 * index}; s32i a{r} a1 {4 * index}"
        )


def test_mac16():
    specials = {encode.ACCUMULATOR: "acclo"} | {
        number: f"m{m}" for m, number in enumerate(encode.MAC_REGISTERS)
    }
    for r, (action, name), number in product(
        REGISTERS, [("read", "rsr"), ("write", "wsr"), ("swap", "xsr")], specials
    ):
        assert read(encode.special(action, r, number)) == f"{name} a{r} {specials[number]}"
    for r, other, adds, high, held in product(REGISTERS, REGISTERS, (False, True), (False, True), range(8)):
        name, half, m, held_half = "mula" if adds else "mul", "lh"[high], held // 2, "lh"[held % 2]
        assert read(encode.multiply(r, other, adds)) == f"{name}.aa.ll a{r} a{other}"
        expected = f"da.{held_half}{half} m{m} a{r}" if m < 2 else f"ad.{half}{held_half} a{r} m{m}"
        assert read(encode.multiply_held(r, high, held, adds)) == f"{name}.{expected}"
        assert read(encode.hold_next(m, other)) == f"lddec m{m} a{other}"
        both = encode.multiply_and_hold_next(r, high, held % 4, m, other)
        assert read(both) == f"mula.da.{held_half}{half}.lddec m{m} a{other} m{m % 2} a{r}"


def test_calls_and_frames():
    assert read(encode.RETURN + encode.RETURN_WINDOWED + encode.call_register(13)) == "ret; retw; callx8 a13"
    for cells, size in [(0, 32), (1, 48), (4, 48), (5, 64), (255, 1056)]:
        assert read(encode.entry(cells)) == f"entry a1 {size}"
    for distance, skew in product(around_powers(17), range(4)):
        assert shortest(encode.jump(Label()), distance) == f"j {distance}"
        for windowed, name in [
            (False, "call0"),
            (True, "call8"),
        ]:  # counted from the word that holds the call
            assert (
                shortest(encode.call(Label(), windowed), 4 * distance - skew, HERE + skew)
                == f"{name} {4 * distance}"
            )


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_branches(comparison):
    def expected(name, suffix, operands, distance, reach):
        if -reach <= distance - 4 < reach:
            return f"{name}{suffix} {operands} {distance}"
        return f"{OPPOSITES[name]}{suffix} {operands} 6; j {distance - 3}"

    constants = [value for value in range(-3, 260) if Xtensa().takes(comparison, value)]
    assert len(constants) == 17
    for distance in (step + 4 for step in around_powers(14)):
        swapped = comparison not in BRANCHES
        name = BRANCHES[{">": "<", "<=": ">="}.get(comparison, comparison)]
        code = shortest(encode.branch(comparison, 3, 12, Label()), distance)
        assert code == expected(name, "", "a12 a3" if swapped else "a3 a12", distance, 128)
        name = OPPOSITES[name] if swapped else name
        for value in constants:
            limit = value + swapped
            form = ("i", f"a9 {limit}", distance, 128) if limit else ("z", "a9", distance, 2048)
            assert shortest(encode.branch_constant(comparison, 9, value, Label()), distance) == expected(
                name, *form
            )


def test_a_loop_starts_within_one_word():
    for before, size in product(range(4), (2, 3, 256)):
        code, _ = assemble([bytes(before), *encode.loop(7, bytes(size))])
        start = len(code) - size
        assert start % 4 + 3 <= 4 and code[before : start - 3] in (b"", encode.NOP)
        assert read(code[start - 3 : start]) == f"loopnez a7 {size + 3}"


def emulated(heap, body):
    code, _ = assemble(Xtensa().function(body, RESULT_CELL + 1))
    return closing(qemu.Xtensa(code, heap, [], count=False, timeout=30))


@pytest.mark.parametrize(("comparison", "moves_left"), list(product(COMPARISONS, (False, True))))
def test_a_branch_around_a_move_keeps_its_meaning(comparison, moves_left):
    left, right, skip = Register(6), Register(7), Label()
    target, source = (left, right) if moves_left else (right, left)
    body = [
        Instruction("move", r, (Cell(cell),)) for r, cell in zip((left, right), PARAMETER_CELLS, strict=False)
    ]
    body += [
        Instruction("branch", None, (left, right), (comparison, skip)),
        Instruction("move", target, (source,)),
    ]
    body += [Instruction("label", detail=skip), Instruction("move", Cell(RESULT_CELL), (target,))]
    with Heap() as heap, emulated(heap, body) as core:
        for a, b in product((-5, 3), repeat=2):
            expected = a if COMPARISONS[comparison](a, b) == moves_left else b
            assert core.call(a % (1 << 32), b % (1 << 32), 0, 0)[0] == expected % (1 << 32)


def tile_caller(tile):
    """A function that gives the tile the five words at its first parameter."""
    body = [Instruction("move", Register(2), (Cell(PARAMETER_CELLS[0]),))]
    for cell in range(5):
        body.append(Instruction("load", Register(3), (Register(2), 4 * cell), "i"))
        body.append(Instruction("move", Cell(cell), (Register(3),)))
    return [*body, Instruction("invoke", detail=tile)]


@pytest.mark.parametrize("seed", range(48))
def test_tiles_are_exact_at_every_length_and_the_largest_sums(seed):
    rng = np.random.default_rng(seed)
    listed, wide, typecode = seed % 3 == 0, seed // 12 == 0, "BbHh"[seed % 4]
    outputs = int(rng.choice([*range(1, 20), 45, 130, 1400]))
    width, heaviest = outputs + -outputs % (2 if wide else 4), 32768 if wide else 128
    pitch, lowest = width << wide, -100 * typecode.islower()
    zero = lowest + int(rng.choice([0, 100, 3]))
    tile = partial(
        XTENSA_TILES[wide].call, Listed(outputs) if listed else Run(outputs, pitch, typecode, zero)
    )
    with Heap() as heap, emulated(heap, tile_caller(tile)) as core:
        for count in [*range(not listed, 26), *[48, 384, 385, 408, 800] * (outputs < 200)]:
            top = min(((1 << (30 if wide else 23)) - 1) // (heaviest * max(count, 1)), 32767)
            limits = np.iinfo(typecode)
            low, high = max(zero - top, limits.min), min(zero + top, limits.max)
            x = rng.choice(
                [[low], [high], [low, high], rng.integers(low, high + 1, 9)][rng.integers(4)], count
            )
            weights = rng.integers(-heaviest, heaviest, (count, width))
            if rng.integers(2):
                weights[:] = rng.choice([-heaviest, heaviest - 1], width)
            stored = weights.astype("<h") if wide else (weights + 128).astype("B")
            order = rng.permutation(count)
            given = (
                np.stack([x[order] - zero, order * pitch], 1).astype("<i") if listed else x.astype(typecode)
            )
            start = heap.place(given.tobytes())
            rows = heap.place(stored.tobytes(), skew=0 if wide else int(rng.integers(4)))
            sums = heap.place(rng.bytes(4 * (outputs + 16)), "the sums", writable=True) + 32
            excess = 0 if wide else 128 * int((x - zero).sum())
            core.call(
                heap.place(struct.pack("<5i", start, start + given.nbytes, rows, sums, excess)), 0, 0, 0
            )
            assert (
                np.frombuffer(heap.read(sums, 4 * outputs), "<i").tolist()
                == ((x - zero) @ weights)[:outputs].tolist()
            )
        heap.check()


@pytest.mark.parametrize("seed", range(5000, 5040))
def test_exported_modules_agree_with_the_simulator(seed):
    model = random_model(seed)
    assert bare.answers(model, "xtensawin", skew=seed % 4) == simulated(model)
