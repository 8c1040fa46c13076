"""Recording over a serial port, from an emulated Pico."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import midge
from midge.recording import session
from rig import rp2040
from support.samplers import EXAMPLES, counter, files, rows


@pytest.fixture
def pico():
    with rp2040.serve({"notes.txt": b"mine"}) as board:
        yield board


def test_samples_are_evenly_spaced_and_the_board_is_left_as_it_was(record, pico):
    record(counter("time.ticks_us() % 10000000"), "--rate 1000 --seconds 0.2 --countdown 0.01", port=pico.url)
    assert np.abs(np.diff(rows()[:, 0]) - 1000).max() < 100
    record((EXAMPLES / "sample_adc.py").read_text(), "--seconds 0.1 --countdown 0", port=pico.url)
    assert len(rows("take_002.csv")) == 20
    assert pico.files() == {"notes.txt": b"mine"} and pico.run("print(1)") == "1\n"


def test_a_watchdog_that_main_started_does_not_cut_a_take_short(record):
    main = b"import machine, time\ndog = machine.WDT(timeout=1500)\nwhile True: dog.feed(); time.sleep_ms(50)"
    with rp2040.serve({"main.py": main}) as pico:
        time.sleep(1)
        record(counter(), "--seconds 2 --countdown 0", port=pico.url)
    assert len(rows()) == 100


def test_buffered_takes_share_one_connection(record, pico):
    record(counter(), "--buffered --takes 2 --seconds 0.2 --countdown 0", port=pico.url)
    assert rows("take_002.csv")[:, 0].tolist() == list(range(11, 21))


def test_a_pulled_cable_keeps_the_takes_and_the_part_of_one(pico):
    Path("sensor.py").write_text(counter())
    packets = []

    def pull(status):
        packets.append(status)
        if len(packets) == 41:  # of 2 samples each
            pico.pull_cable()

    with pytest.raises(midge.MidgeError, match="lost the board.*kept"):
        midge.record("sensor.py", "wave", port=pico.url, takes=9, seconds=1, countdown=0, show=pull)
    kept = np.concatenate([rows(name)[:, 0] for name in files()])
    assert files()[:2] == ["take_001.csv", "take_002.csv"]
    assert len(kept) >= 82 and np.array_equal(kept, np.arange(1, len(kept) + 1))


def test_ctrl_c_keeps_the_part_of_a_long_take_and_stops_the_board(pico):
    Path("sensor.py").write_text(counter(also="if n == 61: print('far enough')"))
    command = f"-m midge record sensor.py wave --seconds 600 --countdown 0 --port {pico.url}"
    with subprocess.Popen(
        [sys.executable, *command.split()],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        assert any("far enough" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=30)[1]
    assert process.returncode == 130 and "Traceback" not in said
    assert len(rows()) >= 60 and np.array_equal(rows()[:, 0], np.arange(1, len(rows()) + 1))
    assert pico.run("print(1)") == "1\n"


@pytest.mark.parametrize("on_unix", [False, True])
def test_a_board_that_goes_silent_is_given_up_on(record, pico, monkeypatch, on_unix):
    monkeypatch.setattr(session, "SILENT_SECONDS", 1)
    source = counter(also="if n == 17: time.sleep(60)", RATE=10)
    assert "kept 1 take" in record(source, "--countdown 0", port="unix" if on_unix else pico.url, status=1)
    assert len(rows(files()[0])) == 16
