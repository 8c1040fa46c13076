"""Write a firmware image to a board."""

import os
from dataclasses import dataclass
from pathlib import Path

from midge import boards
from midge.device import connect
from midge.device.connection import Say, quiet
from midge.device.flashing import esp32, official, rp2
from midge.device.flashing.check import check_flashed
from midge.device.flashing.image import LARGEST, read_image, require_suited
from midge.errors import MidgeError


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
    image: str | os.PathLike[str] | None = None,
    *,
    board: str,
    port: str | None = None,
    drive: str | os.PathLike[str] | None = None,
    erase: bool = False,
    mirror: str | None = None,
    note: Say | None = None,
) -> Flashed:
    """Write `image`, or else official MicroPython. The board's files are kept unless `erase` is set.

    `drive` is where an RP2 bootloader is mounted, and `mirror` a URL that stands in for micropython.org's.
    """
    chosen, say = boards.board(board), note or quiet
    if chosen.port == "unix" or str(port).lower() == "unix":
        raise MidgeError("the unix port has no firmware to flash: use `midge deploy --port unix`")
    label = str(image or official.file_name(chosen))
    if not image:
        say(f"downloading {label}")
    found = read_image(_read(Path(image)) if image else official.download(chosen, mirror), label)
    require_suited(found, label, chosen, erase)
    if chosen.port == "rp2":
        port = rp2.write(found, chosen, port, Path(drive) if drive else None, erase, say)
    else:
        port = esp32.write(found, chosen, port, erase, say)
    unchecked = Flashed(label, port, None, tuple(found.models))
    if not port:
        return unchecked
    try:
        connection = connect(port)
    except MidgeError as error:
        say(f"warning: {error}")
        return unchecked
    with connection:
        return Flashed(label, port, str(check_flashed(connection, found, say)), unchecked.models)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST + 1)
    except OSError as error:
        raise MidgeError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > LARGEST:
        raise MidgeError(f"{path} is larger than any board's flash")
    return content
