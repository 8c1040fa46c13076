import os
import select
import shutil
import subprocess
import time
from collections.abc import Callable

from midge.device.connection import END, Connection, ConnectionLost, Listener
from midge.errors import MidgeError

# Answers as a raw REPL does, which the unix port has only from 1.27, and only on a terminal.
_SERVER = """
import sys
names = {"__name__": "__main__"}
while size := sys.stdin.readline():
    try:
        exec(sys.stdin.read(int(size)), names)
        print(end="\\4")
    except BaseException as error:
        print(end="\\4")
        sys.print_exception(error, sys.stdout)
    print(end="\\4")
"""


class UnixConnection(Connection):
    """MicroPython's unix port: $MICROPYTHON, or else `micropython` on the PATH."""

    def __init__(self) -> None:
        super().__init__("unix")
        wanted = os.environ.get("MICROPYTHON") or "micropython"
        found = shutil.which(wanted)
        if not found:
            raise MidgeError(
                f"cannot find the program {wanted}: install MicroPython's unix port "
                "(conda-forge and Homebrew have it), or set MICROPYTHON to its path"
            )
        self._program = found
        self._start()

    def _start(self) -> None:
        self._unread = b""
        self._process = subprocess.Popen(
            [self._program, "-c", _SERVER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def _execute(self, source: str, timeout: float, listener: Listener) -> bytes:
        self._send(source)
        deadline, traceback = time.monotonic() + timeout, bytearray()
        for receiver in listener, traceback.extend:
            self._read_to_end(lambda: deadline - time.monotonic(), receiver)
        return bytes(traceback)

    def listen(self, source: str, listener: Listener, silence: float) -> None:
        self._send(source)
        for _ in ("output", "traceback"):
            self._read_to_end(lambda: silence, listener)

    def _send(self, source: str) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(f"{len(source)}\n{source}".encode())
            self._process.stdin.flush()
        except BrokenPipeError:
            raise self._stopped() from None

    def _read_to_end(self, patience: Callable[[], float], listener: Listener) -> None:
        assert self._process.stdout
        while True:
            text, ended, self._unread = self._unread.partition(END)
            listener(text)
            if ended:
                return
            left = patience()
            if left <= 0 or not select.select([self._process.stdout], [], [], left)[0]:
                raise ConnectionLost(f"{self._program} stopped answering")
            self._unread = os.read(self._process.stdout.fileno(), 65536)
            if not self._unread:
                raise self._stopped()

    def _stopped(self) -> ConnectionLost:
        return ConnectionLost(f"{self._program} exited: check that it is MicroPython's unix port")

    def _restart(self) -> None:
        self.close()
        self._start()

    def reconnect(self, patience: float = 10) -> None:
        self.restart()

    def close(self) -> None:
        if self._process.returncode is None:
            self._process.kill()
            self._process.communicate()
