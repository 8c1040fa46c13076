"""Writing a UF2 to the drive that an RP2 chip's bootloader presents."""

import errno
import os
from pathlib import Path

from midge.boards import Board
from midge.device import ports
from midge.device.connection import ConnectionLost
from midge.device.flashing import uf2
from midge.device.flashing.image import Image
from midge.device.repl import ReplConnection
from midge.errors import Log, MidgeError, require

MOUNT_SECONDS = 15
BOOT_SECONDS = 10
_BOOTSEL = (
    "hold BOOTSEL while you plug the board in, and if its drive is not mounted, mount it and use --drive"
)


def running_port(port: str | None, drive: Path | None) -> str | None:
    """The serial port of the board that is meant, unless that is in its bootloader."""
    if port:
        return None if drive and ports.boot_chip(drive) else port
    running = [] if drive or ports.boot_drives() else ports.usb_ports(ports.RASPBERRY_PI)
    return ports.only_port(running) if running else None


def open_drive(board: Board, running: str | None, drive: Path | None, log: Log) -> Path:
    """The bootloader's drive. A board that is `running` on a port is sent there."""
    drive = _enter_bootloader(running, drive, log) if running else drive or _only_drive()
    chip = ports.boot_chip(drive)
    require(chip, f"{drive} is not the drive of an RP2 bootloader: {_BOOTSEL}")
    if chip != board.chip:
        raise MidgeError(f"the board at {drive} has {chip}, but the image is for {board.chip}: check --board")
    return drive


def write(image: Image, board: Board, port: str | None, drive: Path, erase: bool, log: Log) -> str | None:
    """Flash the board, and return the port on which it comes back, if it does."""
    others = set(ports.usb_ports())
    log(f"writing to {drive}")
    _copy(_with_blank_filesystem(image, board) if erase else image.content, drive)
    if port and ("://" in port or port in others):
        return port
    fresh = ports.wait_for(lambda: set(ports.usb_ports(ports.RASPBERRY_PI)) - others, BOOT_SECONDS)
    return fresh.pop() if len(fresh) == 1 else port


def _only_drive() -> Path:
    waiting = ports.boot_drives()
    require(waiting, f"no board found: {_BOOTSEL}")
    require(
        len(waiting) == 1,
        f"several boards are in the bootloader ({', '.join(map(str, waiting))}): use --drive",
    )
    return waiting[0]


def _enter_bootloader(port: str, drive: Path | None, log: Log) -> Path:
    waiting = ports.boot_drives()
    try:
        ReplConnection(port).leave("import machine; machine.bootloader()")
    except ConnectionLost as error:
        raise MidgeError(f"no MicroPython answers on {port}: {_BOOTSEL}") from error
    log("waiting for the bootloader's drive")

    def appeared() -> list[Path]:
        drives = [drive] if drive else ports.boot_drives()
        return [new for new in drives if ports.boot_chip(new) and new not in waiting]

    if found := ports.wait_for(appeared, MOUNT_SECONDS):
        return found[0]
    raise MidgeError(
        "the board is in its bootloader, but its drive has not appeared: mount it and use --drive"
    )


def _with_blank_filesystem(image: Image, board: Board) -> bytes:
    """The image, with littlefs's two root blocks blanked so that the firmware formats afresh."""
    family, pieces = uf2.unpack(image.content)
    blank = {image.filesystem_on(board)[0]: b"\xff" * 2 * uf2.SECTOR}
    return uf2.pack(family, blank | pieces)


def _copy(content: bytes, drive: Path) -> None:
    written = False
    try:
        with (drive / "firmware.uf2").open("wb") as file:
            file.write(content)
            file.flush()
            written = True
            os.fsync(file.fileno())
    except OSError as error:
        # The drive vanishes the moment that the last block arrives.
        if not written or error.errno == errno.ENOSPC:
            raise MidgeError(f"cannot write to {drive} ({error.strerror}): {_BOOTSEL}") from error
