"""The files that a command is about to write."""

import os
from pathlib import Path

from midge.errors import require
from midge.files import MODEL, REPORT, File, require_writable

_KINDS = {"model": MODEL, "report": REPORT}


def check_outputs(outputs: dict[str, File | None], inputs: dict[str, object]) -> None:
    """Refuse now what would destroy an input, or fail only after all the work. Keys are the files' roles."""
    taken = {role: file for role, file in inputs.items() if isinstance(file, str | os.PathLike)}
    for role, file in outputs.items():
        if file is None:
            continue
        kind, path = _KINDS[role], Path(os.path.realpath(file))
        for other, used in taken.items():
            used = Path(os.path.realpath(used))
            same = path == used or (path.exists() and used.exists() and path.samefile(used))
            is_part = path.is_relative_to(used) and path.is_file() and not kind.is_kind_of(path)
            require(
                not (same or is_part), f"the {role} would overwrite the {other}, {file}: choose another name"
            )
        require_writable(file, kind)
        taken[role] = file
