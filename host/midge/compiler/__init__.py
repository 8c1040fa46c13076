"""From kernel calls to machine code or bytecode.

subset, specialise    a kernel's source, with its constants, becomes a tree
bytecode              the tree as a Python generator
loops, flatten        the tree becomes instructions on variables
allocate              variables get registers
thumb, rv32, xtensa   instructions become bytes
mpy                   bytes go into a module
"""

from midge.compiler.architectures import ARCHITECTURES, Architecture
from midge.compiler.bytecode import generator_source
from midge.compiler.mpy import Mpy
from midge.compiler.native import Native, compile_program

__all__ = ["ARCHITECTURES", "Architecture", "Mpy", "Native", "compile_program", "generator_source"]
