import csv
import io
import json

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_auc_score

import midge
from midge.cli import main
from midge.graph import Graph
from midge.graph.rewrite import extended
from midge.model.detection import auc
from midge.training.anomaly.mixture import fit_mixture
from rig import rp2040, unix
from support.replay import replay, windows
from support.sensors import split


def two_modes(rows, seed=0):
    """Current follows load, at two working points. The last column never changes."""
    random = np.random.default_rng(seed)
    load = random.normal(0, 1, rows) + 10 * random.integers(2, size=rows)
    return np.column_stack(
        [load, 200 * load + random.normal(0, 100, rows), random.normal(20, 1, rows), 0 * load]
    )


def hum(length, seed, pace=0.5, strength=1, channels=2):
    random = np.random.default_rng(seed)
    return strength * np.sin(np.arange(length)[:, None] * pace + seed) + random.normal(
        3, 0.1, (length, channels)
    )


def run(capsys, *arguments):
    assert main([str(argument) for argument in arguments]) == 0
    return capsys.readouterr().out


@pytest.fixture(scope="module")
def machine():
    return midge.train_anomaly(two_modes(2000)).model


@pytest.mark.parametrize("correlated", [True, False])
def test_a_score_is_a_log_density_in_numpy_and_as_layers(correlated):
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 3)) @ random.normal(size=(3, 3)) + 4 * random.integers(3, size=(900, 1))
    mixture = fit_mixture(x, 3, correlated, random)
    densities = []
    for mean, whitening, offset in zip(mixture.means, mixture.whitening, mixture.offsets, strict=True):
        precision = whitening @ whitening.T if correlated else np.diag(whitening**2)
        share = np.exp((-np.linalg.slogdet(precision)[1] - 3 * offset) / 2)
        densities.append((share, share * multivariate_normal(mean, np.linalg.inv(precision)).pdf(x)))
    assert sum(share for share, _ in densities) == pytest.approx(1)
    expected = -2 / 3 * np.log(np.max([density for _, density in densities], 0)) - np.log(2 * np.pi)
    assert np.allclose(mixture.scores(x), expected)
    layers = extended(Graph((1, 1, 3), ()), *mixture.ops())
    assert np.allclose(layers(x)[:, 0], expected - mixture.offsets.min(), atol=1e-3)


def test_auc_agrees_with_scikit_learn_on_ties():
    normal, anomalous = np.random.default_rng(0).integers(0, 9, (2, 300)) + [[0], [2]]
    assert auc(normal, anomalous) == pytest.approx(
        roc_auc_score([0] * 300 + [1] * 300, [*normal, *anomalous])
    )


@pytest.mark.parametrize("share", [0.01, 0.1])
def test_new_normal_rows_pass_the_threshold_as_often_as_asked(share):
    model = midge.train_anomaly(two_modes(3000), false_alarms=share).model
    assert 0.6 * share < midge.predict(model, two_modes(20_000, 1)).anomalous.mean() < 1.4 * share


@pytest.mark.parametrize(
    "row",
    [(5, 1000, 20, 0), (-1.5, 700, 20, 0), (0, 0, 28, 0), (0, 0, -1e9, 0), (1e6, 2e8, 20, 0), (0, 0, 20, 1)],
    ids=["between", "out of step", "hot", "error code", "far along the trend", "a constant changes"],
)
def test_anomalies_of_every_kind_pass_it(machine, row):
    assert midge.predict(machine, np.array([row, (0, 0, 20, 0)])).anomalous.tolist() == [True, False]


def test_the_device_scores_as_the_floats_do(machine):
    x = two_modes(1000, 1).astype(np.float32)
    assert abs(machine.run(x).outputs - machine.floats(x)).max() < 0.1


def test_wide_rows_of_bytes():
    x = np.random.default_rng(0).normal(100, 5, (700, 150)).astype(np.uint8)
    model = midge.train_anomaly(x[:500]).model
    x[600:, :10] += 40
    flagged = midge.predict(model, x[500:]).anomalous
    assert flagged[:100].mean() < 0.05 and flagged[100:].all()


