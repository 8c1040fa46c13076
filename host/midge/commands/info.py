from dataclasses import dataclass

from midge import boards
from midge.commands.given import GivenModel, as_model
from midge.exporter import Module, modules_by_board
from midge.model import Model

DEFAULT_BOARD = "RPI_PICO"


@dataclass(frozen=True)
class Info:
    model: Model
    board: boards.Board  # the one that `module` is for
    module: Module
    fits: dict[str, str]  # by board: "fits", "must be frozen" or "does not fit"


def info(model: GivenModel, *, board: str | None = None) -> Info:
    """What a model costs on a board. Without one, the sizes are the Pico's, and every board is judged."""
    model = as_model(model)
    chosen = boards.board(board or DEFAULT_BOARD)
    judged = [chosen] if board else [each for each in boards.all_boards() if each.architecture]
    modules = modules_by_board(model, judged)
    return Info(model, chosen, modules[chosen], {each.name: modules[each].fit(each) for each in judged})
