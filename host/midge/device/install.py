"""Installing a model: it is copied under a temporary name, checked, and renamed."""

from dataclasses import dataclass

from midge.device.connection import Connection, Say
from midge.device.main_file import install_main, require_no_other_main
from midge.device.shadows import confirm_import, require_clear_way
from midge.device.staging import prepare, stage, staging_path
from midge.model import Model


@dataclass(frozen=True)
class Deployment:
    name: str  # what to import
    port: str
    path: str
    size: int
    architecture: str | None  # None for bytecode
    why_bytecode: str | None
    inputs_checked: int = 0

    def __str__(self) -> str:
        code = f"native {self.architecture} code" if self.architecture else "bytecode"
        lines = [f"installed {self.path} on {self.port}: {self.size:,} bytes of {code}"]
        if self.why_bytecode:
            lines.append(f"bytecode, because {self.why_bytecode}")
        if self.inputs_checked:
            lines.append(f"self-test passed: {self.inputs_checked} stored inputs agree with the simulator")
            lines.append(f"use it with: import {self.name}; model = {self.name}.load()")
        return "\n".join(lines)


def install_model(
    connection: Connection,
    model: Model,
    name: str,
    bytecode: bool,
    main: bytes | None,
    replace_main: bool,
    say: Say,
) -> Deployment:
    files = prepare(connection, say)
    final = files.target.path(name + ".mpy")
    require_clear_way(files, name, say)
    if main is not None and not replace_main:
        require_no_other_main(files, main)
    with staging_path(files, ".mpy") as path:
        staged = stage(files, path, model, name, bytecode, say)
        connection.restart()  # On an ESP32 nothing else frees the memory that native code was loaded into.
        files.rename(path, final)
    if connection.port == "unix":
        # What lies in the current folder has had its warning.
        connection.run(f"sys.path[:] = [entry for entry in sys.path if entry] + [{files.target.home!r}]")
    confirm_import(connection, name, staged.module.checksum)
    if main is not None:
        connection.restart()
        install_main(files, main, say)
    size = len(staged.module.mpy)
    return Deployment(
        name, connection.port, final, size, staged.architecture, staged.why_bytecode, staged.inputs
    )
