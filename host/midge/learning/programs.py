"""The programs of a network that learns on the device. They read its shape from an array at run time."""

from types import SimpleNamespace

from midge.compiler.program import Buffer, Call, Program, View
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
