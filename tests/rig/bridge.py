"""The unix port's REPL on a loopback socket, for mpremote."""

import os
import pty
import select
import socket
import subprocess
import tty
from contextlib import suppress
from pathlib import Path
from threading import Thread

from rig.hosted import ENVIRONMENT


class Bridge:
    """A soft reset ends the interpreter, so this starts another and answers as a board would."""

    def __init__(self, command: list[str], folder: Path) -> None:
        self.folder = folder
        self._command = command
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = "socket://{}:{}".format(*self._listener.getsockname())
        self._client: socket.socket | None = None
        self._to_board = b""
        self._serving = True
        self._thread = Thread(target=self._relay, daemon=True)

    def __enter__(self) -> "Bridge":
        self._start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._serving = False
        self._thread.join()
        self._stop()
        self._hang_up()
        self._listener.close()

    def _start(self) -> None:
        self._terminal, far_end = pty.openpty()
        tty.setraw(far_end)
        self._process = subprocess.Popen(
            self._command, cwd=self.folder, env=ENVIRONMENT, stdin=far_end, stdout=far_end, stderr=far_end
        )
        os.close(far_end)
        banner = b""
        while not banner.endswith(b">>> "):
            banner += os.read(self._terminal, 256)
        os.set_blocking(self._terminal, False)

    def _stop(self) -> None:
        self._process.kill()
        os.close(self._terminal)
        self._process.wait()

    def _hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def _send(self, data: bytes) -> None:
        if self._client:
            with suppress(ConnectionError):
                self._client.sendall(data)

    def _from_board(self) -> None:
        data = b""
        with suppress(OSError):  # how Linux says that the far end has closed
            data = os.read(self._terminal, 4096)
        if data:
            return self._send(data)
        crashed = self._process.wait() < 0
        self._stop()
        self._start()
        if crashed:
            self._hang_up()
            self._to_board = b""
        else:
            self._send(b"MPY: soft reboot\r\n")
            self._to_board = b"\x01"

    def _from_client(self, client: socket.socket) -> None:
        data = b""
        with suppress(ConnectionError):
            data = client.recv(4096)
        self._to_board += data
        if not data:
            self._hang_up()

    def _relay(self) -> None:
        while self._serving:
            sources = [self._terminal, self._client or self._listener]
            readable, writable, _ = select.select(
                sources, [self._terminal] if self._to_board else [], [], 0.05
            )
            if self._terminal in readable:
                self._from_board()
            elif writable:
                self._to_board = self._to_board[os.write(self._terminal, self._to_board) :]
            elif self._client in readable:
                self._from_client(self._client)
            elif readable:
                self._client, _ = self._listener.accept()
                self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
