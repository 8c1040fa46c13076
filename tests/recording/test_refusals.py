from pathlib import Path

import pytest

from midge.recording import sampler
from support.samplers import counter, files, microphone

pytestmark = pytest.mark.usefixtures("virtual_time")


@pytest.mark.parametrize(
    "label",
    ["..", ".", "../out", "a/b", "a\\b", "C:", "", " ", ".hidden", "a\nb", "nul", "README", "x" * 300],
)
def test_a_label_is_one_folder_that_train_reads(record, label):
    assert "label" in record(counter(), label=label, status=1)
    assert not Path("recordings").exists() and not Path("out").exists()


def test_a_label_does_not_follow_a_link(record):
    Path("elsewhere").mkdir()
    Path("recordings").mkdir()
    Path("recordings/wave").symlink_to("../elsewhere")
    assert "is a link" in record(counter(), status=1)
    assert not files()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--takes 0", "--takes"),
        ("--seconds nan", "--seconds"),
        ("--seconds 0.001", "under two samples"),
        ("--seconds 80000 --rate 1000", "at most 30,000,000 values"),
        ("--countdown -1", "--countdown"),
        ("--rate 0", "--rate"),
        ("--trigger lots", "--trigger"),
        ("--trigger 5 --buffered", "--buffered"),
        ("-o sensor.py", "cannot write"),
    ],
)
def test_options(record, options, cause):
    assert cause in record(counter(), options, status=1)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("RATE = 50", "no function sample()"),
        ("def sample(): return 1", "states no rate"),
        ("def sample(:", "line 1: SyntaxError"),
        ("\nimport no_driver", "line 2: ImportError: no module named 'no_driver'; copy"),
        ("raise SystemExit", "SystemExit"),
        (b"\xff\xfe\x00", "not Python source"),
        (counter(RATE="50"), "RATE in sensor.py is '50'"),
        (counter(COLUMNS="xyz"), "COLUMNS"),
        (counter(COLUMNS=("=1+1",)), "COLUMNS"),
        (counter(COLUMNS=("x", "y")), "check BLOCK, COLUMNS and FORMAT"),
        (counter(FORMAT="3h"), "< or >"),
        (counter(FORMAT="<h"), "remove FORMAT"),
        (counter("b'ab'"), "FORMAT ="),
        (counter("bytes(8)", FORMAT="<h"), "4 samples"),
        (counter("bytes(4)", FORMAT="<2h", COLUMNS=("x",)), "1 COLUMNS"),
        (counter("None"), "not None"),
        (counter("()"), "0 bytes"),
        (counter("1, 'a'"), "TypeError"),
        (counter("(1,) * min(n, 2)"), "length of 1, and then of 2"),
        (counter("float('nan')"), "NaN"),
        (counter(also="raise OSError(5)"), "line 8: OSError: [Errno 5] EIO; check the sensor's wiring"),
        (counter(also="raise EOFError"), "ran out of samples"),
    ],
)
def test_samplers(record, source, cause):
    assert cause in record(source, status=1)
    assert not files()


def test_a_program_with_its_own_loop(record, monkeypatch):
    monkeypatch.setattr(sampler, "LOAD_SECONDS", 0.2)
    assert "no loop of its own" in record("import sys\nwhile True: sys.stdin.read(1)", status=1)


def test_a_sensor_with_its_own_clock_takes_no_other_rate(record):
    assert "change RATE there" in record(microphone(), "--rate 16000", status=1)
