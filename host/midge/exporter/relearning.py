"""An anomaly detector's module that can relearn what is normal on the device."""

import zlib
from dataclasses import fields, replace

import numpy as np

from midge.compiler.program import Buffer, Call, Program, View
from midge.errors import require
from midge.exporter.link import link_alone
from midge.exporter.module import Module, build_module
from midge.exporter.source import PROGRAM, arrays_source, module_source
from midge.learning.features import drifts, wide_features
from midge.model import Model
from midge.model.codec import pack
from midge.planner import plan
from midge.planner.stream import Streaming, plan_stream
from midge.targets import Target, target_named
from umidge.kernels import Ints
from umidge.learn.kernels import normal

OWN_BYTES = 4000  # heap for the detector's classes, names and bound programs: measured on the RP2040


def build_relearning(model: Model, architecture: str | None, name: str = "model") -> Module:
    """As `build_module`, whose answers it gives until it relearns."""
    native, body = architecture is not None, wide_features(model)
    target = target_named(architecture)
    size = body.graph.shapes[-1][2]
    require(
        size <= normal.MOST_FEATURES,
        f"a detector can relearn at most {normal.MOST_FEATURES:,} features, not {size:,}",
    )
    correlated = size <= normal.MOST_CORRELATED
    entries = size * (size + 1) // 2 if correlated else size
    (trained, streaming), (read, reading) = _planned(model, target), _planned(body, target)
    programs = {PROGRAM: trained, "_read": read, "_assess": _assess(size, correlated)}
    moves, channels = drifts(body)
    # A board allows the drift in every direction, even along gravity, so more would hide a fall.
    moves = (moves // 2).clip(-normal.MOST_DRIFT, normal.MOST_DRIFT)
    source = f"""
{module_source(model, trained, target, streaming, makers=("_Detector", "_Stream"))}
from umidge.learn.detector import Detector

class _Normal:
    bind, read, assess = {target.bind}, _read, _assess
    size, entries, body, false_alarms = {size}, {entries}, {_checksum(body)}, {float(model.false_alarms)}
    drifts = {moves.astype("<i4").tobytes()!r}
    channels = {channels.astype("<i4").tobytes()!r}

    def arrays(in_ram=None):
        return {arrays_source(read, target)}

class _Detector(Detector):
    normal = _Normal
"""
    if streaming and reading:
        programs |= streaming.programs
        source += f"""
from umidge.learn.detector import DetectorStream

_Normal.history = {reading.history}
_Normal.shares_frames = {(streaming.frames, streaming.stride) == (reading.frames, reading.stride)}

class _Stream(DetectorStream):
    normal = _Normal
"""
    linked = link_alone(source, programs, architecture, name)

    fixed = build_module(model, architecture, name)
    # Machine code reads the input and its tables where they lie, and bytecode copies them.
    made = [buffer for buffer in read.buffers[native:] if buffer.data is None or not native]
    arrays = sum(buffer.bytes for buffer in made)
    arrays += 4 * (2 * entries + 6 * size + normal.HIGHEST) + OWN_BYTES
    extra = len(linked.mpy) - len(fixed.mpy) + arrays
    return replace(
        fixed,
        mpy=linked.mpy,
        checksum=linked.checksum,
        code_bytes=sum(len(code.code) for code in linked.natives.values()),
        ram=fixed.ram + extra,
        peak_ram=fixed.peak_ram + extra,
        frozen_ram=fixed.frozen_ram + arrays,
    )


def _planned(model: Model, target: Target) -> tuple[Program, Streaming | None]:
    if not model.window:
        return plan(model.graph, target).program, None
    planned, streaming = plan_stream(model.graph, model.window, target)
    return planned.program, streaming


def _assess(size: int, correlated: bool) -> Program:
    arguments = {"outputs": Buffer("f"), "floats": Buffer("B"), "scores": Buffer("i"), "x": Buffer("i")}
    arrays = {field.name: Buffer("i") for field in fields(normal.State) if field.type is Ints}
    state = normal.State(size, correlated, **{name: View.of(buffer) for name, buffer in arrays.items()})
    call = Call(normal.assess, (*map(View.of, arguments.values()), state))
    return Program([call], arguments | arrays, outlets=("outputs",))


def _checksum(body: Model) -> int:
    """Ties a saved file to the features that it describes."""
    arrays: dict[str, np.ndarray] = {}
    pack(body.graph, arrays)
    return zlib.crc32(b"".join(array.astype("<i8").tobytes() for array in arrays.values())) >> 2
