"""What `train` prints must hold on later data, and a probability must mean what it says."""

import json
import tracemalloc

import numpy as np
import pytest

import midge
from midge.cli import main
from midge.graph import Dense, Softmax
from midge.model import make_model
from support.float_graphs import chain

QUICK = {"weight_decay": 0.01, "epochs": 30}


def trained(data, **options):
    lines = []
    return midge.train(data, log=lines.append, **options), "\n".join(lines)


def saved(path, **columns):
    rows = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    path.write_text("\n".join([",".join(columns), *rows]))
    return path


@pytest.mark.parametrize("drifting", [2, 4])
def test_a_log_of_unrelated_labels_scores_by_chance(drifting):
    random = np.random.default_rng(drifting)
    x = random.normal(size=(2000, 4))
    x[:, :drifting] = x[:, :drifting].cumsum(0)
    result, log = trained((x, random.integers(2, size=40).repeat(50)), **QUICK)
    assert result.device_score.accuracy < 0.75 and "resemble each other" in log


def test_a_drifting_sensor_scores_as_it_does_in_the_next_months():
    ratios = []
    for random in map(np.random.default_rng, range(3)):
        season = np.sin(np.arange(3000) / 700 + 4) + random.normal(0, 0.02, 3000)
        gas, ageing = random.normal(size=3000), random.normal(0.0005, 0.005, 3000).cumsum()
        x, y = np.column_stack([gas + ageing, season, random.normal(size=3000)]), gas
        result, _ = trained((x[:2200], y[:2200]), **QUICK)
        ratios.append(result.device_score.rmse / midge.evaluate(result.model, (x[2200:], y[2200:])).rmse)
    assert np.median(ratios) > 0.7


@pytest.mark.parametrize("jitter", [0, 0.03])
def test_copies_earn_no_score(jitter):
    random = np.random.default_rng(0)
    rows = random.permutation(500) % 100
    x = random.normal(size=(100, 8))[rows] + random.normal(0, jitter, (500, 8))
    assert midge.train((x, rows % 2), **QUICK).device_score.accuracy < 0.75


def test_repeats_of_a_few_possible_inputs_are_all_learnt():
    x = np.random.default_rng(0).integers(2, size=(1000, 4))
    result = midge.train((x, x.sum(1) % 2), **QUICK)
    assert len(result.validation_rows) and result.device_score.accuracy == 1


def test_group_keeps_a_persons_habits_out_of_the_score(tmp_path):
    random = np.random.default_rng(0)
    person = random.integers(60, size=2400)
    a, b, c = (random.normal(0, 9, (60, 3))[person] + random.normal(size=(2400, 3))).T
    label = np.array(["ill", "well"])[person % 2]
    path = saved(tmp_path / "people.csv", who=[f"p{n}" for n in person], a=a, b=b, c=c, label=label)
    mixed = midge.train(path, columns="a,b,c", **QUICK)
    apart, log = trained(path, group="who", **QUICK)
    assert apart.model.columns == ("a", "b", "c") and "whole groups" in log
    assert apart.device_score.accuracy < 0.75 < mixed.device_score.accuracy


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_sweep_is_learnt_to_its_ends(noise):
    x = np.linspace(0, 6, 1500) + np.random.default_rng(0).normal(0, noise, 1500)
    result = midge.train((x, np.sin(x)), epochs=80)
    assert midge.evaluate(result.model, (x, np.sin(x))).rmse < 0.05
    assert noise or result.device_score.rmse < 0.05


def test_a_label_that_is_last_in_the_file_is_scored_and_learnt():
    y = np.repeat([0, 1, 2], [700, 700, 12])
    x = np.random.default_rng(0).normal(size=(len(y), 3)) + 8 * np.eye(3)[y]
    result = midge.train((x, y), **QUICK)
    assert result.device_score.found == [(70, 70), (70, 70), (1, 1)]
    assert midge.evaluate(result.model, (x, y)).accuracy == 1


def test_rows_that_validation_names_are_never_learnt():
    x = np.random.default_rng(0).normal(size=(600, 3))
    result = midge.train((x, x[:, 0] ** 2), validation=0.2, **QUICK)
    rows = result.validation_rows
    assert len(rows) == 120
    assert midge.evaluate(result.model, (x[rows], x[rows, 0] ** 2)).rmse == pytest.approx(
        result.device_score.rmse
    )


