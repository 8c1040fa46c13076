import os
from pathlib import Path

from midge.errors import MidgeError


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file so that a failure at any point leaves the old one as it was."""
    target = Path(path).resolve()  # so that a link keeps pointing at it
    partial = target.parent / f".{target.name}.{os.getpid()}.partial"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise MidgeError(f"cannot write {path}: {error.strerror}") from error
