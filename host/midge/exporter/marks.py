"""How an exported file is told from somebody's own, on this computer or on a board."""

from midge.files import Kind

# Names in the table that opens an .mpy file. Every release's models have them, and every later one must.
MODEL_MARKS = [b"checksum\0", b"columns\0", b"scores\0", b"\x10_program\0"]


def library_marks(file: str) -> list[bytes]:
    """An .mpy file holds the name of its source."""
    return [file.removesuffix(".mpy").encode() + b".py\0"]


def mpy_with(marks: list[bytes]) -> Kind:
    return Kind("midge export", lambda head: head.startswith(b"M") and all(mark in head for mark in marks))
