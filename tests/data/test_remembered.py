"""What a model remembers of how its data was read."""

import numpy as np
import pytest

from midge import MidgeError, evaluate, predict
from midge.data import read_training
from midge.data.normal import read_labelled
from midge.exporter import build_module
from midge.graph import Dense, Graph, Input, Node, Outputs, Reshape, Softmax
from midge.model import load, make_model
from rig import unix
from support.float_graphs import chain


def printed(model, *names):
    shown = ", ".join(f"getattr(m, {name!r}, None)" for name in names)
    return unix.run(f"import m; print({shown})", {"m.mpy": build_module(model, None, "m").mpy}).strip()


def test_no_window_spans_two_of_a_models_groups(save_columns, tmp_path):
    """Each person's level is their number, and both walk one after the other, then both sit."""
    level = np.tile(np.repeat([0, 1], 10), 2)
    columns = {
        "level": level,
        "who": np.array(["ann", "bob"])[level],
        "label": np.repeat(["walk", "sit"], 20),
    }
    path = save_columns(**columns)
    data = read_training(path, window=4, group="who")
    graph = chain((1, 4, 1), Reshape((1, 1, 4)), Dense(np.eye(4)[:, :2], np.zeros(2)), Softmax())
    make_model(graph, data.x, input_type="f", labels=data.labels, **data.description).save(tmp_path / "m.npz")
    model = load(tmp_path / "m.npz")
    assert evaluate(model, path).rows == len(predict(model, path).outputs) == len(data) == 4 * 4

    normal = read_labelled(path, columns=["level"], window=4, size=4, group="who")
    assert len(normal) == 16 and not np.ptp(normal.x, axis=1).any()

    del columns["who"]  # One person's log need not name them.
    assert evaluate(model, save_columns("alone.csv", **columns)).rows == 2 * 9


def test_a_word_among_numbers_is_a_label_on_request(save_columns):
    path = save_columns(x=np.arange(60) % 7 / 2, label=[0, 1] * 29 + ["spike"] * 2)
    with pytest.raises(MidgeError, match="line 60: 'spike' .* add --task classification"):
        read_training(path)
    assert read_training(path, task="classification").labels == ("0", "1", "spike")


@pytest.mark.parametrize("full_scale", [None, 2.0**23])
def test_a_module_states_an_unusual_full_scale(full_scale):
    graph = chain((1, 1, 2), Dense(np.eye(2), np.zeros(2)))
    model = make_model(graph, np.eye(2), input_type="f", full_scale=full_scale)
    assert printed(model, "full_scale", "inputs") == f"{full_scale} None"


def test_a_module_lists_several_inputs_and_outputs():
    ports = Node(Input("a'", 0, (1, 1, 1)), (0,)), Node(Input("b", 1, (1, 1, 2)), (0,))
    graph = Graph((1, 1, 3), (*ports, Node(Outputs(("y", "z")), (2, 1))))
    found = printed(make_model(graph, np.eye(3), input_type="f"), "inputs", "outputs")
    assert found == """(("a'", 1), ('b', 2)) (('y', 2), ('z', 1))"""
