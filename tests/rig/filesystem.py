"""littlefs images, laid out as on a Pico."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from littlefs import LittleFS, UserContext

BLOCK = 4096
PICO_BLOCKS = 352
_GEOMETRY: dict[str, Any] = {"block_size": BLOCK, "read_size": 32, "prog_size": 256, "cache_size": 1024}


def pack(files: Mapping[str, bytes], blocks: int = PICO_BLOCKS) -> bytes:
    context = UserContext(buffer=bytearray(b"\xff") * (blocks * BLOCK))
    volume = LittleFS(context, block_count=blocks, disk_version=0x00020001, **_GEOMETRY)
    for name, contents in files.items():
        if "/" in name:
            volume.makedirs(str(PurePosixPath(name).parent), exist_ok=True)
        with volume.open(name, "wb") as file:
            file.write(contents)
    return bytes(context.buffer)


def unpack(image: bytes) -> dict[str, bytes]:
    context = UserContext(buffer=bytearray(image))
    volume = LittleFS(context, mount=False, block_count=len(image) // BLOCK, **_GEOMETRY)
    volume.mount()
    files = {}
    for folder, _, names in volume.walk("/"):
        for name in names:
            path = f"{folder}/{name}".lstrip("/")
            with volume.open(path, "rb") as file:
                files[path] = file.read()
    return files
