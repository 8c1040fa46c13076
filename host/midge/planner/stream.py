"""The programs of a model with a window. `predict` and a stream share the first, which reads from a ring."""

from dataclasses import dataclass, replace
from math import prod
from types import SimpleNamespace

import numpy as np

from midge import integer
from midge.graph import Graph, Node
from midge.planner.features import FramedOp, framing
from midge.planner.layer import Layer, Tensor
from midge.planner.memory import Memory
from midge.planner.plan import OWN_BUFFERS, Cost, Plan, plan
from midge.planner.program import Buffer, Call, Program, View
from midge.simulator.run import flagging
from umidge.kernels import flags, ring

RING_BUFFERS = 2  # `state` and `history`, which follow a program's own buffers
STATE_SIZE = ring.FLAGGED + 1


@dataclass(frozen=True)
class Streaming:
    """What a stream needs besides the model's own program."""

    push: Program
    push_bytes: Program
    swing: Program
    channels: int
    frames: int  # that can be kept from one window to the next
    history: Buffer  # the room to keep them
    stride: int
    span: int  # the samples that `swing` looks at
    unit: float  # of its result


def plan_stream(graph: Graph, window: int, native: bool) -> tuple[Plan, Streaming]:
    integer.prove(graph)
    encode, framed = graph.nodes[0].op, _framed(graph, window)
    assert isinstance(encode, integer.Encode)
    front = 2 if framed else 1
    rest = plan(_after(graph, front, encode.input_type == "f"), native)
    y = rest.program.calls[0].arguments[1]

    given = Buffer(encode.input_type, prod(graph.input_shape))
    own, memory = [given, *rest.program.buffers[1:OWN_BUFFERS]], Memory()
    state, history = Buffer("i", STATE_SIZE), Buffer(y.typecode)
    tables = memory.columns(**encode.tables)
    by_channel = framed or any(isinstance(table, View) for table in tables.values())
    source = SimpleNamespace(
        ring=View.of(given),
        state=View.of(state),
        floats=encode.input_type == "f",
        channels=graph.input_shape[2] if by_channel else 1,
        trained=SimpleNamespace(**tables),
        status=View.of(own[-1]),
        flags=any(flagging(node.op) for node in graph.nodes),
    )
    if framed:
        call = _read_frames(framed, graph, source, y, View.of(history), memory, native)
    else:
        call = Call(ring.read_window, (source, y, given.size // source.channels))

    calls = [Call(flags.expect_flags, (source.status,))] * source.flags + [call]
    cost = Cost(len(calls), memory.constant_bytes, memory.live_bytes + rest.costs[0].working_bytes)
    buffers = [*own, state, history, *memory.finish(), *rest.program.buffers[OWN_BUFFERS:]]
    planned = Plan(
        Program(buffers, 1, calls + rest.program.calls[rest.costs[0].calls :]),
        [Cost(0, 0, 0)] * (front - 1) + [cost, *rest.costs[1:]],
    )
    (_, frames, features), channels = graph.shapes[front], given.size // window
    # With gaps between frames, a hop would drop samples that have yet to come.
    frames, stride = (
        (frames, framed.stride) if framed and frames > 1 and framed.stride <= framed.size else (0, 1)
    )
    span, exponent = min(max(window // 8, 2), window), int(encode.exponent.min()) if source.floats else 0
    swing = Call(ring.swing, (source.ring, source.state, span, channels, source.floats, exponent))
    return planned, Streaming(
        push=_push(encode.input_type, channels, raw=False),
        push_bytes=_push(encode.input_type, channels, raw=True),
        swing=Program([given, state], 1, [swing]),
        channels=channels,
        frames=frames,
        history=Buffer(y.typecode, frames * features),
        stride=stride,
        span=span,
        unit=2.0**-exponent,
    )


def _framed(graph: Graph, window: int) -> FramedOp | None:
    """The layer whose finished frames can be kept: one that alone reads the samples."""
    op = graph.nodes[1].op
    alone = sum(1 in node.inputs for node in graph.nodes) == 1
    return op if isinstance(op, FramedOp) and alone and graph.input_shape[1] == window else None


def _after(graph: Graph, count: int, floats: bool) -> Graph:
    """The graph less its first nodes. A stand-in for them is planned, to find where their result belongs."""
    grid, shape = graph.nodes[count - 1].grid, graph.shapes[count]
    assert grid
    zeros = np.zeros(shape[2], np.int64)
    stand_in = Node(integer.Encode("f" if floats else "H", zeros, zeros, zeros + grid.top, zeros), (0,), grid)
    later = (replace(n, inputs=tuple(i - count + 1 for i in n.inputs)) for n in graph.nodes[count:])
    return Graph(shape, (stand_in, *later))


def _read_frames(
    op: FramedOp, graph: Graph, source: SimpleNamespace, y: View, history: View, memory: Memory, native: bool
) -> Call:
    (_, length, channels), shape = graph.shapes[1:3]
    last = length - (shape[1] - 1) * op.stride
    samples = memory.reserve("H", min(max(last, op.stride), length) * channels)
    layer = Layer([Tensor(samples, graph.shapes[1], 0)], shape, 0, memory, native, source.status)
    return Call(ring.read_frames, (source, samples, y, history, framing(op, layer), last))


def _push(typecode: str, channels: int, raw: bool) -> Program:
    buffers = [Buffer("B" if raw else typecode), Buffer(typecode), *(Buffer("i") for _ in range(3))]
    return Program(buffers, 1, [Call(ring.push, (*map(View.of, buffers), channels, typecode == "f", raw))])
