import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from midge.boards import Board
from midge.device import ports
from midge.device.connection import Say, quiet
from midge.device.flashing.image import Image
from midge.errors import MidgeError

_BAUDS = (460800, 115200)  # Some USB bridges and long cables manage only the second.


def write(image: Image, board: Board, port: str | None, erase: bool, say: Say) -> str:
    """Flash the board with esptool, which checks its chip and verifies what it wrote. Returns the port."""
    if not find_spec("esptool"):
        raise MidgeError(
            "flashing an ESP32 needs esptool: install Midge's flash extra, or `pip install esptool`"
        )
    port = port or ports.find_port()
    say(f"writing to {port}")
    with TemporaryDirectory() as folder:
        file = Path(folder, "firmware.bin")
        file.write_bytes(image.content)
        for baud in _BAUDS:
            command = [sys.executable, "-m", "esptool", "--chip", board.chip.lower().replace("-", "")]
            command += ["--port", port, "--baud", str(baud), "write-flash", *["--erase-all"] * erase]
            done = subprocess.run(
                [*command, hex(board.image_address), file],
                stdout=subprocess.DEVNULL if say is quiet else 2,  # its progress joins ours
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
            if not done.returncode:
                return port
            complaint = " ".join(done.stderr.split())
            if "Could not open" in complaint:
                raise MidgeError(ports.why_closed(port))
            if "Wrong chip" in complaint or "Failed to connect" in complaint:
                break
    cause = complaint.rpartition("error occurred:")[2].partition("For troubleshooting")[0].strip()[-200:]
    remedy = (
        "check --board" if "Wrong chip" in cause else "hold BOOT while you plug the board in, and try again"
    )
    raise MidgeError(f"esptool could not flash {port} ({cause.rstrip('.')}): {remedy}")
