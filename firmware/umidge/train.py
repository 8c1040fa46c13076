"""Networks that learn on the board, with no allocation after they are built.

This is the library as plain source, where the kernels run as they stand. `midge export` writes the same
library with the three programs compiled.
"""

from umidge.binding import bind_bytecode
from umidge.learn.kernels.learn import answer, learn
from umidge.learn.kernels.shuffle import draw
from umidge.learn.learner import Learner
from umidge.learn.storage import Dense

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

__all__ = ["Dense", "Network"]


def _programs(state: "Any") -> tuple:
    """Kernels that run as they stand read the record itself, and not its arrays one by one."""
    return (
        lambda x, y, loss, shuffles, *_: _repeated(lambda: learn(x, y, loss, shuffles, state)),
        lambda x, outputs, wants_floats, *_: _repeated(lambda: answer(x, outputs, wants_floats, state)),
        lambda order: _repeated(lambda: draw(order)),
    )


def _repeated(call: "Callable") -> "Iterator[int]":
    while True:
        yield call()


class Network(Learner):
    def _bind(self, inputs: int, outputs: int) -> None:
        self.engine = (bind_bytecode,) + _programs(self.arrays)
        Learner._bind(self, inputs, outputs)
