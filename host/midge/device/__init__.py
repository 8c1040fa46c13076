"""Talking to a board: connecting, installing models, timing them, and flashing firmware."""

from midge.device.connect import connect
from midge.device.connection import BoardError, Connection, ConnectionLost

__all__ = ["BoardError", "Connection", "ConnectionLost", "connect"]
