"""A classifier's outputs, and what `import` says of them, against onnxruntime."""

import re

import numpy as np
import pytest

import midge
from support.onnx_models import write_onnx
from support.references import onnx_outputs

X = np.random.default_rng(0).normal(0, 2, (300, 4)).astype(np.float32)
SOFTMAX = "a = MatMul(x, w) s = Softmax(a)"
AVERAGED = f"{SOFTMAX} b = MatMul(x, v) t = Softmax(b) u = Add(s, t) y = Mul(u, half)"


def imported(folder, body, outputs, classes, calibrate=X, **constants):
    path, lines = write_onnx(folder, [1, 4], body, **{"w": (4, outputs), **constants}), []
    model = midge.import_model(path, calibrate=calibrate, labels=list("abc"[:classes]), log=lines.append)
    return model, onnx_outputs(path, X), "\n".join(lines)


@pytest.mark.parametrize(
    ("body", "outputs", "classes", "constants"),
    [
        ("a = MatMul(x, w) y = HardSigmoid(a)", 1, 2, {}),
        ("a = MatMul(x, w) y = HardSigmoid(a)", 3, 3, {}),
        ("a = MatMul(x, w) y = Clip(a, low, high)", 1, 2, {"low": 0.0, "high": 1.0}),
        (f"{SOFTMAX} y = Clip(s, low, high)", 3, 3, {"low": 1e-7, "high": 1.0}),
        (f"{SOFTMAX} y = Slice(s, one, two, one)", 2, 2, {"one": [1], "two": [2]}),
        (AVERAGED, 3, 3, {"v": (4, 3), "half": 0.5}),
    ],
)
def test_a_probability_is_never_squashed_twice(tmp_path, body, outputs, classes, constants):
    model, expected, said = imported(tmp_path, body, outputs, classes, **constants)
    assert model.probabilities and "Added nothing" in said
    np.testing.assert_allclose(model.run(X).outputs[:, -expected.shape[1] :], expected, atol=0.03)


def test_raw_scores_get_a_softmax_and_the_command_says_so(tmp_path):
    model, scores, said = imported(tmp_path, "y = MatMul(x, w)", 3, 3)
    assert model.probabilities and "Added a softmax" in said and f"Width: {model.width}" in said
    expected = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    np.testing.assert_allclose(model.run(X).outputs, expected, atol=0.03)


def test_a_tanh_is_scaled(tmp_path):
    model, expected, said = imported(tmp_path, "a = MatMul(x, w) y = Tanh(a)", 1, 2)
    assert "-1..1 to 0..1" in said
    np.testing.assert_allclose(model.run(X).outputs[:, 1:], (expected + 1) / 2, atol=0.03)


def test_percentages_are_the_files_own_scores(tmp_path):
    model, expected, said = imported(tmp_path, f"{SOFTMAX} y = Mul(s, full)", 3, 3, full=100.0)
    assert not model.probabilities and "the file's own scores" in said
    np.testing.assert_allclose(model.run(X).outputs, expected, atol=3)


@pytest.mark.parametrize(("scale", "shift", "added"), [(0.4, 0.5, "a clip"), (2.0, 0.0, "a sigmoid")])
def test_the_true_labels_tell_a_logit_from_a_score_that_aims_at_0_and_1(tmp_path, scale, shift, added):
    truth = (X[:, 0] > 0).astype(int)
    np.savez(data := tmp_path / "data.npz", x=X, y=truth)
    weights = np.array([[scale], [0], [0], [0]], np.float32)
    model, _, said = imported(tmp_path, "a = MatMul(x, w) y = Add(a, b)", 1, 2, data, w=weights, b=shift)
    assert f"Added {added}" in said
    assert (model.run(X).classes == truth).mean() > 0.99


def test_each_class_is_compared_with_the_file_and_with_the_truth(tmp_path):
    weights = np.eye(4, 3, dtype=np.float32)
    picked = (X @ weights).argmax(1)
    truth = np.where(np.arange(len(X)) % 4 == 0, 2, picked)
    np.savez(data := tmp_path / "data.npz", x=X, y=np.array(list("abc"))[truth])
    model, _, said = imported(tmp_path, f"{SOFTMAX} y = Identity(s)", 3, 3, data, w=weights)
    ours = model.run(X).classes
    agreed, found = re.findall(r"\n  c +(.*)", said)
    assert agreed.split() == [f"{np.mean(ours[picked == 2] == 2):.1%}", "of", str((picked == 2).sum())]
    shares = [f"{np.mean(answers[truth == 2] == 2):.1%}" for answers in (picked, ours)]
    assert found.split() == [*shares, "of", str((truth == 2).sum())]


def test_a_regression_is_scored_against_its_targets(tmp_path):
    path, lines = write_onnx(tmp_path, [1, 4], "y = MatMul(x, w)", w=(4, 1)), []
    np.savez(data := tmp_path / "data.npz", x=X, y=onnx_outputs(path, X) + 0.5)
    midge.import_model(path, calibrate=data, log=lines.append)
    assert any("0.5 for the file" in line for line in lines)


def test_a_regression_reaches_beyond_its_calibration(tmp_path):
    path = write_onnx(tmp_path, [1, 4], "y = MatMul(x, w)", w=(4, 1))
    result = midge.import_model(path, calibrate=X).run(2.5 * X)
    assert not result.clipped.any()
    np.testing.assert_allclose(result.outputs, onnx_outputs(path, 2.5 * X), atol=0.1)


@pytest.mark.parametrize("ending", ["Softmax", "Identity"])
def test_a_model_that_cannot_follow_its_file_is_not_saved_unasked(tmp_path, ending):
    path, output, x = (
        write_onnx(tmp_path, [1, 4], f"a = MatMul(x, w) y = {ending}(a)", w=(4, 3)),
        tmp_path / "m",
        X.copy(),
    )
    x[7, 0] = 1e6
    with pytest.raises(midge.MidgeError, match=r"1e\+06, in row 8: leave out .* --bits 16"):
        midge.import_model(path, output, calibrate=x, labels="a,b,c")
    assert not output.exists()
    assert midge.import_model(path, calibrate=x, labels="a,b,c", bits=16).labels
    model = midge.import_model(path, calibrate=np.delete(x, 7, 0), labels="a,b,c")
    assert np.mean(model.run(X).classes == onnx_outputs(path, X).argmax(1)) > 0.97
