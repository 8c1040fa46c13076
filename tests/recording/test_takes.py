"""What `midge record` saves, from MicroPython's unix port."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile

import midge
from midge.data import read_recordings
from support.samplers import counter, files, microphone, rows

pytestmark = pytest.mark.usefixtures("virtual_time")


def test_each_take_follows_its_countdown_and_train_reads_it(record):
    said = record(counter("n, -n / 7", RATE=52, COLUMNS=("count", "größe")), "--takes 2")
    assert re.findall(r"wave (\d) of 2: (.*)", said) == [
        (take, prompt) for take in "12" for prompt in ("in 3", "in 2", "in 1", "recording")
    ]
    found = read_recordings("recordings")
    assert (found.rate, found.columns, found.notes) == (52, ("count", "größe"), ())
    for take, first in zip(found.takes, (157, 417), strict=True):
        counts = np.arange(first, first + 104)
        assert take.label == "wave"
        assert np.array_equal(take.samples, np.c_[counts, -counts / 7].astype(np.float32))


@pytest.mark.parametrize(
    ("result", "constants", "second"),
    [
        ("n", {}, [2]),
        ("n % 2 == 0", {}, [1]),
        ("[n, 65535, 1e-9]", {}, [2, 65535, 1e-9]),
        ("array('H', (n, 65535))", {}, [2, 65535]),
        ("array('f', (n, -0.5))", {}, [2, -0.5]),
        ("array('l', (n, -70000))", {}, [2, -70000]),
        ("struct.pack('>hBh', -n, 4, 258)", {"FORMAT": ">hxh"}, [-2, 258]),
        ("memoryview(bytes((9, n, 4)))[1:]", {"FORMAT": "<H"}, [1026]),
        ("n, 1, n, 2", {"BLOCK": 2, "LIVE": False}, [1, 2]),
    ],
)
def test_kinds_of_reading(record, result, constants, second):
    record(counter(result, **constants), "--countdown 0 --seconds 0.3")
    assert len(rows()) == 15 and rows()[1].tolist() == second


def test_calls_keep_a_rate_that_is_no_whole_number_of_microseconds(record):
    record(counter("time.now - 1073041824", "time.sleep_us(n % 7 * 20)"), "--rate 3333 --countdown 0")
    times = rows()[:, 0] - np.arange(1, 6667) % 7 * 20
    assert np.abs(times[1:] - times[1] - np.arange(6665) * 1e6 / 3333).max() < 5


def test_sound_is_a_wav_at_the_measured_rate(record):
    record(microphone(real_rate=7920), "--countdown 0.5")
    samples, rate = soundfile.read("recordings/wave/take_001.wav", dtype="int16")
    assert rate == 7920 and np.array_equal(samples, np.arange(4800, 12800))


def test_a_format_can_be_chosen(record):
    record(microphone(), "--format CSV --countdown 0")
    record(counter("n, -n"), "--format wav --countdown 0")
    assert files() == ["take_001.csv", "take_002.wav"]
    assert soundfile.read("recordings/wave/take_002.wav", dtype="int16")[0][4].tolist() == [5, -5]
    assert "--format csv" in record(counter("40000"), "--format wav", status=1)


def test_buffered_takes_are_whole(record):
    record(microphone(), "--buffered --takes 2 --countdown 0.01 --seconds 0.51")
    takes = read_recordings("recordings").takes
    assert [np.diff(take.samples[:, 0]).tolist() for take in takes] == [[1] * 4079] * 2


def test_no_take_is_overwritten(record):
    folder = Path("recordings/wave")
    folder.mkdir(parents=True)
    for name in ("take_001.csv", "TAKE_007.wav.cut"):
        (folder / name).write_text("mine")
    record(counter(also="open('recordings/wave/take_008.csv', 'w').close()"), "--takes 2 --countdown 0")
    assert files()[1:] == ["take_001.csv", "take_008.csv", "take_009.csv", "take_010.csv"]
    assert (folder / "take_001.csv").read_text() == "mine" and not (folder / "take_008.csv").read_text()


@pytest.mark.parametrize("label", ["upper cut", "नमस्ते", "7", "-a"])
def test_labels_come_back_from_train_as_given(record, label):
    record(counter(), "--countdown 0", label=label)
    assert read_recordings("recordings").takes[0].label == label


def test_a_sampler_as_an_editor_on_windows_saves_it(record):
    source = "\ufeff# °\n" + counter() + "if __name__ == '__main__':\n    1 / 0\n"
    record(source.replace("\n", "\r\n"), "--countdown 0")
    assert files() == ["take_001.csv"]


def test_what_the_sampler_prints_is_shown_and_is_not_data(record):
    said = record(counter(also="print(n, end='' if n % 2 else '\\n')"), "--countdown 0")
    assert said.count("the board printed") == 5 and rows()[:, 0].tolist() == list(range(1, 101))


@pytest.mark.parametrize(("result", "hint"), [("7", "check the wiring"), ("min(n * 400, 32767)", "limit")])
def test_a_dead_or_saturated_sensor_is_pointed_out(record, result, hint):
    assert hint in record(counter(result), "--countdown 0")


def test_the_end_of_a_replay_keeps_a_fair_part_of_a_take():
    for end, names in ((160, ["take_001.csv", "take_002.csv"]), (110, ["take_001.csv", "take_002.csv.cut"])):
        Path("sensor.py").write_text(counter(also=f"if n > {end}: raise EOFError", LIVE=False))
        saved = midge.record("sensor.py", str(end), port="unix", takes=5)
        assert [take.path.name for take in saved] == names and saved[1].samples == end - 100


def test_a_terminal_gets_a_live_level():
    Path("sensor.py").write_text(counter("n % 2 * 300"))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "midge", "record", "sensor.py", "wave", "--port", "unix"]
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 0 and re.search(rb"\rlevel +300 \[#+ +\] wave 1 of 1: in 2", shown)
