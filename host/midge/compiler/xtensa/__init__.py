"""The back end for the ESP32 and the ESP32-S3: Xtensa with register windows, loops and MAC16."""

from typing import Any

from midge.compiler.assemble import Code, Label
from midge.compiler.machine import (
    PARAMETER_CELLS,
    RESULT_CELL,
    Foreign,
    Instruction,
    Listed,
    Machine,
    Register,
    Run,
    is_constant,
    plain,
)
from midge.compiler.tree import COMPARISONS
from midge.compiler.xtensa import encode, listed, run
from midge.compiler.xtensa.shorten import shorten
from midge.planner.program import ITEM_BYTES

# One window's view of the same registers, and its caller's.
_PARAMETERS, _ARGUMENTS = range(2, 6), range(10, 15)


class Xtensa(Machine):
    registers = tuple(map(Register, (*range(2, 16), encode.RETURN_ADDRESS)))

    def takes(self, op: str, constant: int) -> bool:
        if op in COMPARISONS:
            return encode.compares_with(op, constant)
        if op == "&":
            return 0 < constant < 1 << 16 and (constant + 1).bit_count() == 1
        return constant in {"+": range(-32768, 32640), "<<": range(1, 32), ">>": range(1, 32)}.get(op, ())

    def reaches(self, typecode: str, offset: int) -> bool:
        return offset in range(0, 256 * ITEM_BYTES[typecode], ITEM_BYTES[typecode])

    def cost(self, constant: int) -> int:
        return len(encode.constant_steps(0, constant))

    def function(self, body: list[Instruction], cells: int) -> Code:
        code: Code = [encode.entry(cells + 1), encode.store_cell(encode.RETURN_ADDRESS, cells)]
        code += map(encode.store_cell, _PARAMETERS, PARAMETER_CELLS)
        routines: dict[Any, Label] = {}
        for instruction in shorten(body):
            code += _encode(instruction, routines)
        code += [
            encode.load_cell(encode.RETURN_ADDRESS, cells),
            encode.load_cell(_PARAMETERS[0], RESULT_CELL),
        ]
        code += [encode.RETURN_WINDOWED]
        for tile, label in list(routines.items()):
            if isinstance(tile, Run):
                code += [*encode.callable_at(label), *run.routine(tile, _listed(tile, routines))]
        for tile, label in routines.items():
            if isinstance(tile, Listed):
                code += [*encode.callable_at(label), listed.routine(tile.wide)]
        return code


def _listed(tile: Listed | Run, routines: dict[Any, Label]) -> Label:
    return routines.setdefault(Listed(tile.wide, 0), Label())


def _encode(instruction: Instruction, routines: dict[Any, Label]) -> Code:
    target, sources, detail = instruction.target, instruction.sources, instruction.detail
    match instruction.op:
        case "label" | "jump" | "move":
            return plain(instruction, encode)
        case "branch":
            branch = encode.branch_constant if is_constant(sources[1]) else encode.branch
            return [branch(detail[0], sources[0], sources[1], detail[1])]
        case "invoke" if isinstance(detail, Listed):
            return [listed.prepare(detail.outputs), encode.call(_listed(detail, routines))]
        case "invoke":
            arguments = [encode.load_cell(register, cell) for cell, register in enumerate(_ARGUMENTS)]
            if isinstance(detail, Foreign):
                return [*arguments, encode.call_register(_ARGUMENTS[3]), encode.move(target, _ARGUMENTS[0])]
            return [*arguments, encode.call(routines.setdefault(detail, Label()), windowed=True)]
        case "load":
            return [encode.load(detail, target, *sources)]
        case "store":
            return [encode.store(ITEM_BYTES[detail], *sources)]
        case "+<<":
            return [encode.add_shifted(target, sources[0], detail, sources[1])]
        case "negate":
            return [encode.negate(target, sources[0])]
    arithmetic = _with_constant if is_constant(sources[1]) else encode.operate
    return [arithmetic(instruction.op, target, *sources)]


def _with_constant(op: str, target: int, left: int, value: int) -> bytes:
    if op == "+":
        return encode.add_constant(target, left, value)
    if op == "&":
        return encode.extract(target, left, 0, value.bit_length())
    return encode.shift(op, target, left, value)
