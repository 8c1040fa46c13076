"""Reaching an ESP32's flash through esptool, which checks the chip and verifies what it writes."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from midge.boards import Board
from midge.device import ports
from midge.device.flashing.image import Image
from midge.errors import Log, MidgeError, quiet, require

_BAUDS = (460800, 115200)  # Some USB bridges and long cables manage only the second.


def flash_size(board: Board, port: str) -> int | None:
    """From the flash chip itself. Up to 1.25, `esp.flash_size()` is only what the firmware was built for."""
    found = re.search(r"Detected flash size: (\d+)MB", _esptool(board, port, ["flash-id"], subprocess.PIPE))
    return int(found[1]) << 20 if found else None


def write(image: Image, board: Board, port: str, erase: bool, log: Log) -> None:
    log(f"writing to {port}")
    # Its progress joins ours only on a terminal: a pipe that closed would stop it in the middle.
    progress = sys.stderr.fileno() if log is not quiet and sys.stderr.isatty() else subprocess.DEVNULL
    with TemporaryDirectory() as folder:
        file = Path(folder, "firmware.bin")
        file.write_bytes(image.content)
        _esptool(
            board, port, ["write-flash", *["--erase-all"] * erase, hex(board.image_address), file], progress
        )


def _esptool(board: Board, port: str, words: list[str | Path], stdout: int) -> str:
    require(
        find_spec("esptool"),
        "flashing an ESP32 needs esptool: install Midge's flash extra, or `pip install esptool`",
    )
    command = [sys.executable, "-m", "esptool", "--chip", board.chip.lower().replace("-", ""), "--port", port]
    for baud in _BAUDS:
        done = subprocess.run(
            [*command, "--baud", str(baud), *words],
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        if not done.returncode:
            return done.stdout or ""
        complaint = " ".join(done.stderr.split())
        if "Could not open" in complaint:
            raise MidgeError(ports.why_closed(port))
        if "Wrong chip" in complaint or "Failed to connect" in complaint:
            break
    cause = complaint.rpartition("error occurred:")[2].partition("For troubleshooting")[0].strip()[-200:]
    remedy = (
        "check --board" if "Wrong chip" in cause else "hold BOOT while you plug the board in, and try again"
    )
    raise MidgeError(f"esptool could not flash {port} ({cause.rstrip('.')}): {remedy}")
