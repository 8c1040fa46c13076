"""MicroPython's unix port, from conda-forge."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rig import hosted
from rig.bridge import Bridge
from rig.cache import cached

PACKAGE = "micropython==1.29.0"
# As on a board, "/" is the top of the folder, and nothing of the host's lies above it.
MOUNT = """\
import os, vfs
folder = vfs.VfsPosix(os.getcwd())
vfs.umount("/")
vfs.mount(folder, "/")
del os, vfs, folder
"""


async def _install(prefix: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], [PACKAGE], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


def prepare() -> Path:
    """The interpreter."""
    return cached("unix", PACKAGE, lambda prefix: asyncio.run(_install(prefix))) / "bin/micropython"


def run(script: str, files: Mapping[str, bytes] = {}, heap: str = "16M", timeout: float = 120) -> str:
    return hosted.run([str(prepare()), "-X", f"heapsize={heap}"], script, files, timeout)


@contextmanager
def serve(files: Mapping[str, bytes] = {}, folder: Path | None = None, heap: str = "16M") -> Iterator[Bridge]:
    """The interpreter as a board for mpremote, whose filesystem is `folder` or a temporary one."""
    with TemporaryDirectory() as temporary:
        folder = folder or Path(temporary)
        hosted.write_files(folder, files)
        with Bridge([str(prepare()), "-X", f"heapsize={heap}", "-i", "-c", MOUNT], folder) as bridge:
            yield bridge
