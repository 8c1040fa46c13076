"""The Python part of a model's module."""

import numpy as np

from midge.integer import Decode
from midge.model import Model
from midge.planner import OWN_BUFFERS, Buffer, Program
from midge.planner.program import ITEM_BYTES
from midge.planner.stream import RING_BUFFERS, Streaming

PROGRAM = "_program"
LISTED_COLUMNS = 32  # more names than this are kept as one string, at half the heap


def module_source(
    model: Model,
    program: Program,
    native: bool,
    streaming: Streaming | None = None,
    stream: bool = True,
    makers: tuple[str, str] = ("Model", "open_stream"),
) -> str:
    """`streaming` is given where the program reads a ring. `makers` name what `load` and `stream` call."""
    bind, inlet = ("bind_native", "Inlet") if native else ("bind_bytecode", "BytecodeInlet")
    given, decode = program.buffers[0], model.graph.nodes[-1].op
    assert isinstance(decode, Decode)
    exponents = decode.exponent.astype(np.int32)
    scales = f'array("f", {np.ldexp(np.float32(1), exponents).astype("<f4").tobytes()!r})'
    arrays, tail = arrays_source(program, native, streaming), ""
    if streaming and stream:
        tail = _stream_source(model, streaming, bind, inlet, scales, arrays, makers[1])
        arrays = "_arrays(in_ram)"
    if streaming:
        arrays = f"{whole_ring_source(program)} + {arrays}"
    detects = model.threshold is not None
    # `ascii` leaves nothing in a label or a name but a string literal.
    return f"""
from array import array
from umidge.binding import {bind}, {inlet}, zeros
from umidge.model import Model{", place" * native}

labels = {ascii(tuple(map(str, model.labels)))}
window = {None if model.window is None else int(model.window)}
rate = {_number(model.rate)}
{f"threshold = {_number(model.threshold)}" * (detects or bool(tail))}
{_columns(tuple(map(str, model.columns)))}
{_categories(model)}

def load(in_ram=None):
    model = {makers[0]}({bind}, {PROGRAM}, {inlet}({given.typecode!r}, {given.size}), labels, {scales}, {arrays})
    {"model.threshold = threshold" * detects}
    return model
{tail}"""


def arrays_source(program: Program, native: bool, streaming: Streaming | None) -> str:
    """An expression that makes the buffers which a model or a stream does not make itself."""
    buffers = program.buffers[OWN_BUFFERS + (RING_BUFFERS if streaming else 0) :]
    return "(" + "".join(f"{array_source(buffer, native)}, " for buffer in buffers) + ")"


def whole_ring_source(program: Program) -> str:
    """To its program, a whole window is a ring that starts at 0 and keeps nothing."""
    return f'(array("i", (0, {program.buffers[0].size}, 0, 0)), b"")'


def stream_programs(streaming: Streaming) -> dict[str, Program]:
    return {"_push": streaming.push, "_push_bytes": streaming.push_bytes, "_swing": streaming.swing}


def _stream_source(
    model: Model, streaming: Streaming, bind: str, inlet: str, scales: str, arrays: str, opener: str
) -> str:
    history = streaming.history.typecode, streaming.history.size
    return f"""
{"from umidge.stream import open_stream" * (opener == "open_stream")}

trigger = {_number(model.trigger)}

def _arrays(in_ram):
    return {arrays}

def stream(in_ram=None, **options):
    class Made:
        bind, inlet, typecode, scales, arrays = {bind}, {inlet}, {model.input_type!r}, {scales}, _arrays(in_ram)
        answer, push, push_bytes, swing = {PROGRAM}, {", ".join(stream_programs(streaming))}
        labels, window, threshold, trigger = labels, window, threshold, trigger
        channels, span, unit = {streaming.channels}, {streaming.span}, {streaming.unit}
        frames, stride, history = {streaming.frames}, {streaming.stride}, {history}

    return {opener}(Made, **options)
"""


def _number(value: float | None) -> float | None:
    return None if value is None else float(value)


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


def _categories(model: Model) -> str:
    """For each column of text, the place among the inputs of each of its values."""
    place = {name: index for index, name in enumerate(model.columns)}
    places = {
        str(each.column): {
            str(value): place[name] for value, name in zip(each.values, each.inputs, strict=True)
        }
        for each in model.categories
    }
    return f"categories = {ascii(places)}" if places else ""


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
