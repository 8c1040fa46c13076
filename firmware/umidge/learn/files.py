"""Files that survive a loss of power. Each ends with the CRC-32 of all that comes before."""

from struct import pack

from umidge.checksum import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable

UNFINISHED = ".new"


def write_whole(path: str, parts: "Iterable[Any]") -> None:
    """Write bytes or arrays, and their checksum. Any failure leaves the old file or the new one."""
    import os

    if latest_path(path) != path:
        os.rename(path + UNFINISHED, path)
    checksum, file = 0, open(path + UNFINISHED, "wb")
    try:
        with file:
            for part in parts:
                file.write(part)
                checksum = crc32(part, checksum)
            file.write(pack("<I", checksum))
        # A full disk does not always raise an error.
        if not whole_size(path + UNFINISHED):
            raise OSError("%s was not saved: is the filesystem full?" % path)
    except OSError:
        os.remove(path + UNFINISHED)
        raise
    os.rename(path + UNFINISHED, path)


def whole_size(path: str) -> int:
    """The file's size, with its checksum, if that is right. Else 0."""
    checksum = size = 0
    with open(path, "rb") as file:
        while part := file.read(256):
            checksum, size = crc32(part, checksum), size + len(part)
    return size if checksum == 0x2144DF1C else 0  # the CRC-32 of anything that ends with its own


def latest_path(path: str) -> str:
    """The file to read. FAT removes the old one before it renames the new, so a cut may leave only that."""
    import os

    try:
        os.stat(path)
    except OSError:
        try:
            if whole_size(path + UNFINISHED):
                return path + UNFINISHED
        except OSError:
            pass
    return path
