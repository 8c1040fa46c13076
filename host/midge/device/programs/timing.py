# Runs on the board, after trial.py: timing a model and watching the heap.
# mypy: ignore-errors
# ruff: noqa: F821
import gc
from time import ticks_diff, ticks_us

import micropython


def microseconds(call, x, count):
    start = ticks_us()
    for _ in range(count):
        call(x)
    middle = ticks_us()
    for _ in range(count):
        pass
    return ticks_diff(middle, start) - ticks_diff(ticks_us(), middle)


def allocation(call, x):
    gc.collect()
    before = gc.mem_alloc()
    call(x)
    allocated = gc.mem_alloc() - before
    micropython.heap_lock()
    try:
        call(x)
        runs_locked = True
    except MemoryError:
        runs_locked = False
    finally:
        micropython.heap_unlock()
    return allocated, runs_locked


def clock():
    try:
        import machine

        hertz = machine.freq()
    except (AttributeError, ImportError):
        return None
    return hertz if isinstance(hertz, int) else hertz[0]
