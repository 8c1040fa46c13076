"""Write a firmware image to a board."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from midge import boards
from midge.boards import Board
from midge.device import ConnectionLost, connect, ports
from midge.device.flashing import esp32, official, rp2
from midge.device.flashing.check import check_flashed
from midge.device.flashing.image import LARGEST, Image, read_image, require_stock_layout, require_suited
from midge.device.flashing.installed import keeps_files, look, require_no_files, variant_to_keep
from midge.errors import Log, MidgeError, quiet, require
from midge.files import File, read_start


@dataclass(frozen=True)
class Flashed:
    image: str
    port: str | None
    running: str | None  # what the board then said that it is; None if it did not answer
    models: tuple[str, ...]  # frozen into the image

    def __str__(self) -> str:
        if not self.running:
            return f"wrote {self.image}, but no MicroPython has answered, so it is unchecked: reset the board"
        imports = "".join(f"\n`import {name}` reaches the frozen model" for name in self.models)
        return f"wrote {self.image}; {self.port} runs {self.running}{imports}"


def flash(
    image: File | None = None,
    *,
    board: str,
    port: str | None = None,
    drive: File | None = None,
    erase: bool = False,
    mirror: str | None = None,
    variant: str | None = None,
    yes: bool = False,
    ask: Callable[[str], bool] | None = None,
    log: Log = quiet,
) -> Flashed:
    """Write `image`, or else official MicroPython. The board's files are kept unless `erase` is set.

    `drive` is where an RP2 bootloader is mounted, and `mirror` a URL that stands in for micropython.org's.
    `variant` is by default the one that the board runs. Where its files cannot be seen, it takes `yes`, or
    a true answer from `ask`, to go on.
    """
    chosen = boards.board(board)
    if chosen.port == "unix" or str(port).lower() == "unix":
        raise MidgeError("the unix port has no firmware to flash: use `midge deploy --port unix`")
    own = _suited(read_start(image, LARGEST + 1), str(image), chosen) if image else None
    wanted = chosen.variant(variant)
    mount = Path(drive) if drive else None
    running = rp2.running_port(port, mount) if chosen.port == "rp2" else port or ports.plugged_port()
    installed = look(chosen, running, log) if running else None
    if variant is None:
        wanted = variant_to_keep(chosen, installed, own)
    label = str(image or official.file_name(chosen, wanted))
    if own and (variant or wanted):
        _require_variant(own, label, chosen, wanted)
    if not own:
        log(f"downloading {label}")
    found = own or _suited(official.download(chosen, label, mirror), label, chosen)

    is_blind = False
    if not erase:
        if not installed or (kept := keeps_files(found, chosen, installed)) is None:
            require_stock_layout(found, label, chosen)
            is_blind = True
        elif not kept:
            require_no_files(installed, label)
            erase = True  # An ESP32 formats only flash that is blank.
    if chosen.variants and not (installed or own or variant):
        log(
            f"warning: cannot tell which variant the board needs: for PSRAM, use --variant ({chosen.variant_choices})"
        )

    def confirm(place: object) -> None:
        if is_blind and not yes:
            _ask_first(place, chosen, ask)

    if chosen.port == "rp2":
        mount = rp2.open_drive(chosen, running, mount, log)
        confirm(mount)
        port = rp2.write(found, chosen, port, mount, erase, log)
    else:
        port = running or ports.find_port()
        confirm(port)
        esp32.write(found, chosen, port, erase, log)
    unchecked = Flashed(label, port, None, tuple(found.models))
    if not port:
        return unchecked
    try:
        connection = connect(port)
    except ConnectionLost:
        return unchecked
    except MidgeError as error:
        log(f"warning: {error}")
        return unchecked
    with connection:
        return Flashed(label, port, str(check_flashed(connection, found, log)), unchecked.models)


def _require_variant(image: Image, label: str, board: Board, wanted: str | None) -> None:
    found = board.variant_in(image.content)
    require(
        found == wanted,
        f"{label} is not {board.build_name(wanted)}, and another variant may turn off PSRAM: use an image "
        f"of that variant, or change variants with --variant {found or 'none'}",
    )


def _ask_first(place: object, board: Board, ask: Callable[[str], bool] | None) -> None:
    if board.port == "rp2":
        risk = f"they are lost unless it is a {board.title} with MicroPython's usual layout"
    else:
        risk = "the new firmware cannot read them if the old one gave them another size"
    doubt = f"cannot see any files on the board at {place}, and {risk}"
    if not ask:
        raise MidgeError(f"{doubt}: if it has none to keep, or they are copied, go on with --yes")
    require(ask(f"{doubt}. Go on?"), "nothing was written")


def _suited(content: bytes, label: str, board: Board) -> Image:
    require(len(content) <= LARGEST, f"{label} is larger than any board's flash")
    image = read_image(content, label)
    require_suited(image, label, board)
    return image
