"""What a firmware image is for, and what it would overwrite."""

import re
import struct
from dataclasses import dataclass

from midge.boards import Board
from midge.device.flashing import uf2
from midge.errors import MidgeError
from midge.files import Kind

LARGEST = 64 << 20  # a UF2 of 32 MB of flash
_ESP_MAGIC = b"\xe9"
# ESP-IDF's chip numbers, each with the address of its bootloader.
_ESP_CHIPS = {
    0: ("ESP32", 0x1000),
    2: ("ESP32-S2", 0x1000),
    5: ("ESP32-C3", 0),
    9: ("ESP32-S3", 0),
    12: ("ESP32-C2", 0),
    13: ("ESP32-C6", 0),
    16: ("ESP32-H2", 0),
    18: ("ESP32-P4", 0x2000),
    23: ("ESP32-C5", 0x2000),
}
_PARTITION_TABLE = 0x8000
_PARTITION = struct.Struct("<2sBBII16s4x")
# The Pico SDK's record of a block device, with MicroPython's tag: name, address, size, and read-write flags.
_RP2_FILESYSTEM = re.compile(rb"\x07\x00MP...\x10(...\x10)(....)\0\0\0\0\x03\0", re.DOTALL)
_FROZEN_MODEL = re.compile(rb"midge model (\w+) (\d+);")


def frozen_note(name: str, checksum: int) -> str:
    """Text to freeze beside a model, by which `read_image` knows of it."""
    return f"midge model {name} {checksum};"


@dataclass(frozen=True)
class Image:
    content: bytes
    chip: str
    end: int  # the address after its last byte
    filesystem: int | None  # the address where it keeps files, if it says
    filesystem_size: int | None  # None if it does not say, or takes the rest of the flash
    models: dict[str, int]  # the checksum of each frozen model

    def filesystem_on(self, board: Board) -> tuple[int, int | None]:
        """Its address and size. An image that does not say is taken to be laid out as the board's own."""
        if self.filesystem is None:
            return board.filesystem_address, board.filesystem
        return self.filesystem, self.filesystem_size


def read_image(content: bytes, label: str) -> Image:
    try:
        if content.startswith(uf2.MAGIC):
            return _read_uf2(content)
        if content.startswith(_ESP_MAGIC):
            return _read_esp(content)
    except (ValueError, struct.error) as error:
        reason = error if isinstance(error, ValueError) else "it is cut short"
        raise MidgeError(f"{label} is not a whole firmware image: {reason}") from error
    raise MidgeError(f"{label} is not a firmware image: RP2 boards take a .uf2, and ESP32 boards a .bin")


def _has_frozen_models(content: bytes) -> bool:
    try:
        return bool(read_image(content, "it").models)
    except MidgeError:
        return False


BUILT_IMAGE = Kind("midge firmware", _has_frozen_models, LARGEST)


def _models(flash: bytes) -> dict[str, int]:
    return {name.decode(): int(checksum) for name, checksum in _FROZEN_MODEL.findall(flash)}


def _read_uf2(content: bytes) -> Image:
    family, pieces = uf2.unpack(content)
    chip = next((chip for chip, known in uf2.FAMILIES.items() if family in known), f"UF2 family {family:#x}")
    flash = b"".join(pieces[address] for address in sorted(pieces))
    record = _RP2_FILESYSTEM.search(flash)
    address, size = struct.unpack("<II", record[1] + record[2]) if record else (None, None)
    return Image(content, chip, max(pieces) + len(pieces[max(pieces)]), address, size, _models(flash))


def _read_esp(content: bytes) -> Image:
    (number,) = struct.unpack_from("<H", content, 12)
    chip, start = _ESP_CHIPS.get(number, (f"Espressif chip {number}", 0))
    partitions = []
    for at in range(_PARTITION_TABLE - start, _PARTITION_TABLE - start + 0xC00, _PARTITION.size):
        magic, kind, _, address, size, name = _PARTITION.unpack_from(content, at)
        if magic != b"\xaa\x50":
            break
        partitions.append((kind, address, size, name.rstrip(b"\0")))
    applications = [address for kind, address, _, _ in partitions if kind == 0]
    if not applications:
        raise ValueError("it has no partition table; use the .bin that includes the bootloader")
    _require_whole_program(content, applications[0] - start)
    # With no partition for files, MicroPython takes the flash after the last one.
    rest = max(address + size for _, address, size, _ in partitions), None
    named = [(address, size) for _, address, size, name in partitions if name in (b"vfs", b"ffat")]
    filesystem, filesystem_size = named[0] if named else rest
    return Image(content, chip, start + len(content), filesystem, filesystem_size, _models(content))


def _require_whole_program(content: bytes, at: int) -> None:
    magic, segments = struct.unpack_from("<cB", content, at)
    at += 24
    for _ in range(segments):
        at += 8 + struct.unpack_from("<4xI", content, at)[0]
    if magic != _ESP_MAGIC or at >= len(content):
        raise ValueError("its program is damaged or cut short")


def require_suited(image: Image, label: str, board: Board) -> None:
    if image.chip != board.chip:
        raise MidgeError(f"{label} is for {image.chip}, but {board.name} has {board.chip}: check --board")
    if board.port == "rp2" and max(image.end, image.filesystem or 0) > board.flash_end:
        raise MidgeError(f"{label} needs more flash than {board.name} has: check --board")


def require_stock_layout(image: Image, label: str, board: Board) -> None:
    """All that can be checked where the board's files cannot be seen."""
    if image.filesystem_on(board)[0] != board.filesystem_address or image.end > board.filesystem_address:
        raise MidgeError(
            f"{label} lays out flash differently from {board.name}, so any files would be lost: check --board, "
            "or flash while MicroPython runs, so that they can be seen; a blank board takes --erase"
        )