def test_a_rare_label_is_shown_beside_the_constant_answer(tmp_path, capsys):
    label = np.where(np.arange(2000) % 25 == 3, "fall", "walk")
    a, b = np.random.default_rng(0).normal(size=(2, 2000))
    path, model = saved(tmp_path / "d.csv", a=a, b=b, label=label), tmp_path / "m.npz"
    assert main(["train", str(path), "-o", str(model), "--epochs", "20", "--report"]) == 0
    text, page = capsys.readouterr().out, model.with_suffix(".html").read_text()
    assert ["fall", "found", "0.00%", "0.00%", "0", "of", "8"] in [line.split() for line in text.splitlines()]
    assert "<td>fall</td><td>0.00%</td><td>0 of 8</td>" in page
    for words in ("always walk, would score 9", "firm share found of fall", "no better than always"):
        assert words in text and words in page
    main(["eval", str(model), str(path)])
    assert "always walk, would score 96.00%" in capsys.readouterr().out
    main(["eval", str(model), str(path), "--json"])
    facts = json.loads(capsys.readouterr().out)
    assert (facts["found"], facts["constant_accuracy"]) == ({"fall": 0, "walk": 1}, 0.96)


def test_few_rows_give_a_range_and_training_rows_no_estimate():
    x = np.random.default_rng(0).normal(size=(60, 2))
    result, log = trained((x, x.sum(1)), epochs=5)
    assert f"would score RMSE {x[result.validation_rows].sum(1).std():.4g}" in log
    assert "Too few rows for a firm score (20" in log and "no estimate" not in log
    assert "no estimate for new data" in trained((x[:40], x[:40].sum(1)), epochs=5)[1]


def drawn(classes, rows, seed, shares=None):
    """Gaussian classes that overlap, and each row's true probabilities if the classes are equally common."""
    random, centres = np.random.default_rng(seed), 2.2 * np.eye(classes, 6)
    y = random.choice(classes, rows, p=shares)
    x = centres[y] + random.normal(size=(rows, 6))
    odds = np.exp(x @ centres.T)
    return x, y, odds / odds.sum(1, keepdims=True)


@pytest.mark.parametrize(
    "classes, shares, options",
    [
        (4, None, {}),
        (4, None, {"label_smoothing": 0.15}),
        (2, None, {"validation": 0.2}),
        (2, None, {"loss": "squared", "label_smoothing": 0.1}),
        (2, [0.85, 0.15], {"class_weights": "balanced", "label_smoothing": 0.1}),
        (3, None, {"hidden": [128], "weight_decay": 0, "label_smoothing": 0, "epochs": 30}),
    ],
)
def test_the_saved_model_is_as_sure_as_it_is_right(classes, shares, options):
    model = midge.train(drawn(classes, 4000, 0, shares)[:2], **options).model
    x, _, truth = drawn(classes, 10_000, 1)
    outputs = model.run(x).outputs
    said, right = outputs.max(1), truth[np.arange(len(x)), outputs.argmax(1)]
    for low, high, tolerance in (0, 0.7, 0.06), (0.7, 0.9, 0.06), (0.9, 0.98, 0.03), (0.98, 1.1, 0.015):
        rows = (low <= said) & (said < high)
        assert rows.sum() > 100 and abs(said[rows].mean() - right[rows].mean()) < tolerance


def test_a_model_that_has_learnt_noise_by_heart_is_unsure():
    random = np.random.default_rng(0)
    x, later = random.normal(size=(2, 2000, 4)).cumsum(1)
    model = midge.train((x, random.integers(3, size=100).repeat(20)), **QUICK).model
    assert np.mean(model.run(later).outputs.max(1) > 0.9) < 0.05


def test_eval_of_many_classes_takes_little_memory():
    random = np.random.default_rng(0)
    graph = chain((1, 1, 2), Dense(random.normal(size=(2, 1000)), np.zeros(1000)), Softmax())
    x, y = random.normal(size=(10_000, 2)), random.integers(1000, size=10_000)
    model = make_model(graph, x[:50], input_type="f", labels=list(map(str, range(1000))))
    tracemalloc.start()
    try:
        assert midge.evaluate(model, (x, y)).confusion.sum(1).tolist() == np.bincount(y).tolist()
        assert tracemalloc.get_traced_memory()[1] < 60e6  # One array of every score would take 80 MB.
    finally:
        tracemalloc.stop()
