"""The simulator, the kernels as written, bytecode and machine code agree bit for bit."""

import numpy as np
import pytest

from answers import as_written, on_micropython, simulated
from bench.agree import MACHINE_CODE, disagreements
from graphs import Builder, random_model
from midge import integer
from midge.compiler import ARCHITECTURES
from midge.graph import Window
from rig import armhf, rp2040, unix


@pytest.mark.parametrize("native", [True, False])
def test_kernels_as_written(native):
    for seed in range(100):
        model = random_model(seed)
        assert as_written(model, native) == simulated(model), seed


@pytest.mark.parametrize(
    "machine, architecture, seeds",
    [
        (unix, None, range(100, 140)),
        (armhf, None, range(140, 170)),  # 31-bit small ints: with the heap locked, a larger number raises
        (armhf, "armv6m", range(170, 200)),
        (rp2040, "armv6m", range(200, 215)),
    ],
    ids=["unix", "32-bit bytecode", "armhf", "rp2040"],
)
def test_on_micropython(machine, architecture, seeds):
    models = [random_model(seed) for seed in seeds]
    assert on_micropython(machine, architecture, models) == [simulated(model) for model in models]


def test_a_network_too_long_for_one_bytecode_loop():
    builder = Builder(np.random.default_rng(0), rows=4)
    for _ in range(300):
        builder.filter(integer.Conv, Window(builder.shape[:2]), (*builder.shape, 9))
    model = builder.build()
    assert on_micropython(unix, None, [model]) == [simulated(model)]
    assert on_micropython(armhf, "armv6m", [model]) == [simulated(model)]


def test_every_instruction_set_at_every_alignment_within_its_buffers():
    assert list(disagreements(range(300, 332))) == []


@pytest.mark.parametrize("architecture", MACHINE_CODE)
@pytest.mark.parametrize("op", [">>", "store"])
def test_a_planted_fault_is_caught(monkeypatch, architecture, op):
    machine = type(ARCHITECTURES[architecture].machine)
    sound = machine.function

    def faulty(self, body, cells):
        for instruction in body:
            *others, last = instruction.sources or [None]
            if instruction.op == op and type(last) is int and (2 < last < 30 or instruction.detail == "B"):
                instruction.sources = (*others, last ^ 1)
        return sound(self, body, cells)

    monkeypatch.setattr(machine, "function", faulty)
    assert architecture in next(disagreements(range(300, 332), [architecture]))
