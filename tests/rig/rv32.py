"""MicroPython's VIRT_RV32 firmware under qemu-system-riscv32."""

import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from rig import filesystem, firmware, repl
from rig.cache import RIG, require

COUNTER = RIG / "device/counter_rv32.py"
DISK_ADDRESS = 0x81000000  # past all that the firmware uses


def prepare() -> Path:
    require("qemu-system-riscv32")
    return firmware.rv32()


def run(script: str, files: Mapping[str, bytes] = {}, timeout: float = 120) -> str:
    blocks = 64 + sum(len(contents) // 4000 + 3 for contents in files.values())
    mount = (RIG / "device/ram_disk.py").read_text() + f"\nmount({DISK_ADDRESS}, {blocks})"
    link, far_end = socket.socketpair()
    with TemporaryDirectory() as folder, link, far_end:
        Path(folder, "disk").write_bytes(filesystem.pack(files, blocks))
        command = (
            "qemu-system-riscv32 -machine virt -bios none -nodefaults -display none -serial stdio"
            " -semihosting -icount shift=0,sleep=off"  # minstret then counts instructions, not host time
            f" -device loader,file=disk,addr={DISK_ADDRESS},force-raw=on -kernel"
        )
        with subprocess.Popen(
            [*command.split(), prepare()], cwd=folder, stdin=far_end, stdout=far_end
        ) as qemu:
            far_end.close()
            try:
                repl.await_prompt(link, timeout)  # setting up the UART drops what was sent before
                repl.execute(link, f"exec({mount!r}, {{}})", timeout)
                return repl.execute(link, script, timeout)
            finally:
                qemu.kill()
