"""Reads an .mpy file as py/persistentcode.c does, apart from the compiler's own reader."""

from io import BytesIO

from rig.errors import DeviceError

FUNCTION_TABLE = "mp_fun_table"
VIPER = 2


class Loaded:
    """`constants` has bytes for a bytes object, FUNCTION_TABLE, or None; `codes` has the native functions."""

    def __init__(self, content):
        self._file = BytesIO(content)
        magic, version, features, small_int_bits = self._file.read(4)
        if (magic, version, features & 3) != (ord("M"), 6, 3) or small_int_bits > 31:
            raise DeviceError("incompatible .mpy file")
        self.architecture = features >> 2
        names, constants = self._number(), self._number()
        for _ in range(names):
            size = self._number()
            if not size & 1:
                self._file.read((size >> 1) + 1)
        self.constants = [self._constant() for _ in range(constants)]
        self.codes = []
        self._function()
        if self._file.read():
            raise DeviceError("the .mpy file goes on after its last function")

    def _number(self):
        value, byte = 0, 128
        while byte & 128:
            (byte,) = self._file.read(1)
            value = value << 7 | byte & 127
        return value

    def _constant(self):
        (kind,) = self._file.read(1)
        if kind < 5:
            return None if kind else FUNCTION_TABLE
        size = self._number()
        if kind == 10:
            for _ in range(size):
                self._constant()
            return None
        content = self._file.read(size + (kind in (5, 6)))
        return content[:size] if kind == 6 else None

    def _function(self):
        header = self._number()
        code = self._file.read(header >> 3)
        if header & 3:
            if header & 3 != VIPER or self._number():
                raise DeviceError("native code that is not plain viper cannot be frozen")
            self.codes.append(code)
        for _ in range(self._number() if header & 4 else 0):
            self._function()
