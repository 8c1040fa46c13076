"""Replays samples through a stream on real MicroPython, with the heap locked."""

import ast

import numpy as np

from midge.exporter import build_module

SCRIPT = """\
import gc, micropython, sys
from array import array

def replay(name, typecode, size, options):
    stream = __import__(name).stream(**options)
    block, pushes = array(typecode, [0] * size), 0
    print("[", end="")
    with open(name + ".x", "rb") as blocks:
        while blocks.readinto(block):
            micropython.heap_lock()
            stream.push(block)
            pushes += 1
            while stream.update():
                micropython.heap_unlock()
                print((pushes, stream.label, list(stream.scores)), end=",")
                micropython.heap_lock()
            micropython.heap_unlock()
    print("]")
    assert not stream.lost
    del sys.modules[name]

for case in {cases!r}:
    replay(*case)
    gc.collect()
"""


def replay(machine, architecture, cases):
    """Each case is a model, one row of `blocks` a push, and the stream's options.
    Returns, for each, its answers as (pushes so far, label, scores)."""
    files, listed = {}, []
    for index, (model, blocks, options) in enumerate(cases):
        files[f"m{index}.mpy"] = build_module(model, architecture, f"m{index}").mpy
        files[f"m{index}.x"] = blocks.tobytes()
        listed.append((f"m{index}", blocks.dtype.char, blocks[0].size, options))
    output = machine.run(SCRIPT.format(cases=listed), files, timeout=600)
    return [ast.literal_eval(line) for line in output.splitlines()]


def windows(series, window, hop):
    """Every whole window of (time, channels), one a row."""
    return np.stack(
        [series[start : start + window].ravel() for start in range(0, len(series) - window + 1, hop)]
    )
