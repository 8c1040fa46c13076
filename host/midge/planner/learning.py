"""The programs of a network that learns on the device. They read its shape from an array at run time."""

from types import SimpleNamespace

from midge.planner.program import Buffer, Call, Program, View
from umidge.kernels.learn import answer, learn
from umidge.kernels.rehearse import tune
from umidge.kernels.shuffle import draw
from umidge.kernels.state import ARRAYS

_TYPECODES = {"curves": "H", "landmarks": "h"}


def learning_programs(adds_labels: bool = False) -> dict[str, Program]:
    """In the order of `umidge.learner.Learner.engine`. No buffer has a size until a network is built."""
    arrays = {name: Buffer(_TYPECODES.get(name, "i")) for name in ARRAYS}
    state = SimpleNamespace(**{name: View.of(buffer) for name, buffer in arrays.items()})
    x, y, floats, flag = map(Buffer, "fffB")
    learning, answering, order = (x, y, floats, flag), (x, floats, flag), arrays["order"]
    step = tune if adds_labels else learn
    return {
        "_learn": Program([*learning, *arrays.values()], 2, [Call(step, (*map(View.of, learning), state))]),
        "_answer": Program(
            [*answering, *arrays.values()], 1, [Call(answer, (*map(View.of, answering), state))]
        ),
        "_draw": Program([order], 0, [Call(draw, (View.of(order),))]),
    }
