"""A trainable classifier that is shown only examples of a new label."""

from array import array
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import midge
from midge.exporter import build_trainable
from midge.graph import Dense, Graph, Node, Softmax
from midge.learning.saved import read_saved
from midge.model import make_model
from midge.model.head import cut
from rig import armhf, rp2040, rv32, unix
from support import tasks
from support.learning import Watched, WatchedNetwork, heap_free, numbers, run_trainable, wrapped_state
from umidge import train
from umidge.learn.kernels.fixed import RANGE, VALUE_LIMIT
from umidge.learn.kernels.learn import learn
from umidge.learn.kernels.regions import MEANS
from umidge.learn.kernels.state import ADDED, CENTROID_LOW, CENTROID_STEP

VERSION_2 = Path(__file__).with_name("version2.weights")
CORNERS = np.array([[4, 0], [0, 4], [4, 4]], "f")
FAR = CORNERS[2] + np.array([[1, -1], [-1, 1]], "f") / 4


@cache
def digits_model(known, seed=0):
    (x, y), _ = tasks.digits_data()
    rows = np.isin(y, known)
    return midge.train((x[rows], y[rows]), hidden=[32], epochs=20, seed=seed).model


def corners_model():
    """Tells the first corner from the second. Its body is only the input's scaling."""
    layer = Dense(np.array([[1, -1], [-1, 1]], "f"), np.zeros(2, "f"))
    x = np.repeat(CORNERS[:2], 50, 0) + np.random.default_rng(0).uniform(-0.5, 0.5, (100, 2))
    graph = Graph((1, 1, 2), (Node(layer, (0,)), Node(Softmax(), (1,))))
    return make_model(graph, x.astype("f"), input_type="f", labels=("east", "north")), x


def teach(model, data, added, lessons):
    """For each lesson, the share of the old labels' accuracy that is kept, and each new label's share found.

    The model is saved and loaded again after each label.
    """
    (x, y), (test_x, test_y) = data
    xs = np.concatenate([x[y == label][:20] for label in added])
    script = "def answers():\n    print(*(int(model.labels[model.classify(x)]) for x in tests))\nanswers()\n"
    for lesson in lessons:
        script += f"""
model = m.load()
for number, label in enumerate({list(map(str, added))}):
    model.add_label(label)
    shown, ys = xs[20 * number : 20 * number + 20], [label] * 20
    {lesson}
    model.save("w")
    model = m.load()
    model.load("w")
answers()
"""
    tests = test_x.reshape(len(test_x), -1)
    before, *afters = numbers(run_trainable(model, script, spare=len(added), xs=xs, tests=tests)) == test_y
    old = ~np.isin(test_y, added) & np.isin(test_y, list(map(int, model.labels)))
    kept = np.array([after[old].mean() / before[old].mean() for after in afters])
    return kept, np.array([[after[test_y == label].mean() for label in added] for after in afters])


LESSONS = (
    "model.fit(shown[:5], ys[:5], 4)",
    "[model.step(x, label) for x in shown * 3]",
    "locked(lambda: model.fit(shown, ys, 60))",
)


def teach_digits(lessons, **changes):
    runs = []
    for new in 3, 6, 9:
        model = digits_model(tuple(digit for digit in range(10) if digit != new))
        runs.append(teach(replace(model, **changes), tasks.digits_data(), [new], lessons))
    return map(np.array, zip(*runs, strict=True))


def test_the_old_digits_are_kept():
    kept, found = teach_digits(LESSONS)
    assert kept.min() >= 0.97 and found.mean(0).min() > 0.6 and found[:, 1:].min() > 0.45


def test_a_model_with_no_centroids_keeps_them_too():
    kept, found = teach_digits(LESSONS[1:2], centroids=None)
    assert kept.min() >= 0.97 and found.mean() > 0.15


@pytest.mark.parametrize("seed", range(2))
def test_a_small_table_keeps_its_labels_with_or_without_centroids(seed):
    x, y = make_blobs(600, n_features=5, centers=5, random_state=seed)
    (x, y), _ = data = tasks.split(x.astype("f"), y)
    model = midge.train((x[y < 3], y[y < 3]), epochs=10).model
    for centroids, least in (model.centroids, 0.95), (None, 0.5):
        kept, found = teach(replace(model, centroids=centroids), data, [3, 4], LESSONS[1:2])
        assert kept.min() >= 0.97 and found.mean() > least


@pytest.mark.parametrize("has_centroids", [True, False])
def test_the_host_reads_regions_back(has_centroids, tmp_path):
    (x, y), (test_x, _) = tasks.digits_data()
    model = digits_model(tuple(range(7)))
    model = model if has_centroids else replace(model, centroids=None)
    script = """
for number in range(3):
    model.fit(xs[20 * number : 20 * number + 20], [model.add_label("new %d" % number)] * 20)
model.save("w")
print(hexlify(open("w", "rb").read()).decode())
report(tests)
"""
    xs = np.concatenate([x[y == label][:20] for label in (7, 8, 9)])
    saved, *lines = run_trainable(model, script, spare=3, xs=xs, tests=test_x)
    (tmp_path / "w").write_bytes(bytes.fromhex(saved))
    tuned, wanted = midge.import_model(tmp_path / "w", base=model), numbers(lines)
    again = numbers(run_trainable(tuned, "report(tests)", tests=test_x))[:, :10]
    assert set(wanted.argmax(1)) == set(range(10))
    for found in tuned.run(test_x).outputs, again:
        assert np.mean(found.argmax(1) == wanted.argmax(1)) > 0.99 and abs(found - wanted).max() < 0.08


