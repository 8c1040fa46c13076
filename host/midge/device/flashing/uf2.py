"""The UF2 format, as the RP2 bootloaders take it (github.com/microsoft/uf2)."""

import struct

_BLOCK = struct.Struct("<8I476sI")
MAGIC = struct.pack("<2I", 0x0A324655, 0x9E5D5157)
_MAGIC_END = 0x0AB16F30
_NOT_FOR_FLASH, _HAS_FAMILY = 1, 0x2000
_PAGE, SECTOR = 256, 4096

FAMILIES = {"RP2040": (0xE48BFF56,), "RP2350": (0xE48BFF59, 0xE48BFF5A, 0xE48BFF5B)}  # the usual one first
_ABSOLUTE = 0xE48BFF57  # picotool puts one such block before an RP2350 image, for a boot ROM erratum

Pieces = dict[int, bytes]  # by address


def unpack(content: bytes) -> tuple[int, Pieces]:
    """The family and the flash contents. Raises ValueError unless the file is whole."""
    if len(content) % _BLOCK.size:
        raise ValueError("it ends in the middle of a block")
    pieces, families, numbers, totals = {}, set(), set(), set()
    for at in range(0, len(content), _BLOCK.size):
        _, _, flags, address, size, number, total, family, data, end = _BLOCK.unpack_from(content, at)
        if not content.startswith(MAGIC, at) or end != _MAGIC_END or size > len(data):
            raise ValueError(f"block {at // _BLOCK.size} is damaged")
        if family != _ABSOLUTE and not flags & _NOT_FOR_FLASH:
            pieces[address] = data[:size]
            families.add(family if flags & _HAS_FAMILY else 0)
            numbers.add(number)
            totals.add(total)
    if len(families) != 1:
        raise ValueError("it does not hold one program for one chip")
    if totals != {len(numbers)}:
        raise ValueError(f"it has {len(numbers)} of its {max(totals)} blocks")
    return families.pop(), pieces


def pack(family: int, pieces: Pieces) -> bytes:
    """Pieces start at page boundaries. Sectors are filled out, or the RP2040 would miss erasing some."""
    pages = {
        address + at: data[at : at + _PAGE].ljust(_PAGE, b"\xff")
        for address, data in pieces.items()
        for at in range(0, len(data), _PAGE)
    }
    sectors = sorted({address - address % SECTOR for address in pages})
    addresses = [sector + at for sector in sectors for at in range(0, SECTOR, _PAGE)]
    magic, blank = struct.unpack("<2I", MAGIC), b"\xff" * _PAGE
    return b"".join(
        _BLOCK.pack(
            *magic, _HAS_FAMILY, at, _PAGE, n, len(addresses), family, pages.get(at, blank), _MAGIC_END
        )
        for n, at in enumerate(addresses)
    )