@pytest.mark.parametrize("names", [("0", "1"), ("OK", "worn"), ("running", "Fault"), ("False", "True")])
def test_a_labelled_table_trains_on_its_normal_rows(tmp_path, capsys, names):
    x, faulty = two_modes(400)[:, :3], np.arange(400) % 10 == 0
    x[faulty, 2] += 10
    rows = (
        f"{index},{a:.3f},{b:.1f},{c:.2f},{names[bad]}"
        for index, (a, b, c), bad in zip(range(400), x, faulty.tolist(), strict=True)
    )
    table, model = tmp_path / "log.csv", tmp_path / "m.npz"
    table.write_text("\n".join(["id,load,current,heat,label", *rows, ""]))
    assert "from 360 rows" in run(capsys, "train", table, "--anomaly", "-o", model)
    assert midge.load(model).columns == ("load", "current", "heat")
    facts = json.loads(run(capsys, "eval", model, table, "--json"))
    assert facts["auc"] == 1 and facts["accuracy"] > 0.98 and facts["flagged_by_label"][names[1]] == 1
    answers = list(csv.DictReader(io.StringIO(run(capsys, "predict", model, table))))
    assert list(answers[0]) == ["score", "anomaly"] and {row["anomaly"] for row in answers[::10]} == {"1"}


@pytest.mark.parametrize("device, architecture", [(unix, None), (rp2040, "armv6m")])
def test_a_stream_flags_a_machine_that_changes(save, device, architecture):
    model = midge.train_anomaly(save({"motor": [hum(6000, 0)]}) / "motor" / "take_00.csv", window=32).model
    changes = {}, {"pace": 0.9}, {"strength": 50}, {"strength": 0}
    series = np.concatenate([hum(64, 1, **change) for change in changes]).astype(np.float32)
    (answers,) = replay(device, architecture, [(model, series, {"hop": 32})])
    assert [label for _, label, _ in answers] == [None] * 2 + ["anomaly"] * 6
    assert [scores for _, _, scores in answers] == model.run(windows(series, 32, 32)).scores.tolist()


def test_sound_with_a_click_or_a_new_tone(save):
    def sound(seed, pace=0.5):
        return (hum(16_000, seed, pace, channels=1) * 1000).astype(np.int16)

    model = midge.train_anomaly(
        save({"fan": [sound(seed) for seed in range(20)]}, rate=8000), window=2048
    ).model
    clicking = sound(31)
    clicking[::1000] = 20_000
    found = midge.evaluate(
        model, save({"fan": [sound(30)], "click": [clicking], "whine": [sound(32, 0.8)]}, "new", 8000)
    )
    assert found.auc == 1 and found.accuracy > 0.95


def test_running_is_an_anomaly_beside_the_other_activities(public_data, tmp_path, capsys):
    training, test = split("st_har", tmp_path)
    model = tmp_path / "m.npz"
    run(capsys, "train", training, "--anomaly", "--normal", "Walking,stationary", "--window", 52, "-o", model)
    facts = json.loads(run(capsys, "eval", model, test, "--json"))
    assert facts["auc"] > 0.99 and facts["accuracy"] > 0.95


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--anomaly --hidden 8", "--hidden does not apply to --anomaly"),
        ("--false-alarms 0.1", "--false-alarms needs --anomaly"),
        ("--anomaly --false-alarms 5", "between 0 and 1"),
        ("--anomaly --normal pump", "'pump', not one of motor"),
        ("--anomaly --window 300", "at least 10"),
        ("--anomaly --window 0", "--window must be at least 1"),
        ("--anomaly --sample-rate nan", "--sample-rate must be above 0"),
    ],
)
def test_refusals_name_their_cause(save, tmp_path, capsys, options, cause):
    folder = save({"motor": [hum(600, 0)]})
    assert main(["train", str(folder), "-o", str(tmp_path / "m.npz"), *options.split()]) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "m.npz").exists()