def test_weights_of_version_1_keep_their_added_label(public_data):
    """The file's spare class is "blank". It has weights, and gains a region when its own examples return."""
    released = public_data.parent / "released" / "0.1.0"
    test_x, test_y = tasks.digits_data()[1]
    script = f"""
with open("w", "wb") as file:
    file.write({(released / "digits.weights").read_bytes()!r})
model.load("w")
for epochs in 0, 20:
    model.fit([bytes(64)], ["blank"], epochs)
    print(model.classify(bytes(64)), *(model.classify(x) for x in tests))
"""
    before, after = numbers(run_trainable(midge.load(released / "digits.npz"), script, tests=test_x))
    assert after[0] == 10 and np.sum(after[1:] == test_y) >= 0.9 * np.sum(before[1:] == test_y)


@pytest.mark.parametrize(("known", "added"), [((0, 1), [2]), (tuple(range(7)), [7, 8, 9])])
def test_two_labels_and_several_new_ones(known, added):
    runs = [teach(digits_model(known, seed), tasks.digits_data(), added, LESSONS[1:]) for seed in range(3)]
    kept, found = zip(*runs, strict=True)
    assert np.min(kept) >= 0.95 and np.mean(found, 0).min() > 0.6


def test_a_sensor_model_learns_a_new_activity():
    (x, y), (test_x, test_y) = tasks.activity_data()
    order = np.random.default_rng(0).permutation(len(x))
    x, y = x[order], y[order] // 2
    model = midge.train((x[y > 0], y[y > 0]), cnn=True, epochs=10).model
    kept, found = teach(model, ((x, y), (test_x[::3], test_y[::3] // 2)), [0], LESSONS[1:])
    assert kept.min() >= 0.9 and found.min() > 0.95


def test_no_centroid_is_a_row():
    model, x = corners_model()
    parts = cut(model)
    rows = {tuple(row) for row in parts.body.run(x).outputs + parts.zero}
    assert len(model.centroids) > 2 and not rows & set(map(tuple, model.centroids))
    copies = np.repeat(x[[0, 1, 98, 99]], 50, 0).astype("f")
    assert make_model(model.floats, copies, input_type="f", labels=model.labels).centroids is None


def test_centroids_of_another_layer_are_refused():
    with pytest.raises(midge.MidgeError, match="centroids do not suit"):
        build_trainable(replace(corners_model()[0], centroids=np.zeros((3, 5), int)), None)


def test_every_machine_learns_a_region_alike_with_no_heap():
    script = """
ys = [model.add_label("far")] * 2
locked(lambda: model.fit(far, ys, 5))
print(hexlify(model.arrays.regions), *(model.classify(x) for x in xs))
"""
    proofs = (
        'prove(lambda: model.step(far[0], "far"), lambda: model.fit(far, ys), lambda: model.predict(far[0]))'
    )
    model, arrays = corners_model()[0], {"xs": CORNERS, "far": FAR}
    (wanted,) = run_trainable(model, script, rv32, "rv32imc", **arrays)
    assert wanted.endswith(" 0 1 2") and run_trainable(model, script, unix, None, **arrays) == [wanted]
    for form in "armv6m", None:
        assert run_trainable(model, script + proofs, rp2040, form, **arrays) == [wanted, *heap_free(3)]


def test_version_2_opens_on_the_device_and_the_host():
    """It was saved by the model beside it, which had learned the third corner as "far"."""
    base = midge.load(VERSION_2.with_suffix(".npz"))
    script = f"""
with open("w", "wb") as file:
    file.write({VERSION_2.read_bytes()!r})
model.load("w")
model.save("copy")
print(*(model.labels[model.classify(x)] for x in xs), open("copy", "rb").read() == open("w", "rb").read())
"""
    assert run_trainable(base, script, armhf, xs=CORNERS) == ["east north far True"]
    assert VERSION_2.read_bytes()[4] == 2 and read_saved(VERSION_2).labels == ("east", "north", "far")
    tuned = midge.import_model(VERSION_2, base=base)
    assert tuned.run(CORNERS).classes.tolist() == [0, 1, 2] and build_trainable(tuned, None)


@pytest.mark.parametrize("seed", range(12))
def test_no_number_passes_31_bits(seed):
    random, edge = np.random.default_rng(seed), RANGE - 2**-15

    def extreme(size):
        choices = [edge], [-edge], [edge, -edge], [0, edge], [1e-3, 0], random.uniform(-1, 1, 9)
        return random.choice(choices[random.integers(len(choices))], size)

    net = WatchedNetwork(train.Dense(9, 4, "softmax"))
    for output in range(4):
        net.arrays.write(0, output, [int(weight * 2**24) for weight in extreme(10)])
    arrays = net.arrays
    arrays.adds_labels, arrays.regions = 1, array("i", [0] * 2 * (MEANS + 3 * 9))
    arrays.centroids = bytes([1, 10, *random.choice([0, 128, 255], 9).tolist(), *[0] * 6])
    arrays.plan[ADDED], arrays.plan[CENTROID_LOW], arrays.plan[CENTROID_STEP] = (
        2,
        -VALUE_LIMIT,
        2 * VALUE_LIMIT * 256 // 255,
    )
    state, before = wrapped_state(arrays, Watched), arrays.weights[:]
    for label in random.integers(2, 4, 12):
        x, y = (Watched(row.astype("f").view("H").tolist()) for row in (extreme(9), np.eye(4)[label]))
        assert learn(x, y, [0, 0], b"\0", state) == 0
    assert arrays.weights == before and any(arrays.regions)
