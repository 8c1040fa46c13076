"""CRC-32, which the firmware of the ESP8266, SAMD21 and nRF52832 leaves out of `binascii`."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# The halves of the remainder of each four bits.
_CRC_HIGH = (
    0x0000, 0x1DB7, 0x3B6E, 0x26D9, 0x76DC, 0x6B6B, 0x4DB2, 0x5005,
    0xEDB8, 0xF00F, 0xD6D6, 0xCB61, 0x9B64, 0x86D3, 0xA00A, 0xBDBD,
)  # fmt: skip
_CRC_LOW = (
    0x0000, 0x1064, 0x20C8, 0x30AC, 0x4190, 0x51F4, 0x6158, 0x713C,
    0x8320, 0x9344, 0xA3E8, 0xB38C, 0xC2B0, 0xD2D4, 0xE278, 0xF21C,
)  # fmt: skip


def _crc32_in_python(data: "Any", crc: int = 0) -> int:
    # In two halves, since a number of over 30 bits would be allocated at each step.
    high, low = crc >> 16 ^ 0xFFFF, crc & 0xFFFF ^ 0xFFFF
    for byte in bytes(data):
        low ^= byte
        for _ in (0, 1):
            nibble = low & 15
            low = (low >> 4 | (high & 15) << 12) ^ _CRC_LOW[nibble]
            high = high >> 4 ^ _CRC_HIGH[nibble]
    return (high ^ 0xFFFF) << 16 | low ^ 0xFFFF


def _fastest_crc32() -> "Callable":
    try:
        from binascii import crc32 as built_in
    except ImportError:
        return _crc32_in_python
    return built_in


crc32 = _fastest_crc32()
