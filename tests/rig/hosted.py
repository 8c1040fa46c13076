"""What the two builds of the unix port share: a folder as the filesystem, and a process as the board."""

import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from rig.errors import DeviceError

# The folder first, and none of the user's own library.
ENVIRONMENT = {"MICROPYPATH": ".frozen:lib"}


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)


def run(command: list[str], script: str, files: Mapping[str, bytes], timeout: float) -> str:
    with TemporaryDirectory() as folder:
        write_files(Path(folder), {**files, "_script.py": script.encode()})
        try:
            done = subprocess.run(
                [*command, "_script.py"],
                cwd=folder,
                env=ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired as error:
            raise DeviceError(f"timed out after {timeout} s", (error.stdout or b"").decode()) from None
    output = done.stdout.decode()
    if done.returncode:
        raise DeviceError(f"exit status {done.returncode}\n{done.stderr.decode()}".strip(), output)
    return output
