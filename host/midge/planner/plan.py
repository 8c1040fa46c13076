from dataclasses import dataclass
from math import prod
from types import SimpleNamespace

import numpy as np

from midge import integer
from midge.graph import Graph
from midge.planner.layer import Layer, Tensor, lower
from midge.planner.memory import Memory
from midge.planner.program import Buffer, Program, Same, View
from midge.simulator.run import flagging
from umidge.kernels import boundary, flags

OWN_BUFFERS = 5  # input, outputs, wants_floats, scores and status: `umidge.model.Model` makes these itself


@dataclass(frozen=True)
class Cost:
    """One node's share of a program."""

    calls: int
    constant_bytes: int
    working_bytes: int  # all that is live while it runs


@dataclass(frozen=True)
class Plan:
    program: Program
    costs: list[Cost]


def plan(graph: Graph, native: bool) -> Plan:
    """The kernel calls that run an integer graph, and the arrays that they need."""
    integer.prove(graph)
    encode, count = graph.nodes[0].op, graph.shapes[-1][2]
    assert isinstance(encode, integer.Encode)
    own = [Buffer(encode.input_type, prod(graph.input_shape)), Buffer("f", count)]
    own += [Buffer("B", 1), Buffer("i", count), Buffer("B", 1)]
    source, outputs, wants_floats, scores, status = map(View.of, own)

    flagged = any(flagging(node.op) for node in graph.nodes)
    last_use = {value: step for step, node in enumerate(graph.nodes) for value in node.inputs}
    memory, program, costs = Memory(), Program(own), []
    tensors = [Tensor(source, graph.input_shape, 0)]
    for step, node in enumerate(graph.nodes):
        memory.step, stored_before, origin = step, memory.constant_bytes, 0
        top = node.grid.top if node.grid else 0
        layer = Layer([tensors[i] for i in node.inputs], graph.shapes[step + 1], top, memory, native, status)
        if isinstance(node.op, integer.Decode):
            if flagged:
                layer.call(flags.collect_flags, status)
            # Only a float can be invalid. Not looking repays the flags' upkeep.
            invalid = Same(0) if flagged and encode.input_type != "f" else status
            view = _decode(node.op, layer, scores, outputs, wants_floats, invalid)
        elif not isinstance(node.op, integer.Encode):
            view = lower(node.op, layer)
        elif _is_read_in_place(graph):
            view, origin = source, int(encode.origin[0])
            if flagged:
                layer.call(flags.clear, status)
        else:
            view = _encode(node.op, layer, status)
        if flagged and step == 0:
            layer.call(flags.expect_flags, status)
        memory.keep(view, last_use.get(step + 1, step))
        tensors.append(Tensor(view, layer.shape, top, origin))
        program.calls += layer.calls
        costs.append(Cost(len(layer.calls), memory.constant_bytes - stored_before, memory.live_bytes))
    program.buffers += memory.finish()
    return Plan(program, costs)


def _is_read_in_place(graph: Graph) -> bool:
    """Whether encoding would clip nothing, and at most subtract a number that the next layers can."""
    op = graph.nodes[0].op
    assert isinstance(op, integer.Encode)
    if (
        op.input_type not in "Bb"
        or op.exponent.any()
        or op.knee is not None
        or (op.origin != op.origin[0]).any()
    ):
        return False
    held = np.iinfo(np.dtype(op.input_type))
    convolved = all(isinstance(node.op, integer.Conv) for node in graph.nodes if 1 in node.inputs)
    return op.low.max() <= held.min and op.high.min() >= held.max and (convolved or not op.origin.any())


def _encode(op: integer.Encode, layer: Layer, status: View) -> View:
    (x,), y = layer.inputs, layer.output()
    tables = layer.memory.columns(**op.tables)
    channels = x.shape[2] if any(isinstance(table, View) for table in tables.values()) else 1
    trained = SimpleNamespace(**tables)
    layer.call(
        boundary.encode, x.view, y, x.size // channels, channels, op.input_type == "f", trained, status
    )
    return y


def _decode(op: integer.Decode, layer: Layer, scores: View, *views: View | Same) -> View:
    (x,) = layer.inputs
    tables = layer.memory.columns(multiplier=op.multiplier, offset=op.offset, exponent=op.exponent)
    layer.call(boundary.decode, x.view, x.size > 1, layer.shape[2], *tables.values(), scores, *views)
    return scores
