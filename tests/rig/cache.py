"""Fetch and build things once, outside git, however many test processes ask."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

RIG = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("MIDGE_CACHE") or RIG.parents[1] / ".cache").resolve()

# The Debian package that holds each program the rig runs.
PACKAGES = {
    "apt-get": "apt",
    "arm-none-eabi-gcc": "gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib",
    "ccache": "ccache",
    "cmake": "cmake",
    "dpkg-deb": "dpkg",
    "gcc": "build-essential",
    "make": "build-essential",
    "node": "nodejs",
    "npm": "npm",
    "qemu-arm": "qemu-user",
    "qemu-system-riscv32": "qemu-system-misc",
    "qemu-xtensa": "qemu-user",
    "riscv64-unknown-elf-gcc": "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
}


class SetupError(Exception):
    """An emulator could not be fetched or built."""


def require(*programs: str) -> None:
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        packages = " ".join(sorted({PACKAGES[program] for program in missing}))
        raise SetupError(f"the test rig needs {', '.join(missing)}; on Debian: apt-get install {packages}")


def call(*command: object, cwd: Path | None = None) -> str:
    """Run one step of a build, quietly unless it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise SetupError(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


def cached(name: str, recipe: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills. A change to `recipe` gives a new folder."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    finished = folder / ".finished"
    if not finished.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                finished.touch()
    return folder
