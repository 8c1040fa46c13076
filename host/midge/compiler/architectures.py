from dataclasses import dataclass

from midge.compiler.machine import Machine
from midge.compiler.rv32 import RV32
from midge.compiler.thumb import Thumb
from midge.compiler.xtensa import Xtensa


@dataclass(frozen=True)
class Architecture:
    number: int  # in an .mpy file's header
    machine: Machine


ARCHITECTURES = {
    "armv6m": Architecture(4, Thumb()),
    "armv7m": Architecture(5, Thumb()),
    "armv7em": Architecture(6, Thumb()),
    "armv7emsp": Architecture(7, Thumb()),
    "armv7emdp": Architecture(8, Thumb()),
    "xtensawin": Architecture(10, Xtensa()),
    "rv32imc": Architecture(11, RV32()),
}
