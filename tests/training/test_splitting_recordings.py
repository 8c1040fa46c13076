"""No sample that validation sees may reach training. Here each sample holds its own serial number."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midge.data import Recordings, Take
from midge.data.recordings.windows import windows, with_own_labels
from midge.graph import InputRange
from midge.training.augmentation import Augmenter, Variation
from midge.training.splitting import FOLDS, folds, split, training_rows


def numbered(lengths, window, takes_a_file=1):
    """`lengths` holds those of each label's takes."""
    takes, first = [], 0
    for label, own in enumerate(lengths):
        for index, length in enumerate(own):
            samples = np.arange(first, first + length, dtype=np.float32)[:, None]
            takes.append(Take(samples, f"label{label}", Path(f"{label}_{index // takes_a_file}")))
            first += length
    return with_own_labels(Path(), windows(Path(), Recordings(tuple(takes), ("x",)), window))


def drawn(data, rows, variation, random):
    anything = InputRange(*np.outer([-np.inf, np.inf], np.ones(len(data.columns))))
    return Augmenter(data, rows, anything).draw(slice(None), variation, random)


LENGTHS = st.lists(st.lists(st.integers(40, 900), min_size=1, max_size=7), min_size=2, max_size=3)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(LENGTHS, st.integers(5, 40), st.sampled_from([None, 0.3, 0.9]), st.sampled_from([1, 1.5]))
def test_no_held_out_sample_is_trained_on(lengths, window, share, speed):
    data, random = numbered(lengths, window), np.random.default_rng(0)
    parts = split(data, share, random)
    held, rows = parts.validation, parts.training
    assert set(data.y[rows]) == set(data.y)
    seen = np.concatenate([data.x[rows], drawn(data, rows, Variation(speed), random)])
    assert not np.isin(np.rint(seen), data.x[held]).any()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(LENGTHS, st.integers(5, 40))
def test_folds_share_no_sample(lengths, window):
    data = numbered(lengths, window)
    fold = folds(data, np.random.default_rng(0))
    for held in (np.flatnonzero(fold == index) for index in range(FOLDS)):
        assert not np.isin(data.x[training_rows(data, held)], data.x[held]).any()


def test_a_label_with_one_long_take_is_validated_on_its_end():
    data = numbered([[2000], [400] * 8], 40)
    held = split(data, None, np.random.default_rng(0)).validation
    lone, many = (held[data.y[held] == label] for label in (0, 1))
    assert data.x[lone].max() == 1999 and (np.diff(lone) == 1).all() and len(lone) == 10
    assert len(many) == np.isin(data.groups, data.groups[many]).sum() > 0


@pytest.mark.parametrize("seed", range(3))
def test_the_takes_of_a_file_stay_together(seed):
    data = numbered([[30] * 40] * 2, 30, takes_a_file=5)
    held = split(data, None, np.random.default_rng(seed)).validation
    assert len(held) == 10 and len({data.recordings.takes[take].source for take in data.groups[held]}) == 2


@pytest.mark.parametrize("length, jitter", [(40, 0), (40, 0.05), (200, 0), (200, 0.05)])
def test_a_take_that_was_saved_twice_stays_on_one_side(length, jitter):
    random = np.random.default_rng(0)
    samples = random.normal(size=(24, length, 2))
    takes = tuple(
        Take((samples[n % 24] + random.normal(0, jitter, (length, 2))).astype("f"), "ab"[n % 2], Path(f"{n}"))
        for n in range(48)
    )
    data = with_own_labels(Path(), windows(Path(), Recordings(takes, ("x", "y")), 40))
    source, parts = data.groups % 24, split(data, None, random)
    assert len(parts.validation) and not set(source[parts.validation]) & set(source[parts.training])
    assert len(set(zip(source, folds(data, random), strict=True))) == 24


def test_windows_of_a_long_take_start_anywhere_inside_it():
    data, random = numbered([[400], [400]], 40), np.random.default_rng(0)
    x = np.concatenate([drawn(data, np.arange(19), Variation(), random) for _ in range(100)])[:, :, 0]
    assert np.allclose(np.diff(x), 1, atol=1e-3)
    assert x.min() < 1 and 397 < x.max() < 400 and len(np.unique(np.rint(x[:, 0]))) > 340


def test_an_event_at_the_start_of_its_take_is_also_shown_centred():
    samples = np.zeros((100, 1), np.float32)
    samples[5:15] = np.hanning(10)[:, None]
    takes = tuple(Take(samples, label, Path(label)) for label in "ab" * 100)
    data = with_own_labels(Path(), windows(Path(), Recordings(takes, ("x",)), None))
    peaks = drawn(data, np.arange(200), Variation(), np.random.default_rng(0)).argmax(1)
    assert peaks.min() <= 9 and 50 < peaks.max() < 65


def test_a_tilt_keeps_the_length_of_each_vector():
    random = np.random.default_rng(0)
    takes = tuple(Take(random.normal(size=(400, 6)).astype(np.float32), label, Path(label)) for label in "ab")
    data = with_own_labels(Path(), windows(Path(), Recordings(takes, tuple("uvwxyz")), 40))
    plain, tilted = (
        drawn(data, np.arange(9), Variation(tilt=0.3, sensors=sensors), np.random.default_rng(1))
        for sensors in ([], [[0, 1, 2], [3, 4, 5]])
    )
    lengths = [np.linalg.norm((x - x.mean(1, keepdims=True)).reshape(-1, 3), axis=1) for x in (plain, tilted)]
    assert np.allclose(*lengths, atol=1e-4) and not np.allclose(plain, tilted, atol=0.1)
