"""Samples that go missing, on the board or on the cable."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midge.data import read_recordings
from midge.device import connect
from midge.recording import packets, sampler
from support.samplers import counter, files, microphone, rows

pytestmark = pytest.mark.usefixtures("virtual_time")


@pytest.fixture
def bad_cable(monkeypatch):
    """Passes each line from the board, with its number, through a function."""

    def fit(spoil):
        read, state = packets.Reader.read, {"rest": b"", "lines": 0}

        def read_spoilt(reader, received):
            *lines, state["rest"] = (state["rest"] + received).split(b"\n")
            for line in lines:
                state["lines"] += 1
                yield from read(reader, spoil(state["lines"], line + b"\n"))

        monkeypatch.setattr(packets.Reader, "read", read_spoilt)

    return fit


def test_a_damaged_line_is_counted_and_never_read_as_numbers(record, bad_cable):
    bad_cable(lambda number, line: line[:30] + line[30:34].swapcase() + line[34:] if number == 7 else line)
    said = record(counter("n + 0.3"), "--countdown 0 --seconds 4")
    assert "lost 2 samples (2 damaged on the cable)" in said
    assert rows()[:, 0].round().tolist() == [n for n in range(1, 203) if n not in (11, 12)]
    assert "# lost: 2\n" in Path("recordings/wave/take_001.csv").read_text()
    assert read_recordings("recordings").notes == ()


def test_a_take_with_a_hole_is_set_aside_and_taken_again(record, bad_cable):
    bad_cable(lambda number, line: b"" if 5 <= number < 15 else line)
    assert "lost 20 samples" in record(counter(), "--countdown 0")
    assert files() == ["take_001.csv.damaged", "take_002.csv"]
    assert [take.source.name for take in read_recordings("recordings").takes] == ["take_002.csv"]


def test_a_buffered_take_that_loses_its_end_is_taken_again(record, bad_cable):
    bad_cable(lambda number, line: b"" if 47 <= number <= 51 else line)
    assert "lost 10 samples" in record(counter(), "--countdown 0 --buffered")
    assert files() == ["take_001.csv.damaged", "take_002.csv"]


def test_a_cable_that_stays_bad_is_named(record, bad_cable):
    bad_cable(lambda number, line: line[:9] if number % 5 == 0 else line)
    assert "try another cable" in record(counter(), status=1)
    assert len(files()) == 3


def test_no_change_to_the_bytes_gives_other_samples():
    with connect("unix") as board:
        sampler.load(board, "sensor.py", counter(also="if n > 20: raise EOFError"), None)
        sent = board.run("stream(0, 0, 2, 72, 0)").encode()
    whole = list(packets.Reader().read(sent))

    @settings(derandomize=True, deadline=None, database=None)
    @given(st.integers(0, len(sent)), st.integers(0, 9), st.binary(max_size=4), st.integers(1, 99))
    def check(at, removed, added, step):
        spoilt, reader = sent[:at] + added + sent[at + removed :], packets.Reader()
        heard = [p for i in range(0, len(spoilt), step) for p in reader.read(spoilt[i : i + step])]
        heard = [packet for packet in heard if isinstance(packet, packets.Samples)]
        assert len(heard) >= 8 and all(packet in whole for packet in heard)

    check()


def test_a_stall_spoils_one_take_and_not_the_rate(record):
    said = record(counter(also="if n == 30: time.sleep_ms(310)"), "--countdown 0")
    assert "lost 14 samples (14 not read in time)" in said
    assert files() == ["take_001.csv.damaged", "take_002.csv"] and read_recordings("recordings").rate == 50


@pytest.mark.parametrize("options", ["--seconds 600", "--seconds 0.2 --countdown 0"])
def test_a_slow_sampler_is_refused_soon(record, options):
    said = record(counter(also="time.sleep_ms(25); assert n < 200"), options, status=1)
    assert "too slow for 50 Hz: it gives only 40 samples a second" in said
    assert all(name.endswith(".damaged") for name in files())


def test_a_slow_port_is_told_from_a_slow_sampler_and_buffering_helps(record, monkeypatch):
    load = sampler.load

    def load_at_115200_baud(board, *arguments):
        loaded = load(board, *arguments)
        board.run("def write(text, write=write): sleep_us(87 * len(text)); write(text)")
        return loaded

    monkeypatch.setattr("midge.commands.record.load", load_at_115200_baud)
    assert "add --buffered" in record(microphone(), status=1)
    record(microphone(), "--buffered --countdown 0")
    (take,) = read_recordings("recordings").takes
    assert np.all(np.diff(take.samples[:, 0]) == 1)


@pytest.mark.parametrize(
    ("stall", "names"),
    [
        (90, ["take_001.wav"]),
        (130, ["take_001.wav.damaged", "take_002.wav"]),
        (300, ["take_001.wav.damaged", "take_002.wav"]),
    ],
)
def test_a_sensors_buffer_is_known_to_overflow(record, stall, names):
    said = record(microphone(also=f"if n == 20: time.sleep_ms({stall})"), "--countdown 0")
    assert files() == names and ("lost" in said) == (stall > 100)
    (take,) = read_recordings("recordings").takes
    assert np.all(np.diff(take.samples[:, 0]) == 1) and read_recordings("recordings").rate == 8000


@pytest.mark.parametrize(("rate", "cause"), [(7000, "gives only 7000"), (16000, "16,000 samples a second")])
def test_a_sensor_far_from_its_stated_rate_is_refused(record, rate, cause):
    assert cause in record(microphone(rate), "--countdown 0", status=1)


def test_readings_that_are_not_numbers_are_lost_samples(record):
    said = record(counter("n, float('inf') if n == 5 else 0"), "--countdown 0")
    assert "1 not a finite number" in said and rows()[3:5, 0].tolist() == [4, 6]


def test_a_sensor_that_fails_leaves_its_samples(record):
    said = record(counter(also="if n == 178: raise OSError(5)"), "--countdown 0 --takes 3", status=1)
    assert "EIO" in said and rows("take_002.csv")[:, 0].tolist() == list(range(101, 178))


def test_firmware_without_crc32_records_and_damage_still_shows(record, bad_cable):
    Path("binascii.py").write_text("from ubinascii import a2b_base64, b2a_base64\n")
    bad_cable(lambda number, line: line[:30] + line[30:34].swapcase() + line[34:] if number == 7 else line)
    source = "import binascii\nassert not hasattr(binascii, 'crc32')\n" + counter("n + 0.3")
    assert "lost 2 samples (2 damaged on the cable)" in record(source, "--countdown 0 --seconds 4")
    assert rows()[:, 0].round().tolist() == [n for n in range(1, 203) if n not in (11, 12)]
