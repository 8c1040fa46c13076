import keyword
import os
import re
from pathlib import Path

from midge.errors import MidgeError

# Built or frozen into stock rp2, esp32 or unix firmware. A model of that name would hide one, or be hidden.
_BUILT_IN_NAMES = """
    _asyncio _boot _boot_fat _espnow _onewire _rp2 _thread _webrepl aioble aioespnow apa106 argparse array
    asyncio binascii bluetooth btree builtins cmath collections cryptolib ctypes deflate dht ds18x20 errno esp
    esp32 espnow ffi flashbdev framebuf gc hashlib heapq inisetup io json lwip machine marshal math
    micropython mip neopixel network ntptime onewire os platform random re requests rp2 select socket ssl
    string struct sys termios time tls uctypes umqtt upysh vfs weakref webrepl webrepl_setup websocket
"""
# These also answer to their name with a "u" before it.
_ALIASED_NAMES = """
    array asyncio binascii bluetooth collections cryptolib errno hashlib heapq io json machine os platform
    random re requests select socket struct sys time websocket
"""
_BUILT_IN = {*_BUILT_IN_NAMES.split(), *("u" + name for name in _ALIASED_NAMES.split())}
_LONGEST = 64


def module_name(model_path: str | os.PathLike[str] | None, name: str | None = None) -> str:
    """What a device imports the model as: `name`, or else its file's name."""
    if name is None:
        if model_path is None:
            raise MidgeError("a model that has no file needs a module name: give one with name=")
        name = Path(model_path).stem
    fault = _fault(name)
    if fault:
        raise MidgeError(f"{name!r} cannot name a module, as {fault}: choose another with --name")
    return name


def _fault(name: str) -> str | None:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        return "it is not an identifier (ASCII letters, digits and _, with no digit first)"
    if len(name) > _LONGEST:
        return f"it is longer than {_LONGEST} characters"
    if keyword.iskeyword(name) or name.startswith("__"):
        return "Python reserves it"
    # A FAT filesystem ignores letter case.
    if name.lower() in ("main", "boot"):
        return f"a board runs {name.lower()}.py when it starts"
    if name in _BUILT_IN:
        return "MicroPython has a built-in module of that name"
    if name in ("umidge", "lib"):
        return "libraries on the board use that name"
    return None
