"""Pairs of instructions that Xtensa does as one."""

from midge.compiler.machine import Instruction, Register, is_constant
from midge.compiler.tree import MIRRORED


def shorten(body: list[Instruction]) -> list[Instruction]:
    """Adds three operations: "min" and "max", and "+<<", whose left source is first shifted by its detail."""
    shorter: list[Instruction] = []
    for instruction in body:
        if instruction.op == "label" and (extreme := _extreme(shorter[-2:], instruction)):
            shorter[-2:] = [extreme]
        elif shorter and (scaled := _scaled_sum(shorter[-1], instruction)):
            shorter[-1] = scaled
            continue
        shorter.append(instruction)
    return shorter


def _extreme(before: list[Instruction], label: Instruction) -> Instruction | None:
    """A branch around a move from one of the registers that it compares to the other."""
    match before:
        case [
            Instruction("branch", _, (Register() as left, Register() as right), (comparison, skip)),
            Instruction("move", Register() as target, (Register() as source,)),
        ] if skip is label.detail and {left, right} == {target, source} and comparison not in ("==", "!="):
            keeps_if = comparison if target == left else MIRRORED[comparison]
            return Instruction("min" if "<" in keeps_if else "max", target, (left, right))
    return None


def _scaled_sum(shift: Instruction, add: Instruction) -> Instruction | None:
    """A small shift whose result is added to something, and overwritten by that sum."""
    if (shift.op, add.op) != ("<<", "+") or any(map(is_constant, add.sources)):
        return None
    shifted, bits = shift.sources
    others = [source for source in add.sources if source != shift.target]
    if is_constant(bits) and bits <= 3 and add.target == shift.target and len(others) == 1:
        return Instruction("+<<", add.target, (shifted, *others), bits)
    return None
