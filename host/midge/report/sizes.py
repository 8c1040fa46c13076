"""What a model costs, and where it fits."""

from midge.boards import all_boards, board
from midge.exporter import modules_by_board
from midge.graph import Shape
from midge.model import Model
from midge.report.markup import Html, section, table, tag


def size_sections(model: Model) -> list[Html]:
    modules = modules_by_board(model, (known for known in all_boards() if known.port != "unix"))
    shown = board("RPI_PICO")
    layers = [
        (layer.name, _shape(layer.shape), f"{layer.macs:,}", f"{layer.flash:,}", f"{layer.ram:,}")
        for layer in modules[shown].layers
    ]
    boards = [
        (known.name, f"{len(module.mpy):,}", f"{module.ram:,}", f"{known.heap:,}", module.fit(known))
        for known, module in modules.items()
    ]
    layers_note = (
        f"{model.graph.macs:,} MACs in all. Sizes are bytes on a {shown.title}; layers share their RAM."
    )
    boards_note = "Sizes are bytes. RAM is the heap that the model keeps once it is loaded from a file."
    return [
        section("Layers", table(("Layer", "Output", "MACs", "Flash", "RAM"), layers), tag("p", layers_note)),
        section("Boards", table(("Board", "Flash", "RAM", "Heap", "Model"), boards), tag("p", boards_note)),
    ]


def _shape(shape: Shape) -> str:
    return " × ".join(str(side) for side in (*(side for side in shape[:2] if side > 1), shape[2]))
