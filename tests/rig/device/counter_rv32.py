# ruff: noqa: F821
"""`import counter` on the emulated RV32: a stopwatch in instructions, read from minstret."""

from array import array

import micropython

_started = array("I", [0, 0])
_stopped = array("I", [0, 0])


@micropython.asm_rv32
def _read(a0):
    csrrs(a1, zero, 0xB02)
    csrrs(a2, zero, 0xB82)
    sw(a1, 0(a0))
    sw(a2, 4(a0))
    li(a0, 0)


def start(weight=1):
    _read(_started)


def stop():
    _read(_stopped)


def elapsed():
    return ((_stopped[1] - _started[1]) << 32) + _stopped[0] - _started[0]
