"""Making sure that `import NAME` reaches what was installed."""

from midge.device.connection import BoardError, Connection
from midge.device.filesystem import Filesystem
from midge.errors import Log, MidgeError
from midge.exporter.marks import MODEL_MARKS


def listed_modules(connection: Connection) -> set[str]:
    """The modules built or frozen into the firmware, if it can say."""
    try:
        listing = connection.run("help('modules')").partition("Plus any")[0]
    except BoardError:
        return set()
    return {name.partition("/")[0] for name in listing.split()}


def rivals(files: Filesystem, name: str, ours: str) -> tuple[list[str], list[str]]:
    """The files and folders that `import name` tries before the path `ours`, and those it tries after."""
    order = files.ask(f"candidates({name!r})")
    turn = order.index(ours if ours in order else files.target.path(name + "?"))
    before, after = (
        [path for path in part if path[-1] != "?" and path != ours] for part in (order[:turn], order[turn:])
    )
    return before, after


def require_clear_way(files: Filesystem, name: str, log: Log) -> None:
    """Refuse a name that something else on the board would answer to, before anything is copied."""
    connection, ours = files.connection, files.target.path(name + ".mpy")
    if files.ask(f"built_in({name!r})"):
        raise MidgeError(f"{files.target} has a built-in module named {name}: choose another with --name")
    before, after = rivals(files, name, ours)
    for path in before:
        if connection.port == "unix" and not path.startswith(files.target.path("")):
            log(f"warning: {path} shadows the model for programs that run in its folder")
        else:
            raise MidgeError(shadowed(name, path) + ", or choose another name with --name")
    if not files.may_replace(ours, MODEL_MARKS):
        raise MidgeError(f"{ours} is not a Midge model, so it was kept: remove it, or use --name")
    for path in after:
        log(f"warning: the model will shadow {path}")
    if name in listed_modules(connection):
        log(f"warning: the model will shadow the module {name} that is frozen into the firmware")


def shadowed(name: str, path: str) -> str:
    return f"{path} shadows the model, since `import {name}` finds it first: remove or rename it"


def confirm_import(connection: Connection, name: str, checksum: int) -> None:
    """Check, in a fresh interpreter, that `import name` gives the module with `checksum`."""
    connection.run(f"import {name} as module", 60)
    found, path = connection.evaluate("getattr(module, 'checksum', None), getattr(module, '__file__', None)")
    if found != checksum:
        raise MidgeError(shadowed(name, path or f"another module named {name}"))
