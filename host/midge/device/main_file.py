"""A user's main.py: the program that a board runs when it starts."""

import ast

from midge.device.filesystem import Filesystem
from midge.device.shadows import listed_modules
from midge.device.staging import staging_path
from midge.errors import Log, MidgeError, opening
from midge.files import File


def read_main(path: File) -> bytes:
    """The program as plain UTF-8: MicroPython rejects the byte-order mark that some editors add."""
    try:
        with opening(path) as file:
            source = file.read_bytes().decode("utf-8-sig")
        ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise MidgeError(f"{path} is not a Python program in UTF-8: {error}") from error
    return source.encode()


def require_way_for_main(files: Filesystem, source: bytes, replace: bool) -> None:
    if "main" in listed_modules(files.connection):
        raise MidgeError("a main.py is frozen into the firmware, and would run instead: flash another image")
    path = files.target.path("main.py")
    if not replace and files.exists(path) and not files.holds(path, source):
        raise MidgeError("the board already has another main.py: overwrite it with --replace-main")


def install_main(files: Filesystem, source: bytes, log: Log) -> None:
    with staging_path(files, ".txt") as path:
        files.require_room(len(source))
        files.write(path, source)
        files.rename(path, files.target.path("main.py"))
    log("installed main.py")
