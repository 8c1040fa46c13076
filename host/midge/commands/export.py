import os
from collections.abc import Callable
from pathlib import Path

from midge import boards
from midge.commands.given import GivenModel, as_model, import_name
from midge.errors import MidgeError, require
from midge.exporter import build_library, module_builder
from midge.files import write_whole


def export(
    model: GivenModel | None = None,
    *,
    board: str,
    output: str | os.PathLike[str],
    name: str | None = None,
    bytecode: bool = False,
    trainable: bool = False,
    spare_classes: int | None = None,
    note: Callable[[str], object] | None = None,
) -> list[Path]:
    """Write a model's module or, without a model, the device library, and a manifest.py that freezes it.

    The folder's contents, copied to the board's root, are all that it needs. Returns the files written.
    A `trainable` model's last layer learns on the device, and has room for `spare_classes` more labels.
    """
    build = module_builder(trainable, spare_classes)
    chosen, folder = boards.board(board), Path(output)
    architecture = None if bytecode else chosen.architecture
    if model is None:
        require(not trainable, "--trainable needs a model")
        files = build_library(architecture)
    else:
        name = import_name(model, name)
        module = build(as_model(model), architecture, name)
        if note and (verdict := module.fit(chosen)) != "fits":
            note(f"warning: on a stock {chosen.name}, the model {verdict}: see midge info")
        files = {f"{name}.mpy": module.mpy}
    manifest = folder / "manifest.py"
    if manifest.exists() and not manifest.read_bytes().startswith(_MANIFEST_MARK):
        raise MidgeError(f"{manifest} was not written by midge export: move it, or choose another folder")
    for path, content in files.items():
        write_whole(folder / path, content)
    # Several models may share the folder.
    modules = sorted(
        path.relative_to(folder).as_posix() for path in (*folder.glob("*.mpy"), *folder.glob("umidge/*.mpy"))
    )
    write_whole(manifest, _MANIFEST_MARK + chosen.manifest(modules).encode())
    return [*(folder / path for path in files), manifest]


_MANIFEST_MARK = b"# Written by midge export, for MicroPython's FROZEN_MANIFEST.\n"
