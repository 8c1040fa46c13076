"""Emulated counts are exact, so the main speed targets are held here, on a few inputs."""

from functools import cache

import pytest

from bench.inference import Case, imported, spread, trained
from rig import rp2040, rv32

MOST_CYCLES = {
    "XOR 2-3-1": 3_200,
    "sine 1-16-16-1": 6_600,
    "digits 64-32-10": 12_000,
    "MNIST 784-32-10": 40_000,
    "MNIST, no zero pixel": 100_000,
    "2-D CNN": 190_000,
    "1-D CNN": 590_000,
    "mnist_cnn_int8": 205_000,
    "kws_int8": 9_200_000,
    "resnet_int8": 32_000_000,
    "vww_int8": 15_000_000,
}
MOST_RV32_INSTRUCTIONS = {
    "digits 64-32-10": 7_300,
    "MNIST 784-32-10": 28_000,
    "MNIST, no zero pixel": 88_000,
    "kws_int8": 8_100_000,
}


@cache
def _cases():
    return {case.name: case for case in (*trained(), *imported())}


def case(name):
    if name not in _cases():
        pytest.skip("needs MIDGE_DATA")
    found = _cases()[name]
    return Case(name, found.model, spread(found.inputs, min(32, 2_000_000 // found.model.graph.macs)))


@pytest.mark.parametrize("name", MOST_CYCLES)
def test_on_the_rp2040(name):
    assert case(name).cost(rp2040, "armv6m") <= MOST_CYCLES[name]


@pytest.mark.parametrize("name", MOST_RV32_INSTRUCTIONS)
def test_on_rv32(name):
    assert case(name).cost(rv32, "rv32imc") <= MOST_RV32_INSTRUCTIONS[name]
