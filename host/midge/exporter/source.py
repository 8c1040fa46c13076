"""The Python part of a model's module."""

import numpy as np

from midge.integer import Decode
from midge.model import Model
from midge.planner import OWN_BUFFERS, Buffer, Program
from midge.planner.program import ITEM_BYTES

PROGRAM = "_program"
LISTED_COLUMNS = 32  # more names than this are kept as one string, at half the heap


def module_source(model: Model, program: Program, native: bool) -> str:
    bind, inlet = ("bind_native", "Inlet") if native else ("bind_bytecode", "BytecodeInlet")
    given, buffers = program.buffers[0], program.buffers[OWN_BUFFERS:]
    decode = model.graph.nodes[-1].op
    assert isinstance(decode, Decode)
    scales = np.ldexp(np.float32(1), decode.exponent.astype(np.int32)).astype("<f4").tobytes()
    arrays = "".join(f"{array_source(buffer, native)}, " for buffer in buffers)
    # `ascii` leaves nothing in a label or a name but a string literal.
    return f"""
from array import array
from umidge.binding import {bind}, {inlet}, zeros
from umidge.model import Model{", place" * native}

labels = {ascii(tuple(map(str, model.labels)))}
window = {None if model.window is None else int(model.window)}
rate = {None if model.rate is None else float(model.rate)}
{_columns(tuple(map(str, model.columns)))}

def load(in_ram=None):
    inlet = {inlet}({given.typecode!r}, {given.size})
    return Model({bind}, {PROGRAM}, inlet, labels, array("f", {scales!r}), ({arrays}))
"""


def array_source(buffer: Buffer, native: bool) -> str:
    """An expression that makes the buffer. Machine code needs only bytes, of any type."""
    if buffer.data is None:
        if native or buffer.typecode == "B":
            return f"bytearray({buffer.size * ITEM_BYTES[buffer.typecode]})"
        return f"zeros({buffer.typecode!r}, {buffer.size})"
    data = repr(buffer.data.tobytes())
    if native:
        return f"place({data}, {buffer.typecode != 'B'}, in_ram)"
    return data if buffer.typecode == "B" else f"array({buffer.typecode!r}, {data})"


def _columns(names: tuple[str, ...]) -> str:
    joined = "\n".join(names)
    if len(names) <= LISTED_COLUMNS or joined.count("\n") >= len(names):
        return f"columns = {ascii(names)}"
    return f"""
def __getattr__(name):
    if name != "columns":
        raise AttributeError(name)
    return tuple({ascii(joined)}.split("\\n"))
"""
