"""Joins Python source and programs into one .mpy file."""

import subprocess
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import mpy_cross

from midge.compiler import ARCHITECTURES, Mpy, Native, compile_program, generator_source
from midge.errors import MidgeError
from midge.exporter.bundle import bundle
from midge.planner import Program


@dataclass(frozen=True)
class Linked:
    mpy: bytes
    checksum: int
    natives: dict[str, Native]


def link(source: str, programs: Mapping[str, Program], architecture: str | None, file_name: str) -> Linked:
    """A module of `source` in which each program is defined under its name, ready for `umidge.binding`.

    The module also has `checksum`, which does not depend on `file_name`.
    """
    if architecture is not None and architecture not in ARCHITECTURES:
        raise MidgeError(
            f"Midge has no machine code for {architecture}: choose from {', '.join(ARCHITECTURES)}"
        )
    if architecture is None:
        definitions = [generator_source(program, name) for name, program in programs.items()]
    else:
        definitions = [f"def {name}(): pass\n" for name in programs]
    source = "".join(definitions) + source
    natives = {}
    if architecture is not None and programs:
        machine, constants = (
            ARCHITECTURES[architecture].machine,
            Mpy(cross_compile(source, file_name)).constants,
        )
        natives = {name: compile_program(program, machine, constants) for name, program in programs.items()}
    codes = [native.code for native in natives.values()]
    checksum = zlib.crc32(b"".join([source.encode(), *codes])) >> 2
    mpy = cross_compile(f"{source}\nchecksum = {checksum}", file_name)
    if architecture is not None and programs:
        mpy = Mpy(mpy).with_native(ARCHITECTURES[architecture].number, codes)
    return Linked(mpy, checksum, natives)


def link_alone(source: str, programs: Mapping[str, Program], architecture: str | None, name: str) -> Linked:
    """As `link`, for a top-level module that carries its own copy of what it imports from `umidge`."""
    return link(bundle(source), programs, architecture, f"{name}.py")


def cross_compile(source: str, file_name: str) -> bytes:
    with TemporaryDirectory() as folder:
        given, made = Path(folder, "module.py"), Path(folder, "module.mpy")
        given.write_text(source, "utf-8")
        # -O3 drops line numbers, which would name lines of a file that nobody has.
        options = "-O3", "-X", "heapsize=64M", "-s", file_name, "-o", str(made), str(given)
        process = mpy_cross.run(*options, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        complaint = process.communicate()[0]
        if process.returncode:
            raise MidgeError(f"mpy-cross failed: {complaint.strip().splitlines()[-1:]}")
        return made.read_bytes()
