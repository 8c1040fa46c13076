from midge.device.connection import BoardError, Connection
from midge.device.filesystem import Filesystem
from midge.device.flashing.image import Image
from midge.device.interpreter import Interpreter, survey
from midge.device.shadows import confirm_import, listed_modules, shadowed
from midge.device.storage import read_storage
from midge.errors import Log, MidgeError


def check_flashed(connection: Connection, image: Image, log: Log) -> Interpreter:
    """Confirm that a board's frozen models are the image's, and that no file hides them."""
    target = survey(connection)
    files = Filesystem(connection, target)
    if not (storage := read_storage(connection)).mounted:
        raise MidgeError(f"the image is written, but the board has no filesystem; {storage.remedy}")
    entries = set(files.ask(f"os.listdir({target.home!r})"))
    for name in sorted(listed_modules(connection) | set(image.models)):
        for entry in [name, name + ".py", name + ".mpy"]:
            if entry in entries and name in image.models:
                raise MidgeError("the image is written, but " + shadowed(name, target.path(entry)))
            if entry in entries and name not in ("boot", "main"):
                log(f"warning: {target.path(entry)} may shadow the firmware's module {name}")
    for name, checksum in image.models.items():
        try:
            confirm_import(connection, name, checksum)
        except BoardError as error:
            raise MidgeError(f"the image is written, but `import {name}` raised {error.exception}") from error
    return target
