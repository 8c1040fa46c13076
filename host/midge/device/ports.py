"""Finding a board, as a serial port or as the drive of an RP2 bootloader."""

import errno
import os
import re
import string
import time
from collections.abc import Callable
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import TypeVar

import serial
from serial.tools import list_ports

from midge.errors import MidgeError

RASPBERRY_PI = 0x2E8A  # USB vendor
MOUNT_POINTS = ["/Volumes/*", "/media/*", "/media/*/*", "/run/media/*/*", "/mnt/*"]
if os.name == "nt":
    MOUNT_POINTS = [f"{letter}:/" for letter in string.ascii_uppercase[2:]]
_BOOTLOADERS = {"RPI-RP2": "RP2040", "RP2350": "RP2350"}
INSTALL_HINT = "install MicroPython with `midge flash --board BOARD`"

T = TypeVar("T")


def wait_for(look: Callable[[], T], seconds: float) -> T:
    """The first true result of `look`, or its last result when the time is up."""
    deadline = time.monotonic() + seconds
    while not (found := look()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return found


def usb_ports(vendor: int | None = None) -> list[str]:
    ports = list_ports.comports()
    return sorted(port.device for port in ports if port.vid is not None and vendor in (None, port.vid))


def only_port(ports: list[str]) -> str:
    if len(ports) > 1:
        raise MidgeError(f"several boards are plugged in ({', '.join(ports)}): choose one with --port")
    return ports[0]


def plugged_port() -> str | None:
    return only_port(ports) if (ports := usb_ports()) else None


def find_port() -> str:
    # A board that has just been plugged in or reset takes a moment to appear.
    if port := wait_for(plugged_port, 2):
        return port
    if drives := boot_drives():
        raise MidgeError(f"the board at {drives[0]} is in its bootloader: {INSTALL_HINT}")
    raise MidgeError(
        "no board found: plug one in with a cable that carries data, or name it with --port; "
        f"on a blank board, {INSTALL_HINT}"
    )


def serial_number(port: str) -> str | None:
    return next((found.serial_number for found in list_ports.comports() if found.device == port), None)


def port_with(number: str) -> str | None:
    """Where a board is now: it may come back from a reset under another name."""
    ports = [found.device for found in list_ports.comports() if found.serial_number == number]
    return ports[0] if len(ports) == 1 else None


def why_closed(port: str) -> str:
    """The cause and the remedy for a port that would not open. mpremote hides the cause."""
    try:
        serial.serial_for_url(port, exclusive=True).close()
    except (OSError, ValueError) as error:
        code = getattr(error, "errno", None) or getattr(error.__context__, "errno", None)
        # Windows reports a port in use as "access is denied".
        if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
            return f"{port} is busy: close the program that has it open, such as Thonny or a serial monitor"
        if code in (errno.EACCES, errno.EPERM):
            return (
                f"no permission to open {port}: join the group that owns it "
                "(on most Linux systems, `sudo usermod -aG dialout $USER`) and log in again"
            )
        if code in (errno.ENOENT, errno.ECONNREFUSED) or "FileNotFoundError" in str(error):
            return f"no board at {port}: check the cable and the name, which `mpremote connect list` shows"
        return f"cannot open {port} ({error}): --port takes a serial port, a pyserial URL or unix"
    return f"{port} was busy: try again"


def boot_chip(drive: Path) -> str | None:
    """The chip whose bootloader presents a drive, if one does."""
    with suppress(OSError):
        found = re.search(r"Board-ID: (RPI-RP2|RP2350)", (drive / "INFO_UF2.TXT").read_text("latin-1"))
        return _BOOTLOADERS[found[1]] if found else None
    return None


def boot_drives() -> list[Path]:
    return [
        Path(drive) for pattern in MOUNT_POINTS for drive in sorted(glob(pattern)) if boot_chip(Path(drive))
    ]
