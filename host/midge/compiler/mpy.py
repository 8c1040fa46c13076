"""Puts machine code into an .mpy file, in place of functions that mpy-cross compiled to bytecode.

The format is version 6 of MicroPython's docs/reference/mpyfiles.rst and py/persistentcode.c.
"""

from collections.abc import Sequence
from io import BytesIO

NATIVE_VERSION = 3
_FUNCTION_TABLE, _STR, _BYTES, _TUPLE = 0, 5, 6, 10  # kinds of constant; those below _STR have no contents
_VIPER, _HAS_CHILDREN = 2, 4


class Mpy:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self._file = BytesIO(content)
        self._file.seek(4)
        self.names, self.constants = self._number(), self._number()
        self._tables_start = self._file.tell()
        for _ in range(self.names):
            size = self._number()
            self._file.read(0 if size & 1 else size // 2 + 1)
        for _ in range(self.constants):
            self._skip_constant()
        self._tables_end = self._file.tell()
        self._functions = self._skip_function()

    def with_native(self, architecture: int, codes: Sequence[bytes]) -> bytes:
        """The file with the module's first functions replaced, and mp_fun_table as one more constant."""
        content = self.content
        header = bytes([content[0], content[1], architecture << 2 | NATIVE_VERSION, content[3]])
        tables = (
            _number(self.names) + _number(self.constants + 1) + content[self._tables_start : self._tables_end]
        )
        module = content[self._tables_end : self._functions[0].start]
        native = b"".join(_number(len(code) << 3 | _VIPER) + code + _number(0) for code in codes)
        rest = content[self._functions[len(codes) - 1].stop :]
        return header + tables + bytes([_FUNCTION_TABLE]) + module + native + rest

    def _number(self) -> int:
        value = 0
        while (byte := self._file.read(1)[0]) & 128:
            value = value << 7 | byte & 127
        return value << 7 | byte

    def _skip_constant(self) -> None:
        kind = self._file.read(1)[0]
        if kind == _TUPLE:
            for _ in range(self._number()):
                self._skip_constant()
        elif kind >= _STR:
            self._file.read(self._number() + (kind in (_STR, _BYTES)))

    def _skip_function(self) -> list[range]:
        """Returns where each of its children lies."""
        header = self._number()
        self._file.read(header >> 3)
        children = []
        for _ in range(self._number() if header & _HAS_CHILDREN else 0):
            start = self._file.tell()
            self._skip_function()
            children.append(range(start, self._file.tell()))
        return children


def _number(value: int) -> bytes:
    shifts = range((max(value.bit_length(), 1) - 1) // 7 * 7, -1, -7)
    return bytes(value >> shift & 127 | (128 if shift else 0) for shift in shifts)
