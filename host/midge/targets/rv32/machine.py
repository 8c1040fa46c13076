from midge.compiler.assemble import Code
from midge.compiler.machine import PARAMETER_CELLS, RESULT_CELL, Instruction, Machine, Register, is_constant
from midge.targets.rv32 import encode
from midge.targets.rv32.encode import RA, SP, ZERO

_SAVED = (RA, 8, 9, *range(18, 28))


class RV32(Machine):
    encoder = encode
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

    def frame(self, cells: int) -> tuple[Code, Code]:
        saved, size = range(cells, cells + len(_SAVED)), -(-(cells + len(_SAVED)) // 4) * 16
        stores = map(encode.store_cell, (*_SAVED, *encode.ARGUMENTS), (*saved, *PARAMETER_CELLS))
        loads = map(encode.load_cell, (*_SAVED, encode.ARGUMENTS[0]), (*saved, RESULT_CELL))
        grow, shrink = (encode.with_constant("+", SP, SP, by) for by in (-size, size))
        return [grow, *stores], [*loads, shrink, encode.leave()]

    def translate(self, instruction: Instruction, before: Instruction) -> Code:
        target, sources, detail = instruction.target, instruction.sources, instruction.detail
        match instruction.op:
            case "branch":  # the only constant that it takes is 0, which is also the number of ZERO
                return [encode.branch(detail[0], sources[0], sources[1], detail[1])]
            case "load":
                return [encode.load(detail, target, *sources)]
            case "store":
                return [encode.store(detail, *sources)]
            case "negate":
                return [encode.operate("-", target, ZERO, sources[0])]
        with_constant = is_constant(sources[1]) and instruction.op not in ("-", "*", "//", "%")
        return [(encode.with_constant if with_constant else encode.operate)(instruction.op, target, *sources)]
