import os
import pty
import time
from dataclasses import replace

import pytest
import serial

from midge import MidgeError
from midge.device import BoardError, ConnectionLost, connect, repl
from midge.device.filesystem import Filesystem
from midge.device.interpreter import survey
from midge.device.staging import prepare
from rig import rp2040, unix


@pytest.fixture(params=["unix", "rp2040"])
def connection(request, unix_home):
    if request.param == "unix":
        with connect("unix") as opened:
            yield opened
    else:
        with rp2040.serve() as board, connect(board.url) as opened:
            yield opened


def test_programs_run_raise_stream_and_restart(connection):
    connection.run("word = 'é'")
    assert connection.evaluate("word, 6 * 7") == ("é", 42)
    with pytest.raises(BoardError, match="ZeroDivisionError"):
        connection.run("1 // 0")
    with pytest.raises(ConnectionLost):
        connection.run("import time\nwhile 1: print(7); time.sleep(0.01)", 0.5)
    connection.reconnect()
    heard = bytearray()
    with pytest.raises(ConnectionLost):
        connection.listen("import time\nprint(7, 7); time.sleep(5)", heard.extend, 0.5)
    assert heard.split() == [b"7", b"7"]
    connection.reconnect()
    assert connection.evaluate("'word' in globals()") is False


@pytest.mark.parametrize("has_binascii", [True, False])
def test_every_byte_survives_a_copy(connection, has_binascii):
    target = replace(survey(connection), has_binascii=has_binascii)
    files, content = Filesystem(connection, target), bytes(range(256)) * 13
    files.require_room(len(content))
    files.write(target.path("copy"), content)
    assert connection.evaluate(f"open({target.path('copy')!r}, 'rb').read()") == content
    assert not files.holds(target.path("copy"), content[:-1] + b"?")


@pytest.mark.parametrize(
    "loop", ["pass", "print('x' * 50)", "try: time.sleep_ms(20)\n except: time.ticks_ms()"]
)
def test_an_endless_main_is_stopped_and_started_again(loop):
    main = "with open('starts', 'a') as file: file.write('x')\nimport time\n"
    main += f"time.sleep_ms(100)\nwhile True:\n {loop}"
    with rp2040.serve({"main.py": main.encode()}) as board:
        time.sleep(1)
        with connect(board.url) as connection:
            connection.run("open('starts', 'w').close()")
        deadline = time.monotonic() + 20
        while board.files()["starts"] != b"x":
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_a_main_that_swallows_interrupts_is_named(monkeypatch):
    monkeypatch.setattr(repl, "ANSWER_SECONDS", 1)
    main = b"import micropython, time\nmicropython.kbd_intr(-1)\nwhile True: time.sleep(1)"
    with rp2040.serve({"main.py": main}) as board:
        time.sleep(1)
        with pytest.raises(MidgeError, match="main.py that cannot be stopped"):
            connect(board.url)


@pytest.mark.parametrize("noise", [b"", b"sensor 17\r\n"])
def test_a_board_without_micropython_is_sent_to_flash(stranger, monkeypatch, noise):
    monkeypatch.setattr(repl, "ANSWER_SECONDS", 1)
    with stranger(noise) as url, pytest.raises(MidgeError, match="midge flash"):
        connect(url)


def test_an_esp32s_watchdog_is_put_off_and_then_cleared_by_a_hard_reset():
    # No ESP32 firmware runs here, so a Pico plays one, with a watchdog that only takes notes.
    boot = b"""
import sys, machine
class fake:
    platform, timeouts, reset = "esp32", [], machine.reset
    def __init__(self, timeout): self.timeouts.append(timeout)
    def feed(self): pass
fake.WDT = fake
"""
    with rp2040.serve({"boot.py": boot}) as pico:
        with connect(pico.url) as connection:
            connection.define("watchdog")
            connection.run("sys.modules['machine'] = fake; sys = fake")
            prepare(connection, print)
            assert connection.evaluate("fake.timeouts") == [2 * 86_400_000]
        causes = pico.run("import machine; print(machine.reset_cause(), machine.WDT_RESET)").split()
        assert causes[0] == causes[1]  # which is how a Pico resets itself


def test_no_board(tmp_path):
    with pytest.raises(MidgeError, match="no board found.*midge flash"):
        connect()
    with pytest.raises(MidgeError, match="no board at"):
        connect(str(tmp_path / "ttyACM0"))
    with pytest.raises(MidgeError, match="pyserial URL"):
        connect("nonsense://x")


def test_one_board_is_found_and_several_are_listed(plugged_in):
    with unix.serve() as board:
        plugged_in("built-in UART", vendor=None)
        plugged_in(board.url)
        with connect() as connection:
            assert connection.evaluate("1 + 1") == 2
        plugged_in("second")
        with pytest.raises(MidgeError, match=r"several boards.*second.*--port"):
            connect()


def test_a_busy_port():
    near, far = pty.openpty()
    with serial.Serial(os.ttyname(far), exclusive=True), pytest.raises(MidgeError, match="is busy: close"):
        connect(os.ttyname(far))
    os.close(near)
    os.close(far)


def test_no_permission(tmp_path, monkeypatch):
    def denied(path, *_):  # File modes do not stop root, as whom CI may run.
        raise PermissionError(13, "Permission denied", path)

    with monkeypatch.context() as patch, pytest.raises(MidgeError, match="no permission.*dialout"):
        patch.setattr(serial.serialposix.os, "open", denied)
        connect(str(tmp_path / "ttyACM0"))


def test_a_missing_interpreter(monkeypatch, tmp_path):
    monkeypatch.setenv("MICROPYTHON", str(tmp_path / "absent"))
    with pytest.raises(MidgeError, match="set MICROPYTHON"):
        connect("unix")
