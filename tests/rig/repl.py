"""Run one script through a raw REPL, on a link that has flow control of its own."""

import re
import socket
import time
from contextlib import suppress
from threading import Thread

from rig.errors import DeviceError

# Raw-paste mode compiles as it reads, so the script's text takes none of the board's heap.
_REPLY = re.compile(rb"R\x01..\x01+\x04([^\x04]*)(?:\x04([^\x04]*)\x04)?", re.DOTALL)


def _text(printed: bytes) -> str:
    return printed.decode(errors="replace").replace("\r\n", "\n")


def execute(link: socket.socket, script: str, timeout: float) -> str:
    def send() -> None:
        with suppress(OSError):  # the reader reports a board that has gone
            link.sendall(b"\r\x01\x05A\x01" + script.encode() + b"\n\x04")

    deadline = time.monotonic() + timeout
    link.settimeout(timeout)
    Thread(target=send, daemon=True).start()
    received = bytearray()
    cause = "the board stopped"
    try:
        while chunk := link.recv(1 << 16):
            received += chunk
            if received.endswith(b"\x04>") and (reply := _REPLY.search(received)) and reply[2] is not None:
                if reply[2]:
                    raise DeviceError(_text(reply[2]), _text(reply[1]))
                return _text(reply[1])
            link.settimeout(max(deadline - time.monotonic(), 0.001))
            if time.monotonic() > deadline:
                raise TimeoutError
    except TimeoutError:
        cause = f"timed out after {timeout} s"
    except ConnectionError:
        pass
    reply = _REPLY.search(received)
    raise DeviceError(cause, _text(reply[1] if reply else received))


def await_prompt(link: socket.socket, timeout: float) -> None:
    link.settimeout(timeout)
    banner = b""
    while not banner.endswith(b">>> "):
        if not (chunk := link.recv(256)):
            raise DeviceError("the board did not start", _text(banner))
        banner += chunk
