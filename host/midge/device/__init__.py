"""Talking to a board: connecting, installing models, timing them, and flashing firmware."""

from midge.device.connection import BoardError, Connection, ConnectionLost
from midge.device.ports import find_port
from midge.device.repl import ReplConnection
from midge.device.unix import UnixConnection

__all__ = ["BoardError", "Connection", "ConnectionLost", "connect"]


def connect(port: str | None = None) -> Connection:
    """A fresh interpreter on a serial port, at a pyserial URL, on "unix", or on the one board plugged in."""
    if port and port.lower() == "unix":
        return UnixConnection()
    return ReplConnection(find_port() if port in (None, "auto") else str(port))
