"""The programs that learn on the board. A network's read its shape from an array at run time."""

from dataclasses import fields

from midge.compiler.program import Buffer, Call, Program, View
from umidge.binding import by_name
from umidge.kernels import Ints
from umidge.learn.kernels import normal
from umidge.learn.kernels.learn import answer, learn
from umidge.learn.kernels.shuffle import draw
from umidge.learn.kernels.state import State


def _buffers(record: type, **typecodes: str) -> dict[str, Buffer]:
    """One for each of its arrays."""
    return {
        field.name: Buffer(typecodes.get(field.name, "i")) for field in fields(record) if field.type is Ints
    }


def learning_programs(adds_labels: bool = False) -> dict[str, Program]:
    """In the order of `umidge.learn.learner.Learner.engine`. No buffer has a size until a network is built."""
    arrays = _buffers(State, curves="H", centroids="B")
    state = State(adds_labels, **{name: View.of(buffer) for name, buffer in arrays.items()})
    given = dict(zip(("x", "y", "floats", "flag"), map(Buffer, "fffB"), strict=True))
    x, y, floats, flag = map(View.of, given.values())
    answering, rest = {name: given[name] for name in ("x", "floats", "flag")}, list(by_name(**arrays))
    return {
        "_learn": Program([Call(learn, (x, y, floats, flag, state))], given, ("x", "y"), ("floats",), rest),
        "_answer": Program([Call(answer, (x, floats, flag, state))], answering, ("x",), ("floats",), rest),
        "_draw": Program([Call(draw, (state.order,))], {"order": arrays["order"]}),
    }


def assessing_program(size: int, correlated: bool) -> Program:
    """What a detector relearns and then judges with, given `size` features."""
    arguments = {"outputs": Buffer("f"), "floats": Buffer("B"), "scores": Buffer("i"), "x": Buffer("i")}
    arrays = _buffers(normal.State)
    state = normal.State(size, correlated, **{name: View.of(buffer) for name, buffer in arrays.items()})
    call = Call(normal.assess, (*map(View.of, arguments.values()), state))
    return Program([call], arguments | arrays, outlets=("outputs",))
