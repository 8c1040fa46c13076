"""Writing a file without losing one: Midge replaces only what it wrote itself, with more of the same kind."""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from midge.errors import MidgeError, opening, require

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Kind:
    """A kind of output. It is known by its content, as any release wrote it."""

    writer: str  # completes "was not written by"
    recognises: Callable[[bytes], object]
    head: int = 1 << 16  # how many of a file's first bytes that takes

    def is_kind_of(self, path: Path) -> bool:
        with path.open("rb") as file:
            return bool(self.recognises(file.read(self.head)))


# By its first member, and not by the archive's index, so that a model that was cut short can be made again.
MODEL = Kind(
    "Midge as a model", re.compile(rb'(?s)PK\x03\x04.{26}header\.npy.{,200}\{"format": "midge-model"').match
)
REPORT = Kind("Midge as a report", re.compile(rb"(?s)<!DOCTYPE html>.*: Midge report</title>").match)
NEW = Kind("this command", lambda head: False)  # for a name that should be free


def read_start(path: File, size: int) -> bytes:
    """At most `size` bytes, so that a file far past a limit is not read whole."""
    with opening(path), open(path, "rb") as file:
        return file.read(size)


def require_writable(path: File, kind: Kind) -> None:
    """Refuse a path unless it is free, or a writable file that is empty or of this `kind`."""
    target = _behind_links(path)
    with _writing(path):
        folder = next(parent for parent in (*target.parents, target) if parent.exists())
        require(folder.is_dir(), f"cannot write {path}: {folder} is not a folder")
        is_folder = target.is_dir() or os.fspath(path).endswith(("/", os.sep))
        require(not is_folder, f"cannot write to {path}, which is a folder: name a file")
        with suppress(FileNotFoundError):
            found = os.stat(path)
            require(stat.S_ISREG(found.st_mode), f"cannot write to {path}, which is not a file")
            require(
                not found.st_size or kind.is_kind_of(target),
                f"{path} was not written by {kind.writer}, so it is kept: move it, or choose another name",
            )
            # A rename ignores the file's permissions, and os.access grants root everything.
            require(
                found.st_mode & stat.S_IWUSR and os.access(target, os.W_OK),
                f"{path} is read-only, so it is kept: make it writable, or choose another name",
            )
        require(os.access(folder, os.W_OK), f"cannot write {path}: no access to {folder}")


def write_whole(path: File, content: bytes, kind: Kind) -> None:
    """Write a file so that a failure at any point leaves the old one as it was."""
    require_writable(path, kind)
    target = _behind_links(path)
    partial = target.with_name(f".midge-{os.urandom(6).hex()}.partial")
    with _writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                # A private file stays private. There may be no old file, and FAT keeps no modes.
                with suppress(OSError):
                    shutil.copymode(target, partial)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _behind_links(path: File) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises RuntimeError on a loop.


@contextmanager
def _writing(path: File) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MidgeError(f"cannot write {path}: {error.strerror}") from error
