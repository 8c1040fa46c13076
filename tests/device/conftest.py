import socket
from contextlib import contextmanager, suppress
from threading import Thread
from types import SimpleNamespace

import pytest

from midge.cli import main
from midge.device import ports, repl
from midge.device.flashing import official, rp2
from rig import unix
from support import tasks


@pytest.fixture(autouse=True)
def plugged_in(monkeypatch, tmp_path):
    """The USB serial ports that Midge sees. No test may find a real board, drive or download site."""
    listed = []
    monkeypatch.setattr(ports.list_ports, "comports", lambda: listed)
    monkeypatch.setattr(ports, "MOUNT_POINTS", [str(tmp_path / "media/*")])
    monkeypatch.setattr(official, "DOWNLOADS", (tmp_path / "offline").as_uri())
    monkeypatch.setattr(rp2, "BOOT_SECONDS", 0)
    monkeypatch.setattr(repl, "OPEN_SECONDS", 0.3)

    def plug(device, vendor=ports.RASPBERRY_PI):
        listed.append(SimpleNamespace(device=str(device), vid=vendor, serial_number=None))

    return plug


@pytest.fixture
def midge_cli(capsys):
    """Runs a command that must succeed, and returns all that it printed."""

    def run(*words):
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.err + printed.out

    return run


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail, and returns its one line of complaint."""

    def run(*words):
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        last = printed.err.splitlines()[-1:]
        assert status == 1 and not printed.out and last[0].startswith("midge: "), printed
        return last[0]

    return run


@pytest.fixture
def unix_home(monkeypatch, tmp_path):
    """Where `--port unix` installs."""
    monkeypatch.setenv("MICROPYTHON", str(unix.prepare()))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("MICROPYPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home/.micropython/lib"


@pytest.fixture
def stranger():
    """A loopback serial port with no MicroPython behind it, which sends `noise` over and over."""

    def chatter(server, noise):
        with suppress(OSError), server.accept()[0] as client:
            while noise:
                client.sendall(noise)
            while client.recv(4096):
                pass

    @contextmanager
    def serve(noise=b""):
        with socket.create_server(("127.0.0.1", 0)) as server:
            Thread(target=chatter, args=(server, noise), daemon=True).start()
            yield "socket://{}:{}".format(*server.getsockname())

    return serve


@pytest.fixture
def xor_file(tmp_path):
    path = tmp_path / "models/xor.npz"
    tasks.xor().model.save(path)
    return path
