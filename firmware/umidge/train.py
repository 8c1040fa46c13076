"""Networks that learn on the board, with no allocation after they are built.

This is the library as plain source, where the kernels run as they stand. `midge export` writes the same
library with the three programs compiled.
"""

from array import array

from umidge.binding import bind_bytecode
from umidge.learn.kernels.learn import answer, learn
from umidge.learn.kernels.shuffle import draw
from umidge.learn.kernels.state import ARRAYS, State
from umidge.learn.learner import Learner
from umidge.learn.storage import Dense

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, Iterator

__all__ = ["Dense", "Network"]


def _state(arrays: tuple) -> State:
    state = State()
    for name, values in zip(ARRAYS, arrays):
        setattr(state, name, values)
    return state


def _learning(x: array, y: array, loss: array, shuffles: array, *arrays: array) -> "Iterator[int]":
    state = _state(arrays)
    return _repeated(lambda: learn(x, y, loss, shuffles, state))


def _answering(x: array, outputs: array, wants_floats: array, *arrays: array) -> "Iterator[int]":
    state = _state(arrays)
    return _repeated(lambda: answer(x, outputs, wants_floats, state))


def _drawing(order: array) -> "Iterator[int]":
    return _repeated(lambda: draw(order))


def _repeated(call: "Callable") -> "Iterator[int]":
    while True:
        yield call()


class Network(Learner):
    engine = (bind_bytecode, _learning, _answering, _drawing)
