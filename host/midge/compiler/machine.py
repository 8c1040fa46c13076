"""The instructions that every chip is given, and what a back end says of its chip."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from midge.compiler.assemble import Code

# The frame's cells are words counted from the stack pointer.
ARGUMENT_CELLS = range(0, 8)  # what a routine is called with
PARAMETER_CELLS = range(8, 12)  # what MicroPython called the program with
KEPT_CELLS = range(12, 17)  # the entry code's, which last the whole call
RESULT_CELL = KEPT_CELLS[-1]  # what the program returns


class Register(int):
    pass


class Cell(int):
    pass


def is_constant(operand: Any) -> bool:
    return type(operand) is int


@dataclass
class Instruction:
    """Operands are variables and constants at first. A back end gets registers, cells and constants.

    op        target    sources             detail
    move      any       any                           (a cell only to or from a register)
    + - * ..  register  register, register or a constant that the machine takes
    negate    register  register
    load      register  base, offset        typecode  (the offset is a register only if the machine is `indexed`)
    store               value, base, offset typecode
    branch              left, right         (comparison, label)
    jump                                    label
    label                                   label
    invoke    register                      routine   (its arguments are in ARGUMENT_CELLS; may have no target)
    """

    op: str
    target: Any = None
    sources: tuple[Any, ...] = ()
    detail: Any = None
    weight: int = 1  # how often it runs, roughly
    scratch: dict[Any, Any] = field(default_factory=dict)  # a stand-in for each operand that has no register


def plain(instruction: Instruction, encode: ModuleType) -> Code:
    """A label, a jump or a move, which every chip's encoder has under the same names."""
    if instruction.op != "move":
        return [instruction.detail if instruction.op == "label" else encode.jump(instruction.detail)]
    target, (source,) = instruction.target, instruction.sources
    if isinstance(target, Cell):
        return [encode.store_cell(source, target)]
    if isinstance(source, Cell):
        return [encode.load_cell(target, source)]
    return [encode.constant(target, source) if is_constant(source) else encode.move(target, source)]


@dataclass(frozen=True)
class Foreign:
    """The routine that calls a C function of three arguments. Its own arguments are those, then the address."""


@dataclass(frozen=True)
class Listed:
    """`umidge.kernels.tile.sum_listed`. Arguments: the addresses of the first entry, of the end of the list,
    of the weights at the origin, and of the sums; then the excess, which is taken off every sum."""

    wide: bool
    outputs: int


@dataclass(frozen=True)
class Run:
    """`umidge.kernels.tile.sum_run`. Arguments: the addresses of the first input, of the end of the inputs,
    of the first input's row, and of the sums; then the excess. There is at least one input."""

    wide: bool
    outputs: int
    pitch: int
    typecode: str  # of the inputs
    zero: int


class Machine(ABC):
    registers: tuple[Register, ...]  # for any instruction
    reserve: tuple[Register, ...] = ()  # for moves, and for what `takes_reserve`; still better than the stack
    indexed = False  # whether an address may be the sum of two registers
    two_address: frozenset[str] = frozenset()  # operations whose target is also their left operand
    divides = True
    unrolling = 100

    @abstractmethod
    def takes(self, op: str, constant: int) -> bool:
        """Whether an operation or a comparison can have this constant on its right."""

    @abstractmethod
    def reaches(self, typecode: str, offset: int) -> bool:
        """Whether a load or a store can add this offset to its base."""

    @abstractmethod
    def cost(self, constant: int) -> int:
        """The instructions that put a constant in a register."""

    def hoists(self, constant: int) -> bool:
        """Whether a constant is worth a variable outside the loop that uses it."""
        return True

    def takes_reserve(self, instruction: Instruction) -> bool:
        return False

    @abstractmethod
    def function(self, body: list[Instruction], cells: int) -> Code:
        """A whole function in the C convention: it fills PARAMETER_CELLS, runs the body, and returns
        RESULT_CELL. The routines that the body invokes follow it."""
