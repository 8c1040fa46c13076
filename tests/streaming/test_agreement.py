"""The simulator, the kernels, `predict` and the stream agree bit for bit."""

from dataclasses import replace

import numpy as np
import pytest

from answers import as_written, on_micropython, simulated
from feature_graphs import random_feature_model
from graphs import random_model
from midge.model import load
from midge.quantiser import prune
from replay import replay, windows


@pytest.mark.parametrize("seed", range(100, 160))
def test_the_kernels_match_the_simulator(seed):
    model = random_feature_model(seed)
    assert as_written(model) == simulated(model)
    assert simulated(replace(model, graph=prune(model.graph))) == simulated(model)


def test_predict_matches_the_simulator(target):
    models = [random_feature_model(seed) for seed in range(8)]
    assert on_micropython(*target, models) == list(map(simulated, models))


def test_a_stream_gives_the_scores_of_each_whole_window(target):
    rng = np.random.default_rng(0)
    plain = [model for model in map(random_model, range(12)) if model.graph.input_shape[1] > 1][:2]
    models = [random_feature_model(seed) for seed in range(8, 16)]
    models += [replace(model, window=np.prod(model.graph.input_shape[:2]).item()) for model in plain]
    cases, expected = [], []
    for model in models:
        series = np.tile(model.samples.reshape(-1, model.graph.input_shape[2]), (2, 1))
        stride = getattr(model.graph.nodes[1].op, "stride", 1)
        hop = min(stride * max(model.window // (3 * stride), 1), model.window)
        block = int(rng.choice([1, 2, 5]))
        blocks = series.reshape(len(series) // block, -1)
        cases.append((model, blocks, {"hop": hop, "block": block}))
        result = model.run(windows(series, model.window, hop))
        due = -(-(model.window + hop * np.arange(len(result.scores))) // block)
        labels = [model.labels[best] for best in result.classes]
        expected.append(list(zip(due.tolist(), labels, result.scores.tolist(), strict=True)))
    assert replay(*target, cases) == expected


def test_the_model_file_keeps_the_operators(tmp_path):
    for seed in range(6):
        model = random_feature_model(seed)
        model.save(tmp_path / "model.npz")
        assert simulated(load(tmp_path / "model.npz")) == simulated(model)
