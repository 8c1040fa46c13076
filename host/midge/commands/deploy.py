"""Install a model on a board."""

import os
from pathlib import Path

from midge.boards import module_name
from midge.device import connect
from midge.device.connection import Say, quiet
from midge.device.install import Deployment, install_model
from midge.device.main_file import read_main
from midge.device.staging import persist
from midge.errors import MidgeError
from midge.model import Model, load


def deploy(
    model: Model | str | os.PathLike[str],
    port: str | None = None,
    *,
    name: str | None = None,
    bytecode: bool = False,
    main: str | os.PathLike[str] | None = None,
    replace_main: bool = False,
    note: Say | None = None,
) -> Deployment:
    """Compile a model for the board on `port`, test it there, and only then let it replace the old one.

    `main` is a program to install as main.py. `note` is told of each step, and of any warning.
    """
    loaded = model if isinstance(model, Model) else load(model)
    name = module_name(None if isinstance(model, Model) else model, name)
    program = read_main(Path(main)) if main else None
    if main and str(port).lower() == "unix":
        raise MidgeError("the unix port does not run a main.py when it starts: leave out --main")
    say = note or quiet
    with connect(port) as board:
        return persist(
            board, lambda: install_model(board, loaded, name, bytecode, program, replace_main, say), say
        )
