"""The back end for 32-bit RISC-V: the ESP32-C3 and C6, and the RP2350's Hazard3 cores."""

from midge.compiler.assemble import Code
from midge.compiler.machine import (
    PARAMETER_CELLS,
    RESULT_CELL,
    Foreign,
    Instruction,
    Machine,
    Register,
    is_constant,
    plain,
)
from midge.compiler.rv32 import encode, tile
from midge.compiler.rv32.encode import RA, SP, ZERO

_ARGUMENTS = (10, 11, 12, 13)
_SAVED = (RA, 8, 9, *range(18, 28))


class RV32(Machine):
    # All but zero, sp, gp and tp. Those with short forms come first.
    registers = tuple(map(Register, (*range(8, 32), 5, 6, 7, RA)))

    def takes(self, op: str, constant: int) -> bool:
        if op in ("+", "&", "|", "^"):
            return constant in encode.IMMEDIATES
        return constant in range(32 if op in ("<<", ">>") else 1)

    def reaches(self, typecode: str, offset: int) -> bool:
        return offset in encode.IMMEDIATES

    def cost(self, constant: int) -> int:
        return 2 if all(encode.split_constant(constant)) else 1

    def function(self, body: list[Instruction], cells: int) -> Code:
        saved = list(enumerate(_SAVED, cells))
        frame = -(-(cells + len(saved)) // 4) * 16
        code: Code = [encode.with_constant("+", SP, SP, -frame)]
        kept = (*saved, *zip(PARAMETER_CELLS, _ARGUMENTS, strict=True))
        code += [encode.store_cell(register, cell) for cell, register in kept]
        routines = tile.Routines()
        for instruction in body:
            code += _encode(instruction, routines)
        code += [
            encode.load_cell(register, cell) for cell, register in [*saved, (RESULT_CELL, _ARGUMENTS[0])]
        ]
        return [*code, encode.with_constant("+", SP, SP, frame), encode.leave(), *routines.code]


def _encode(instruction: Instruction, routines: tile.Routines) -> Code:
    target, sources, detail = instruction.target, instruction.sources, instruction.detail
    match instruction.op:
        case "label" | "jump" | "move":
            return plain(instruction, encode)
        case "branch":  # the only constant that it takes is 0, which is also the number of ZERO
            return [encode.branch(detail[0], sources[0], sources[1], detail[1])]
        case "invoke" if isinstance(detail, Foreign):
            arguments = [encode.load_cell(register, cell) for cell, register in enumerate(_ARGUMENTS)]
            return [*arguments, encode.call_register(_ARGUMENTS[3]), encode.move(target, _ARGUMENTS[0])]
        case "invoke":
            return routines.invoke(detail)
        case "load":
            return [encode.load(detail, target, *sources)]
        case "store":
            return [encode.store(detail, *sources)]
        case "negate":
            return [encode.operate("-", target, ZERO, sources[0])]
    with_constant = is_constant(sources[1]) and instruction.op not in ("-", "*", "//", "%")
    return [(encode.with_constant if with_constant else encode.operate)(instruction.op, target, *sources)]
