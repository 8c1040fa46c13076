"""Ways to run `umidge.train`: on CPython, as plain source on MicroPython, and compiled."""

import operator
from array import array
from dataclasses import fields
from functools import cache
from pathlib import Path

import numpy as np

import umidge
from midge.exporter import build_library, build_trainable
from rig import armhf
from umidge import train
from umidge.kernels import Ints
from umidge.learn.kernels.state import State
from umidge.learn.learner import Learner

PRELUDE = """\
import gc, micropython
from array import array
from binascii import hexlify
from umidge.train import Dense, Network

def rows(path, size, typecode="f"):
    found = []
    with open(path, "rb") as file:
        while file.readinto(row := array(typecode, [0] * size)):
            found.append(row)
    return found

def locked(call):
    micropython.heap_lock()
    try:
        return call()
    finally:
        micropython.heap_unlock()

def allocates(call):
    gc.collect()
    before = gc.mem_alloc()
    call()
    kept = gc.mem_alloc() - before
    # With a threshold of 0 any allocation, however brief, starts a collection, which frees this litter.
    for _ in range(50):
        bytearray(200)
    before = gc.mem_alloc()
    gc.threshold(0)
    call()
    gc.threshold(-1)
    collected = gc.mem_alloc() < before
    try:
        locked(call)
    except MemoryError:
        return kept > 0, collected, True
    return kept > 0, collected, False

def prove(*calls):
    for call in calls + (lambda: bytearray(64),):
        print(*allocates(call))

def xor(seed):
    return Network(Dense(2, 3, "sigmoid"), Dense(3, 1, "sigmoid"), rate=0.5, seed=seed)

XS = [array("f", (a, b)) for a in (0, 1) for b in (0, 1)]
YS = [array("f", [x[0] != x[1]]) for x in XS]
"""
# The same for a script that imports a model's module, and so has no library.
HELPERS = PRELUDE.replace("from umidge.train import Dense, Network\n", "")


@cache
def library(architecture):
    """The files for an architecture, None for bytecode, or "source" as `mip` installs them."""
    if architecture != "source":
        return build_library(architecture)
    root = Path(umidge.__file__).parent
    return {path.relative_to(root.parent).as_posix(): path.read_bytes() for path in root.rglob("*.py")}


def run(machine, architecture, script, files={}, **options):  # noqa: B006
    return machine.run(PRELUDE + script, {**library(architecture), **files}, **options).splitlines()


def heap_free(calls):
    """What `prove` prints if no call allocates. Its last line is for one that does."""
    return ["False False False"] * calls + ["True True True"]


def shifted(digits):
    """One pixel to the right."""
    return np.pad(digits.reshape(-1, 8, 8), ((0, 0), (0, 0), (1, 0)))[:, :, :8].reshape(-1, 64)


def first_of_each(y, count):
    return np.concatenate([np.flatnonzero(y == label)[:count] for label in np.unique(y)])


class Small(int):
    """A number that fails the test if it, or anything made from it, would not be a small int on a board."""

    def __new__(cls, value):
        assert -(1 << 30) <= value < 1 << 30, f"{value} needs more than 31 bits"
        return super().__new__(cls, value)

    def __neg__(self):
        return Small(-int(self))

    def __abs__(self):
        return Small(abs(int(self)))


def _checked(name):
    operation = getattr(operator, f"__{name}__")

    def apply(a, b):
        assert "shift" not in name or 0 <= b < 32, f"a shift by {b}"
        assert name != "floordiv" or b > 0 and (a >= 0 or b.bit_count() == 1)
        return Small(operation(int(a), int(b)))

    setattr(Small, f"__{name}__", apply)
    setattr(Small, f"__r{name}__", lambda a, b: apply(b, a))


for _name in ("add", "sub", "mul", "floordiv", "lshift", "rshift", "and", "or", "xor"):
    _checked(_name)


class Watched:
    def __init__(self, values):
        self.values = values

    def __getitem__(self, index):
        assert index >= 0
        return Small(self.values[index])

    def __setitem__(self, index, value):
        assert index >= 0
        self.values[index] = value


def wrapped_state(arrays, wrap):
    names = [field.name for field in fields(State) if field.type is Ints]
    return State(arrays.adds_labels, **{name: wrap(getattr(arrays, name)) for name in names})


def _on_cpython(wrap):
    def bind(program, inlets, outlets, arrays, admit, fail, result):
        floats = [*(inlet.values for inlet in inlets), *outlets]
        halves = [memoryview(values).cast("B").cast("H") if values else array("H") for values in floats]
        steps = program(*map(wrap, [*halves, *arrays]))

        def call(*arguments):
            admit(*arguments)
            outcome = next(steps)
            if outcome < 0:
                fail()
            return int(outcome) if result is None else result

        return call

    class Network(Learner):
        @property
        def engine(self):
            return bind, *train._programs(wrapped_state(self.arrays, wrap))

    return Network


Network = _on_cpython(lambda values: values)
WatchedNetwork = _on_cpython(Watched)


REPORT = """
def report(xs):
    for x in xs:
        print(*locked(lambda: model.predict(x)))
"""


def run_trainable(model, script, machine=armhf, architecture="armv6m", spare=None, **arrays):
    """Each printed line as a row of numbers. `arrays` become lists of rows, under their names."""
    files = {"m.mpy": build_trainable(model, architecture, "m", spare).mpy}
    setup = f"{HELPERS}{REPORT}import m\nmodel = m.load()\n"
    for name, values in arrays.items():
        files[name] = values.tobytes()
        setup += f"{name} = rows({name!r}, {values[0].size}, {values.dtype.char!r})\n"
    return machine.run(setup + script, files).splitlines()


def numbers(lines):
    return np.array([line.split() for line in lines], float)
