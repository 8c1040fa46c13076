"""Which rows of a table are held out. test_splitting_recordings.py has recordings."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midge.data import Dataset
from midge.training.copies import originals
from midge.training.splitting import FOLDS, folds, independent_share, split


def rng(seed=0):
    return np.random.default_rng(seed)


def table(x, y, task="classification", **fields):
    return replace(Dataset.from_arrays(x, y, task), **fields)


def stretches(rows):
    return 1 + np.count_nonzero(np.diff(np.sort(rows)) > 1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 60), min_size=2, max_size=5), st.floats(0, 0.99), st.booleans())
def test_parts_are_apart_and_every_class_keeps_rows_to_train_on(counts, share, shuffled):
    y = np.repeat(np.arange(len(counts)), counts)
    y = rng().permutation(y) if shuffled else y
    parts = split(table(np.zeros(len(y)), y), share, rng())
    assert sorted([*parts.training, *parts.tuning, *parts.validation]) == list(range(len(y)))
    assert set(y[parts.training]) == set(y)
    held = np.bincount(y[parts.validation], minlength=len(counts))
    assert (share * np.array(counts) / 2 - 1 <= held).all()
    assert shuffled or (abs(held - share * np.array(counts)) <= 1).all()


@pytest.mark.parametrize("drifting", [1, 4])
def test_a_log_gives_its_end_and_more_of_it_than_independent_rows_do(drifting):
    x, y = rng().normal(size=(3000, 4)), rng(1).normal(size=3000)
    assert len(split(table(x, y, "regression"), None, rng()).validation) == 300
    x[:, :drifting] = x[:, :drifting].cumsum(0)
    parts = split(table(x, y, "regression"), None, rng())
    assert parts.validation.min() > 1950 and len(parts.validation) > 950 and stretches(parts.tuning) < 30


def test_a_time_column_overrules_the_order_of_the_file():
    times = rng().permutation(2000)
    data = table(np.column_stack([times, rng().normal(size=(2000, 3))]), times / 7, "regression", times=times)
    assert sorted(times[split(data, 0.1, rng()).validation]) == list(range(1800, 2000))


def test_a_rare_event_is_held_out_whole():
    y = np.zeros(2000, int)
    for start in (100, 500, 900, 1300):
        y[start : start + 30] = 1
    held = split(table(rng().normal(size=(2000, 3)), y), 0.15, rng()).validation
    assert held[y[held] == 1].tolist() == list(range(1300, 1330))


@pytest.mark.parametrize("key", [lambda x, y: x[:, 1], lambda x, y: -x[:, 0], lambda x, y: y])
def test_a_sorted_table_keeps_both_ends_to_train_on(key):
    x = rng().normal(size=(2000, 3))
    y = x.sum(1)
    order = np.argsort(key(x, y))
    data = table(x[order], y[order], "regression")
    parts = split(data, None, rng())
    assert parts.is_sorted and {0, 1999} <= set(parts.training) and stretches(parts.validation) >= 10
    assert len(set(folds(data, rng())[-200:])) == FOLDS


def test_a_flag_that_changes_once_leaves_a_log_a_log():
    x = np.column_stack([np.arange(1000) > 300, rng().normal(size=(1000, 3)).cumsum(0)])
    assert split(table(x, x[:, 1], "regression"), None, rng()).validation.min() > 600


@pytest.mark.parametrize("arrange", [np.asarray, np.sort, rng().permutation])
@pytest.mark.parametrize("jitter, copies, columns", [(0, 5, 2), (0, 2, 8), (0.02, 2, 8), (0.05, 12, 30)])
def test_copies_stay_on_one_side(arrange, jitter, copies, columns):
    source = arrange(np.tile(np.arange(300), copies))
    x = rng().normal(size=(300, columns))[source] + rng(1).normal(0, jitter, (len(source), columns))
    data = table(x * np.geomspace(1e-3, 1e3, columns), source % 2)
    parts = split(data, None, rng())
    sides = [set(source[rows]) for rows in (parts.training, parts.tuning, parts.validation)]
    assert sum(map(len, sides)) == 300 and all(sides) and len(parts.tuning) == len(sides[1])
    assert len(set(zip(source, folds(data, rng()), strict=True))) == 300


@pytest.mark.parametrize(
    "x",
    [
        rng().integers(2, size=(3000, 6)),
        rng().integers(64, size=(3000, 2)),
        rng().normal(size=(3000, 1)),
        rng().standard_cauchy((3000, 5)),
        rng().normal(size=(3000, 6)) + 20 * rng(1).normal(size=(10, 6))[np.arange(3000) % 10],
    ],
)
def test_rows_that_are_alike_by_chance_are_no_copies(x):
    assert len(set(originals(x.astype(np.float32), np.zeros(len(x))))) > 0.97 * len(x)


@pytest.mark.parametrize("people", [2, 3, 40])
def test_people_stay_on_one_side(people):
    subjects, y = rng().integers(people, size=1200), rng(1).integers(3, size=1200)
    data = table(rng().normal(size=(1200, 2)), y, subjects=subjects)
    parts = split(data, None, rng())
    held = np.isin(subjects, subjects[parts.validation])
    assert held.sum() == len(parts.validation) and set(y[held]) == set(y[parts.training]) == {0, 1, 2}
    assert people == 2 or not set(subjects[parts.tuning]) & set(subjects[parts.training])
    assert len(set(zip(subjects, folds(data, rng()), strict=True))) == people


def test_the_only_person_with_a_label_is_trained_on():
    subjects = np.arange(600) // 100
    y = np.where((subjects == 4) & (np.arange(600) % 9 == 0), 2, np.arange(600) % 2)
    data = table(rng().normal(size=(600, 2)), y, subjects=subjects)
    assert all(4 not in subjects[split(data, 0.6, rng(seed)).validation] for seed in range(5))


def test_folds_of_a_log_are_stretches_though_one_column_alone_drifts():
    x = rng().normal(size=(1000, 6))
    x[:, 2] = x[:, 2].cumsum()
    assert np.mean(folds(Dataset.from_arrays(x), rng()) == np.arange(1000) // 200) > 0.99


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_a_row_is_worth_what_the_variance_of_a_mean_shows(memory):
    series = rng().normal(size=(2000, 400))
    for step in range(1, len(series)):
        series[step] += memory * series[step - 1]
    worth = series.var() / series.mean(0).var() / len(series)
    assert np.mean([independent_share(one) for one in series.T[:20]]) == pytest.approx(worth, rel=0.2)


def test_a_row_far_from_all_others_is_learnt_and_does_not_pick_the_epoch():
    x = rng().normal(20, 2, (500, 3))
    y = x.sum(1)
    before = split(table(x, y, "regression"), None, rng())
    x[row := before.tuning[7], 0] = 4095
    after = split(table(x, y, "regression"), None, rng())
    assert row in after.training and len(after.tuning) > 0.8 * len(before.tuning)


def test_frames_that_share_only_a_hot_pixel_are_no_copies():
    random = np.random.default_rng(0)
    x = random.normal(40, 3, (450, 64)).astype(np.uint8)
    x[np.arange(450), random.integers(0, 64, 450)] = random.integers(200, 256, 450)
    assert (originals(x, np.zeros(450)) == np.arange(450)).mean() > 0.99
