import io
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress

from mpremote.transport import TransportError
from mpremote.transport_serial import SerialTransport

from midge.device import ports
from midge.device.connection import END, Connection, ConnectionLost, Listener
from midge.errors import MidgeError

_INTERRUPT, _ENTER_RAW, _LEAVE_RAW, _SOFT_RESET = b"\x03", b"\r\x01", b"\r\x02", b"\x04"
_RAW_BANNER, _REBOOTED = b"raw REPL; CTRL-B to exit\r\n", b"soft reboot\r\n"
_FAULTS = (OSError, TransportError, struct.error)  # the last is a reply cut short

OPEN_SECONDS = 2  # ModemManager holds a new port for a moment, and udev sets its group late
ANSWER_SECONDS = 10


class _NoPrompt(ConnectionLost):
    """The port works, but no REPL answers on it."""


class ReplConnection(Connection):
    """A board's raw REPL, over mpremote's serial transport."""

    def __init__(self, port: str) -> None:
        super().__init__(port)
        self._serial_number = ports.serial_number(port) if "://" not in port else None
        self._ready = False
        if not ports.wait_for(self._open, OPEN_SECONDS):
            raise MidgeError(ports.why_closed(port))
        try:
            self._greet()
        except BaseException:
            self._release()
            raise

    def _greet(self) -> None:
        try:
            self.restart()
        except _NoPrompt:
            raise
        except ConnectionLost:  # Opening the port resets some boards, and their port goes away.
            self.reconnect(OPEN_SECONDS)

    def _open(self) -> bool:
        try:
            with redirect_stdout(io.StringIO()):
                self._transport = SerialTransport(self.port, timeout=ANSWER_SECONDS)
        except (TransportError, ValueError):
            return False
        # On a pseudo-terminal mpremote would otherwise block in each read, past our time limits.
        self._transport.is_pty = False
        with suppress(NotImplementedError):
            self._transport.serial.write_timeout = ANSWER_SECONDS
        if link := getattr(self._transport.serial, "_socket", None):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each exchange waits 40 ms
        return True

    def _release(self) -> None:
        self._ready = False
        with suppress(*_FAULTS):
            self._transport.close()
        with suppress(*_FAULTS):
            self._transport.serial.close()  # the transport skips this if the port has gone

    def _lost(self) -> ConnectionLost:
        self._ready = False
        return ConnectionLost(f"lost the board on {self.port}: check its cable and power, and try again")

    def _read_until(self, ending: bytes, seconds: float, listener: Listener) -> bool:
        """Whether `ending` came in time. Unlike mpremote's, this limit holds while a board keeps printing."""
        serial, tail = self._transport.serial, b""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if not serial.in_waiting:
                time.sleep(0.002)
                continue
            byte = serial.read(1)
            tail = (tail + byte)[-len(ending) :]
            if tail == ending:
                return True
            listener(byte)
        return False

    def _interrupt(self, heard: bytearray) -> bool:
        """Reach the raw REPL, even if the board is still booting or its program catches Ctrl-C."""
        start = time.monotonic()
        while (waited := time.monotonic() - start) < ANSWER_SECONDS:
            # A loop with a bare `except` ends only if one interrupt lands while it handles another.
            interrupts, pause = (1, 0.5) if waited < 2 else (200, 0.04)
            self._transport.serial.write(_INTERRUPT * interrupts + _ENTER_RAW)
            if self._read_until(_RAW_BANNER, pause, heard.extend):
                return True
        return False

    def _restart(self) -> None:
        self._ready, heard = False, bytearray()
        with self._guarded():
            if not self._interrupt(heard):
                raise self._no_prompt(heard)
            self._transport.serial.write(_SOFT_RESET)
            if not self._read_until(_REBOOTED, ANSWER_SECONDS, heard.extend):
                raise self._lost()
            # The raw REPL skips main.py, but boot.py runs, and may never end.
            if not self._read_until(_RAW_BANNER, ANSWER_SECONDS, heard.extend):
                if not self._interrupt(heard):
                    raise self._no_prompt(heard)
                self._skip_spare_banners()
        self._ready = True

    def _skip_spare_banners(self) -> None:
        while self._read_until(_RAW_BANNER, 0.5, len):
            pass
        self._transport.serial.write(_ENTER_RAW)

    def _no_prompt(self, heard: bytearray) -> ConnectionLost:
        sign = "keeps printing and ignores Ctrl-C" if heard else "does not answer"
        return _NoPrompt(
            f"the board on {self.port} {sign}: press its reset button and try again; "
            f"if it has no MicroPython, {ports.INSTALL_HINT}; add --erase to remove a main.py that "
            "cannot be stopped, with every other file"
        )

    def _execute(self, source: str, timeout: float, listener: Listener) -> bytes:
        self._ready, traceback = False, bytearray()
        with self._guarded():
            self._send(source)
            if not (self._read_until(END, timeout, listener) and self._read_until(END, 5, traceback.extend)):
                raise self._lost()
        self._ready = True
        return bytes(traceback)

    def _send(self, source: str) -> None:
        with redirect_stdout(io.StringIO()):  # mpremote prints what it did not expect
            self._transport.exec_raw_no_follow(source)

    def listen(self, source: str, listener: Listener, silence: float) -> None:
        self._ready, serial, tail = False, self._transport.serial, b""
        with self._guarded():
            self._send(source)
            serial.timeout = 0  # to read whatever has come: a byte at a time is too slow for sound
        try:
            deadline = time.monotonic() + silence
            while tail != END + b">":
                with self._guarded():
                    received = serial.read(1 << 16)
                if received:
                    listener(received)
                    tail, deadline = (tail + received)[-2:], time.monotonic() + silence
                elif time.monotonic() > deadline:
                    raise self._lost()
                else:
                    time.sleep(0.005)
        finally:
            with suppress(*_FAULTS):
                serial.timeout = ANSWER_SECONDS
        with self._guarded():
            serial.write(_ENTER_RAW)  # for a new prompt, since that one has been read
        self._ready = True

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS:
            raise self._lost() from None

    def reconnect(self, patience: float = 10) -> None:
        deadline = time.monotonic() + patience
        while True:
            self._release()
            if self._serial_number:
                self.port = ports.port_with(self._serial_number) or self.port
            with suppress(ConnectionLost):
                if self._open():
                    return self.restart()
            if time.monotonic() >= deadline:
                raise self._lost()
            time.sleep(0.3)

    def leave(self, source: str) -> None:
        """Close with a program that takes the board away, as a reset does."""
        with suppress(MidgeError):
            self._execute(source, 0.5, len)
        self._release()

    def close(self) -> None:
        if not self._transport.serial.is_open:
            return
        if self.needs_hard_reset:
            with suppress(ConnectionLost):
                if not self._ready:
                    self.restart()
                self.leave("import machine; machine.reset()")
            return self._release()
        with suppress(*_FAULTS):
            # A soft reset from the ordinary prompt starts main.py again.
            self._transport.serial.write(_INTERRUPT * (not self._ready) + _LEAVE_RAW)
            if self._read_until(b">>> ", 1, len):
                self._transport.serial.write(_SOFT_RESET)
                self._read_until(_REBOOTED, 1, len)
        self._release()
