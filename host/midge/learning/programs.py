"""The programs that learn on the board. A network's read its shape from an array at run time."""

from dataclasses import fields
from types import SimpleNamespace

from midge.compiler.program import Buffer, Call, Program, View
from umidge.kernels import Ints
from umidge.learn.kernels import normal
from umidge.learn.kernels.learn import answer, learn
from umidge.learn.kernels.rehearse import tune
from umidge.learn.kernels.shuffle import draw
from umidge.learn.kernels.state import ARRAYS

_TYPECODES = {"curves": "H", "landmarks": "h"}


def learning_programs(adds_labels: bool = False) -> dict[str, Program]:
    """In the order of `umidge.learn.learner.Learner.engine`. No buffer has a size until a network is built."""
    arrays = {name: Buffer(_TYPECODES.get(name, "i")) for name in ARRAYS}
    state = SimpleNamespace(**{name: View.of(buffer) for name, buffer in arrays.items()})
    given = dict(zip(("x", "y", "floats", "flag"), map(Buffer, "fffB"), strict=True))
    x, y, floats, flag = map(View.of, given.values())
    answering, rest = {name: given[name] for name in ("x", "floats", "flag")}, list(arrays.values())
    step = tune if adds_labels else learn
    return {
        "_learn": Program([Call(step, (x, y, floats, flag, state))], given, ("x", "y"), ("floats",), rest),
        "_answer": Program([Call(answer, (x, floats, flag, state))], answering, ("x",), ("floats",), rest),
        "_draw": Program([Call(draw, (state.order,))], {"order": arrays["order"]}),
    }


def assessing_program(size: int, correlated: bool) -> Program:
    """What a detector relearns and then judges with, given `size` features."""
    arguments = {"outputs": Buffer("f"), "floats": Buffer("B"), "scores": Buffer("i"), "x": Buffer("i")}
    arrays = {field.name: Buffer("i") for field in fields(normal.State) if field.type is Ints}
    state = normal.State(size, correlated, **{name: View.of(buffer) for name, buffer in arrays.items()})
    call = Call(normal.assess, (*map(View.of, arguments.values()), state))
    return Program([call], arguments | arrays, outlets=("outputs",))
