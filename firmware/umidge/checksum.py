"""CRC-32, which the firmware of the ESP8266, SAMD21 and nRF52832 leaves out of `binascii`."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


def _crc32_in_python(data: "Any", crc: int = 0) -> int:
    # In two halves, since a number of over 30 bits would be allocated at each step.
    high, low = crc >> 16 ^ 0xFFFF, crc & 0xFFFF ^ 0xFFFF
    for byte in bytes(data):
        low ^= byte
        for _ in range(8):
            carry = low & 1
            low = low >> 1 | (high & 1) << 15
            high >>= 1
            if carry:
                high ^= 0xEDB8
                low ^= 0x8320
    return (high ^ 0xFFFF) << 16 | low ^ 0xFFFF


def _fastest_crc32() -> "Callable":
    try:
        from binascii import crc32 as built_in
    except ImportError:
        return _crc32_in_python
    return built_in


crc32 = _fastest_crc32()
