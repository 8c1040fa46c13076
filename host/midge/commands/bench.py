"""Time a model on a board."""

import os

from midge.device import connect
from midge.device.connection import Say, quiet
from midge.device.staging import persist
from midge.device.timing import Benchmark, measure
from midge.model import Model, load


def bench(
    model: Model | str | os.PathLike[str],
    port: str | None = None,
    *,
    bytecode: bool = False,
    note: Say | None = None,
) -> Benchmark:
    """Measure a model's latency, RAM and heap use on the board at `port`. Its files stay as they are."""
    loaded = model if isinstance(model, Model) else load(model)
    say = note or quiet
    with connect(port) as board:
        return persist(board, lambda: measure(board, loaded, bytecode, say), say)
