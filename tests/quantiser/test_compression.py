"""The compressing input scale: the same in floats, in the simulator and on every kind of device."""

from dataclasses import replace

import numpy as np
import pytest

from midge import integer
from midge.graph import Affine, Graph, Grid, InputRange, Node
from midge.model import Model, make_model
from rig import armhf, bare, unix
from support.answers import MACHINE_CODE, as_written, on_micropython, simulated
from support.float_graphs import chain
from support.graphs import SPECIAL_FLOATS


def long_tails(rng, rows=400):
    """Thirty decades; a spike above a narrow band far from zero; both signs; and no tail at all."""
    band = rng.normal(1013, 0.5, rows)
    band[:3] = 5e4, 2e5, 9e5
    columns = 10 ** rng.uniform(-15, 15, rows), band, rng.standard_cauchy(rows) ** 3, rng.normal(size=rows)
    return np.column_stack(columns).astype(np.float32)


def test_only_long_tails_are_compressed_and_their_order_is_kept():
    x = long_tails(np.random.default_rng(0))
    accepted = InputRange.holding(x, 4).compressing(x)
    assert accepted.compressed.tolist() == [True, True, True, False]
    assert (np.diff(accepted(np.sort(x, 0)), axis=0) >= 0).all()
    read = accepted(x)
    assert (np.subtract(*np.percentile(read, [75, 25], 0)) > np.ptp(read, axis=0) / 40).all()


@pytest.mark.parametrize("draw", ["normal", "uniform", "exponential", "laplace"])
def test_ordinary_columns_stay_linear(draw):
    x = getattr(np.random.default_rng(0), draw)(size=(500, 30)).astype(np.float32)
    assert InputRange.holding(x, 30).compressing(x) is None


@pytest.mark.parametrize("input_type", "fhH")
def test_the_device_reads_what_the_trainer_did(input_type):
    x = long_tails(np.random.default_rng(1))
    if input_type != "f":
        x = (x * 3).clip(np.iinfo(input_type).min, np.iinfo(input_type).max).astype(input_type)
    accepted = InputRange.holding(x, 4).compressing(x)
    graph = replace(chain((1, 1, 4), Affine(np.ones(4), np.zeros(4))), input_range=accepted)
    result = make_model(graph, x, input_type=input_type, bits=16).run(x)
    assert accepted.compressed.any() and not result.clipped.any()
    assert (abs(result.outputs - graph(x)).max(0) < np.ptp(graph(x), axis=0) / 4000).all()


def encoder(seed):
    """A model that only encodes, with inputs of every size."""
    rng, input_type = np.random.default_rng(seed), "ffhHb"[seed % 5]
    if input_type == "f":
        exponent = rng.integers(-60, 60, 6)
        x = np.ldexp(rng.normal(size=(12, 6)), rng.integers(-2, 60, (12, 6)) - exponent)
        x[:2] = np.reshape(SPECIAL_FLOATS, (2, 6))
    else:
        exponent, held = rng.integers(-2, 14, 6), np.iinfo(input_type)
        x = rng.integers(held.min, held.max + 1, (12, 6)) >> rng.integers(0, 9, (12, 6))
        x[:2] = [held.min], [held.max]
    centre, knee = rng.integers(-(1 << 24), 1 << 24, 6) >> rng.integers(0, 25, 6), 1 << rng.integers(0, 10, 6)
    knee[0] = 0
    low, ones = centre - 16_000, np.ones(6, int)
    encode = integer.Encode(input_type, exponent, low, centre + 16_000, low, centre, knee)
    nodes = Node(encode, (0,), Grid(1.0, 0, 32_000)), Node(integer.Decode(ones, 0 * ones, 0 * ones), (1,))
    return Model(Graph((1, 1, 6), nodes), labels=tuple("abcdef"), samples=x.astype(input_type))


def test_the_kernel_agrees_with_the_simulator():
    for seed in range(100):
        assert as_written(encoder(seed)) == simulated(encoder(seed)), seed


@pytest.mark.parametrize("machine, architecture", [(unix, None), (armhf, None), (armhf, "armv6m")])
def test_on_micropython(machine, architecture):
    models = [encoder(seed) for seed in range(5)]
    assert on_micropython(machine, architecture, models) == [simulated(model) for model in models]


@pytest.mark.parametrize("architecture", MACHINE_CODE)
def test_every_instruction_set(architecture):
    for model in map(encoder, (1, 2)):
        assert bare.answers(model, architecture, skew=0) == simulated(model)
