"""The files that a command is about to write."""

import os
from pathlib import Path

from midge.data.folders import SUFFIXES
from midge.errors import require

File = str | os.PathLike[str]


def check_outputs(outputs: dict[str, File | None], inputs: dict[str, object]) -> None:
    """Refuse now what would destroy an input, or fail only after all the work."""
    taken = {role: Path(file) for role, file in inputs.items() if isinstance(file, str | os.PathLike)}
    for role, file in outputs.items():
        if file is None:
            continue
        path = Path(file)
        for other, used in taken.items():
            same = path.resolve() == used.resolve() or (
                path.exists() and used.exists() and path.samefile(used)
            )
            is_recording = path.suffix.lower() in SUFFIXES and path.exists()
            same = same or is_recording and path.resolve().is_relative_to(used.resolve())
            require(not same, f"the {role} would overwrite the {other}, {path}: choose another name")
        is_folder = path.is_dir() or os.fspath(file).endswith(("/", os.sep))
        require(not is_folder, f"cannot write the {role} to {path}, which is a folder: name a file")
        require(
            path.is_file() or not path.exists(), f"cannot write the {role} to {path}, which is not a file"
        )
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        require(folder.is_dir(), f"cannot write {path}: {folder} is not a folder")
        require(os.access(folder, os.W_OK), f"cannot write {path}: no access to {folder}")
        taken[role] = path
