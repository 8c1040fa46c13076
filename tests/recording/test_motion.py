"""Takes that start on motion."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midge.recording.cutting import LOSSES, OnMotion
from support.samplers import counter, files, rows

pytestmark = pytest.mark.usefixtures("virtual_time")


def bursts(length, every=200):
    """Noise of 4 counts on gravity, and a burst that begins half way through each period."""
    return counter(f"4096 + n * 7 % 5, (n % 2 * 1000 - 500) * (0 <= n % {every} - {every // 2} < {length})")


@pytest.mark.parametrize("trigger", ["100", "auto"])
def test_each_take_is_centred_on_one_motion(record, trigger):
    said = record(bursts(40), f"--trigger {trigger} --takes 4 --countdown 0")
    assert len(files()) == 4 and ("the trigger is 20;" in said) == (trigger == "auto")
    for name in files():
        moving = np.flatnonzero(rows(name)[:, 1])
        assert len(rows(name)) == 100 and len(moving) == 40 and abs(moving.mean() - 49.5) <= 3


def test_a_motion_that_the_countdown_cuts_into_is_not_a_take(record):
    said = record(bursts(60), "--trigger 100 --countdown 2.5")
    assert "hold still" in said and np.count_nonzero(rows()[:, 1]) == 60


def test_a_long_motion_gives_one_take_and_a_warning(record):
    said = record(bursts(250, every=600), "--trigger 100 --takes 2 --countdown 0")
    assert said.count("raise --seconds") == 2 and not rows("take_002.csv")[0, 1]


def test_rest_gives_no_take(record):
    source = counter("n % 3", "if n > 999: raise EOFError")
    assert "lower --trigger" in record(source, "--trigger 100", status=1)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(
    st.lists(st.tuples(st.integers(45, 300), st.integers(2, 60)), min_size=1, max_size=5), st.integers(1, 400)
)
def test_every_motion_lies_whole_in_its_own_take_however_samples_arrive(pattern, step):
    signal = []
    for number, (rest, length) in enumerate(pattern, 1):
        signal += [0] * (rest + 10) + [10 * number * (-1) ** i for i in range(length)]
    table = np.c_[signal + [0] * 100, np.zeros((len(signal) + 100, LOSSES))]
    cutter = OnMotion(100, 0, 50, 5)
    takes = [take for at in range(0, len(table), step) for take in cutter.cut(table[at : at + step])]
    assert len(takes) == len(pattern)
    for number, (take, (_, length)) in enumerate(zip(takes, pattern, strict=True), 1):
        assert len(take) == 100 and np.sum(np.abs(take[:, 0]) == 10 * number) == length
