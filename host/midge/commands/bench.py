"""Time a model on a board."""

from midge.commands.given import GivenModel, as_model
from midge.device import connect
from midge.device.connection import Say, quiet
from midge.device.staging import persist
from midge.device.timing import Benchmark, measure


def bench(
    model: GivenModel,
    port: str | None = None,
    *,
    bytecode: bool = False,
    note: Say | None = None,
) -> Benchmark:
    """Measure a model's latency, RAM and heap use on the board at `port`. Its files stay as they are."""
    loaded = as_model(model)
    say = note or quiet
    with connect(port) as board:
        return persist(board, lambda: measure(board, loaded, bytecode, say), say)
