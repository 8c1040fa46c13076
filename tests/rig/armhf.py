"""The 32-bit unix port, from Debian, under qemu-arm. It loads Thumb .mpy files."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from rig import debian, hosted
from rig.cache import cached, require

PACKAGES = [
    "micropython",
    "libc6",
    "libffi8",
    "libgcc-s1",
    "libmbedtls21",
    "libmbedx509-7",
    "libmbedcrypto16",
]


def prepare() -> Path:
    require("qemu-arm")
    return cached("armhf", PACKAGES, _unpack)


def _unpack(root: Path) -> None:
    debian.unpack(PACKAGES, root)
    (root / "lib").symlink_to("usr/lib")


def run(script: str, files: Mapping[str, bytes] = {}, heap: str = "16M", timeout: float = 120) -> str:
    root = prepare()
    command = [shutil.which("qemu-arm") or "", "-L", str(root), str(root / "usr/bin/micropython")]
    return hosted.run([*command, "-X", f"heapsize={heap}"], script, files, timeout)
