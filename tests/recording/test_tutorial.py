"""docs/tutorial.md as it is written: record, train and deploy, against real MicroPython."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import midge
from midge.cli import main
from midge.device import ports
from rig import rp2040, unix
from support.samplers import EXAMPLES, VIRTUAL_TIME

PAGE = (EXAMPLES.parents[1] / "docs/tutorial.md").read_text("utf-8")
ANSWERS = re.search(r"```text\n(.*?)```", PAGE, re.S)[1].split()

# An MPU-6050 in the hand that replay.csv describes.
MACHINE = """
import struct
Pin = int
class I2C:
    def __init__(self, *_, **__):
        self.lines = open("replay.csv")
        self.lines.readline()
    def writeto_mem(self, *_): pass
    def readfrom_mem_into(self, address, register, buffer):
        if not (line := self.lines.readline()): raise EOFError
        struct.pack_into(">3h", buffer, 0, *map(int, line.split(",")))
"""


def commands(skip):
    """The page's shell blocks, but for those under a paragraph that starts with `skip`."""
    blocks = re.findall(r"\n\n((?:.+\n)+)\n```sh\n((?:.+\n)+?)```", PAGE)
    assert len(blocks) == PAGE.count("```sh")
    return "".join(block for paragraph, block in blocks if not paragraph.startswith(f"**{skip}"))


def clone(folder):
    (folder / "firmware").symlink_to(EXAMPLES.parent)
    return folder


def simulate(*gestures):
    return subprocess.check_output([unix.prepare(), EXAMPLES / "wand/simulate.py", *gestures])


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """What a reader without a board is left with."""
    top = clone(tmp_path_factory.mktemp("clone"))
    path = [unix.prepare().parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MICROPY")}
    environment |= {"HOME": str(top), "PATH": os.pathsep.join(map(str, path))}
    done = subprocess.run(
        ["sh", "-ec", commands(skip="With a board")], cwd=top, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(folder=top / "my-wand", printed=done.stdout)


def test_without_a_board(followed):
    assert followed.printed.splitlines()[-len(ANSWERS) :] == ANSWERS
    assert len(list(followed.folder.glob("gestures/*/*.csv"))) == 60


def test_the_page_quotes_the_program():
    assert re.search(r"```python\n(.*?)```", PAGE, re.S)[1] in (EXAMPLES / "wand/main.py").read_text()


def test_a_pico_records_the_same_takes_and_recognises_in_machine_code(followed):
    sensor = followed.folder / "sensor.py"
    with rp2040.serve({"replay.csv": simulate("circle", "15")}) as board:
        (take,) = midge.record(sensor, "circle", port=board.url, trigger=1000)
    assert take.path.read_bytes() == (followed.folder / "gestures/circle/take_001.csv").read_bytes()

    with rp2040.serve({"replay.csv": simulate(*ANSWERS), "sensor.py": sensor.read_bytes()}) as board:
        assert midge.deploy(followed.folder / "wand.npz", board.url).architecture == "armv6m"
        assert board.run((followed.folder / "main.py").read_text()).split() == ANSWERS


def test_with_a_board(tmp_path, monkeypatch):
    """The board is the unix port behind a serial link, with a simulated sensor and clock."""
    clone(tmp_path)
    with unix.serve({"machine.py": MACHINE.encode(), "time.py": VIRTUAL_TIME.encode()}) as board:
        plugged_in = [SimpleNamespace(device=board.url, vid=ports.RASPBERRY_PI, serial_number=None)]
        monkeypatch.setattr(ports.list_ports, "comports", lambda: plugged_in)
        mpremote = [sys.executable, "-m", "mpremote", "connect", board.url]
        for program, *words in map(shlex.split, commands(skip="Without a board").splitlines()):
            if words[0] == "record":
                (board.folder / "replay.csv").write_bytes(simulate(words[2], "17"))
            if program == "midge":
                assert main(words) == 0
            elif program == "cd":
                monkeypatch.chdir(*words)
            elif words != ["repl"]:  # which needs a terminal
                subprocess.run([*(mpremote if program == "mpremote" else [program]), *words], check=True)
        (board.folder / "replay.csv").write_bytes(simulate(*ANSWERS))
        assert subprocess.check_output([*mpremote, "exec", "import main"], text=True).split() == ANSWERS
