import zipfile

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from midge.data import Dataset, limits, read_inputs, read_training
from midge.errors import MidgeError

X = np.arange(24).reshape(4, 2, 3)


@pytest.fixture
def npz(tmp_path):
    def npz(**arrays):
        np.savez(tmp_path / "d.npz", **arrays)
        return tmp_path / "d.npz"

    return npz


@pytest.mark.parametrize(
    "dtype, code",
    [("u1", "B"), ("i1", "b"), ("u2", "H"), (">i2", "h"), ("i8", "f"), ("f8", "f"), ("f2", "f")],
)
def test_the_input_type_follows_the_array(npz, dtype, code):
    data = read_training(npz(x=X.astype(dtype), y=[5, 10, 10, 5]))
    assert data.input_type == code and data.x.dtype == np.dtype(code) and np.array_equal(data.x, X)
    assert data.labels == ("5", "10") and data.y.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    "y, task",
    [
        ([0, 0, 0, 1], "classification"),
        ([True, False], "classification"),
        (["b", "a"], "classification"),
        (np.arange(100.0) % 10, "classification"),
        (np.linspace(0, 1, 5), "regression"),
        (np.delete(load_diabetes().target, np.s_[::5]), "regression"),
        (np.arange(60), "regression"),
        ([[1, 2], [3, 4]], "regression"),
    ],
)
def test_the_task_follows_the_targets(y, task):
    assert Dataset.from_arrays(np.zeros(len(y)), y).task == task


@pytest.mark.parametrize("y", [[3, 5, 7], np.arange(300) % 30, np.arange(900) % 100, [0.1, 0.9, 0.9, 0.1]])
def test_an_unclear_task_is_refused_until_stated(y):
    with pytest.raises(MidgeError, match="--task"):
        Dataset.from_arrays(np.zeros(len(y)), y)
    assert np.allclose(Dataset.from_arrays(np.zeros(len(y)), y, "regression").y[:, 0], y)
    assert len(Dataset.from_arrays(np.zeros(len(y)), y, "classification").labels) == len(set(y))


def test_soft_and_one_hot_targets(npz):
    soft = [[0.7, 0.2, 0.1], [0, 1, 0], [0.1, 0.1, 0.8], [0.4, 0.6, 0]]
    path = npz(x=X, y=soft)
    data = read_training(path)
    assert data.y.tolist() == [0, 1, 2, 1] and np.allclose(data.soft, soft)
    assert read_inputs(path, labels=data.labels, need_targets=True).y.tolist() == [0, 1, 2, 1]
    assert read_training(path, task="regression").y.shape == (4, 3)
    hard = Dataset.from_arrays(X, np.eye(2)[[1, 0, 0, 1]])
    assert hard.y.tolist() == [1, 0, 0, 1] and hard.soft is None


def test_inputs_alone(tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert np.array_equal(read_inputs(tmp_path / "x.npy").x, X)
    assert read_inputs(tmp_path / "x.npy", size=24).x.shape == (1, 4, 2, 3)
    with pytest.raises(MidgeError, match="inputs alone"):
        read_training(tmp_path / "x.npy")


@pytest.mark.parametrize(
    "arrays, message",
    [
        (dict(x=X), "no array named y"),
        (dict(x=X, y=[0, 1]), "x has 4 rows but y has 2"),
        (dict(x=[[1], [np.nan]], y=["a", "b"]), "d.npz: x holds NaN at index 1"),
        (dict(x=[[1e300], [1]], y=["a", "b"]), "too large"),
        (dict(x=X, y=[1, 2, np.nan, 4]), "y holds NaN at index 2"),
        (dict(x=X, y=[1, 1, 1, 1]), "single class"),
        (dict(x=["a", "b"], y=[0, 1]), "real numbers"),
        (dict(x=[], y=[]), "no rows"),
        (dict(x=X, y=np.array([1, "a", None, 2], object)), "Python objects"),
    ],
)
def test_bad_arrays_are_refused_by_cause(npz, arrays, message):
    with pytest.raises(MidgeError, match=message):
        read_training(npz(**arrays))


def test_sizes_that_a_file_only_claims(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w") as archive:
        archive.writestr("x.npy", "")
        archive.infolist()[0].file_size = limits.MAX_ARRAY_BYTES + 1
    with pytest.raises(MidgeError, match="more than 2,048 MB"):
        read_training(tmp_path / "bomb.npz")
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (10**14,)}
        )
    with pytest.raises(MidgeError, match="cut short"):
        read_inputs(tmp_path / "x.npy")


def test_padding_is_no_part_of_a_label():
    data = Dataset.from_arrays(np.arange(5), ["a ", "a ", " b", "a", "A"])
    assert [data.labels[index] for index in data.y] == ["a", "a", "b", "a", "A"]
