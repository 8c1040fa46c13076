from pathlib import Path

import pytest

from midge.cli import main
from midge.device import ports
from rig import unix
from support.samplers import VIRTUAL_TIME


@pytest.fixture(autouse=True)
def workplace(monkeypatch, tmp_path):
    """An empty current folder and home, the unix port, and no real board."""
    monkeypatch.setattr(ports.list_ports, "comports", list)
    monkeypatch.setattr(ports, "MOUNT_POINTS", [])
    monkeypatch.setenv("MICROPYTHON", str(unix.prepare()))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MICROPYPATH", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def virtual_time():
    Path("time.py").write_text(VIRTUAL_TIME)


@pytest.fixture
def record(capsys):
    """Runs `midge record` on a sampler's source, and returns what it said, or its one line of complaint."""

    def run(source, options="", *, label="wave", port="unix", status=0):
        Path("sensor.py").write_bytes(source.encode() if isinstance(source, str) else source)
        ended = main(["record", "--port", port, *options.split(), "--", "sensor.py", label])
        said = capsys.readouterr().err
        assert ended == status, said
        if not status:
            return said
        assert said.splitlines()[-1].startswith("midge: ")
        return said.splitlines()[-1]

    return run
