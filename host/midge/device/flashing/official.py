from http.client import HTTPException
from urllib.request import urlopen

from midge.boards import Board
from midge.device.flashing.image import LARGEST
from midge.errors import MidgeError

RELEASE = "20260824-v1.29.0"
DOWNLOADS = "https://micropython.org/resources/firmware"


def file_name(board: Board, variant: str | None) -> str:
    return f"{board.build_name(variant)}-{RELEASE}.{'uf2' if board.port == 'rp2' else 'bin'}"


def download(board: Board, name: str, mirror: str | None) -> bytes:
    url = f"{(mirror or DOWNLOADS).rstrip('/')}/{name}"
    try:
        with urlopen(url, timeout=20) as response:
            return bytes(response.read(LARGEST))
    except (OSError, HTTPException, ValueError) as error:
        raise MidgeError(
            f"cannot download MicroPython ({getattr(error, 'reason', error)}): "
            f"get {url} and run `midge flash {name} --board {board.name}`"
        ) from error
