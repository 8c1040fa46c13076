"""Exports laid out as Edge Impulse's specifications of its data acquisition format and of info.labels say."""

import json

import numpy as np
import pytest
import soundfile

import midge
from midge.data import read_inputs, read_recordings, read_training
from midge.errors import MidgeError

AXES = ("accX", "accY")
VALUES = np.random.default_rng(0).normal(size=(125, 2)).round(2)


def sample(path, values=VALUES, names=AXES, interval=16, units="m/s2"):
    sensors = [{"name": name, "units": units} for name in names]
    payload = {"device_type": "TEST", "interval_ms": interval, "sensors": sensors, "values": values.tolist()}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"protected": {"ver": "v1"}, "signature": "0" * 64, "payload": payload}))


def item(path, label, category="training", **more):
    label = {"type": "label", "label": label} if isinstance(label, str) else label
    return {"path": path, "category": category, "label": label, **more}


def index(folder, *items):
    (folder / "info.labels").write_text(json.dumps({"version": 1, "files": items}))


def export(root, indexes="top"):
    """With an index, the names hold the labels that the samples had before they were relabelled."""
    items = []
    for category, count in (("training", 6), ("testing", 2)):
        own = []
        for label, size in (("class_1", 1), ("class_2", 5)):
            for take in range(count):
                name = f"{'old' if indexes else label}.{size}x{take}.ingestion-58-l4fdq.json"
                sample(root / category / name, size * np.roll(VALUES, 9 * take + count, 0))
                own.append(item(name, label, category))
                items.append(item(f"{category}/{name}", label, category))
        if "sets" in indexes:
            index(root / category, *own)
    if "top" in indexes:
        index(root, *items)
    return root


@pytest.mark.parametrize("indexes", ["top", "sets", "top sets", ""])
def test_each_set_is_taken_for_its_purpose(tmp_path, indexes):
    data = read_training(export(tmp_path, indexes))
    assert (data.labels, data.columns, data.rate) == (("class_1", "class_2"), AXES, 62.5)
    assert data.y.tolist() == [0] * 6 + [1] * 6 and not any("ignored" in note for note in data.notes)
    assert np.array_equal(data.x[0], np.roll(VALUES, 6, 0).astype(np.float32))
    model = dict(columns=AXES, labels=data.labels, window=125, rate=62.5, need_targets=True)
    for path in (tmp_path, tmp_path / "testing"):
        assert read_inputs(path, **model).y.tolist() == [0, 0, 1, 1]
    assert len(read_inputs(tmp_path / "training", **model)) == 12
    assert read_inputs(max((tmp_path / "testing").glob("*.json")), **model).y.tolist() == [1]


def test_an_export_trains_and_is_scored_as_it_is(tmp_path):
    model = midge.train(export(tmp_path), epochs=30).model
    score = midge.evaluate(model, tmp_path)
    assert (model.rate, score.rows, score.accuracy) == (62.5, 4, 1)


def test_parts_of_a_sample_with_their_own_labels(tmp_path):
    sample(tmp_path / "a.json")
    spans = [
        {"label": "rest", "startIndex": 0, "endIndex": 49},
        {"label": "go", "startIndex": 50, "endIndex": 124},
    ]
    index(tmp_path, item("a.json", {"type": "multi-label", "labels": spans}))
    rest, go = read_recordings(tmp_path).takes
    assert (rest.label, go.label) == ("rest", "go")
    assert np.allclose(rest.samples, VALUES[:50]) and np.allclose(go.samples, VALUES[50:])
    assert [len(take.samples) for take in read_recordings(tmp_path, rate=125).takes] == [100, 150]
    sample(tmp_path / "a.json", VALUES[:100])
    with pytest.raises(MidgeError, match="do not fit"):
        read_recordings(tmp_path)


def test_unlabelled_lost_and_damaged_samples_are_named(tmp_path):
    for name in "abcd":
        sample(tmp_path / f"{name}.json")
    (tmp_path / "d.json").write_text((tmp_path / "d.json").read_text()[:-40])
    labels = {"a": "up", "b": "down", "c": {"type": "unlabeled"}, "d": "up", "e": "up"}
    index(tmp_path, *(item(f"{name}.json", label, metadata={"who": name}) for name, label in labels.items()))
    data = read_training(tmp_path, group="who")
    assert data.y.tolist() == [1, 0] and data.subjects.tolist() == [0, 1]
    for words in ("no label, in c.json", "d.json is damaged", "lists: e.json"):
        assert words in " ".join(data.notes)
    assert len(read_inputs(tmp_path, window=125)) == 3
    tested = read_inputs(tmp_path, window=125, labels=("left", "up"), need_targets=True)
    assert tested.y.tolist() == [1] and tested.notes[-1].endswith("labels (left, up), in b.json, c.json")


def test_sound_as_wav_and_as_json_and_times_in_a_table(tmp_path):
    sound = np.rint(3000 * VALUES[:, 0]).astype(np.int16)
    sample(tmp_path / "a.json", sound, ["audio"], 0.0625, "wav")
    soundfile.write(tmp_path / "b.wav", sound, 16000)
    index(tmp_path, item("a.json", "yes"), item("b.wav", "no"))
    data = read_training(tmp_path)
    assert (data.rate, data.input_type) == (16000, "h") and np.all(data.x[:, :, 0] == sound)
    (tmp_path / "c.csv").write_text("timestamp,x\n" + "".join(f"{16 * i},{i % 7}\n" for i in range(30)))
    index(tmp_path, item("c.csv", "yes"))
    assert read_recordings(tmp_path).rate == 62.5


@pytest.mark.parametrize(
    "text", ["", "[]", '{"files": [{}]}', '{"files": [{"path": 1}]}', "[" * 10**5], ids=len
)
def test_a_damaged_index_is_named(tmp_path, text):
    (export(tmp_path) / "info.labels").write_text(text)
    with pytest.raises(MidgeError, match="info.labels is damaged"):
        read_training(tmp_path)


def test_other_json_is_ignored_and_cbor_is_named(tmp_path):
    (tmp_path / "a.cbor").write_bytes(b"\xa3")
    (tmp_path / "settings.json").write_text("{}")
    with pytest.raises(MidgeError, match="as JSON"):
        read_training(tmp_path)
