"""Running MicroPython's own build, with modules frozen in."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from midge.boards import Board
from midge.device.flashing import uf2
from midge.errors import MidgeError, require
from midge.files import NEW, File, write_whole

_GET_SOURCE = "`git clone https://github.com/micropython/micropython` gets one"
_ARM = (
    "install it (Debian: `apt install gcc-arm-none-eabi libnewlib-arm-none-eabi "
    "libstdc++-arm-none-eabi-newlib`; macOS: `brew install gcc-arm-embedded`)"
)
_COMMON_TOOLS = {
    "make": "install it (Debian: `apt install build-essential`; macOS: `xcode-select --install`)",
    "cmake": "install it (Debian: `apt install cmake`; macOS: `brew install cmake`)",
}
_TOOLS = {
    "rp2": {"arm-none-eabi-gcc": _ARM, **_COMMON_TOOLS},
    "esp32": {
        "idf.py": "install the ESP-IDF that ports/esp32/README.md names "
        "(https://github.com/espressif/esp-idf), and source its export.sh",
        **_COMMON_TOOLS,
    },
}
_SUBMODULES = {"rp2": ("pico-sdk", "tinyusb", "micropython-lib"), "esp32": ("micropython-lib",)}
_TOO_BIG = re.compile(r"region .?FLASH\w*.? overflowed|overflows allocated space|partition is too small")


def find_tree(board: Board, tree: File | None) -> Path:
    """The MicroPython source, once it is sure to have all that the build needs."""
    require(board.port in _TOOLS, f"{board.name} takes no firmware image: use `midge deploy --port unix`")
    missing = [
        f"{tool} is not on the PATH: {remedy}"
        for tool, remedy in _TOOLS[board.port].items()
        if not shutil.which(tool)
    ]
    tree = tree or os.environ.get("MICROPY_DIR")
    if not tree:
        missing.append(f"name a MicroPython source tree with --micropython ({_GET_SOURCE})")
    if missing or not tree:
        raise MidgeError(f"cannot build for {board.name}: " + "; ".join(missing))
    root = Path(tree).expanduser().resolve()
    if not (root / "ports" / board.port / "Makefile").is_file():
        raise MidgeError(f"{root} is not a MicroPython source tree: {_GET_SOURCE}")
    if not (root / "ports" / board.port / "boards" / board.name).is_dir():
        raise MidgeError(f"the MicroPython in {root} has no {board.name}: check out a newer release")
    if re.search(r"\s", str(root)):
        raise MidgeError(f"MicroPython's build fails in a path with spaces: move {root}")
    for name in _SUBMODULES[board.port]:
        if not any((root / "lib" / name).glob("*")):
            raise MidgeError(
                f"{root} lacks lib/{name}: "
                f"run `make -C {root}/ports/{board.port} BOARD={board.name} submodules`"
            )
    return root


def build(root: Path, board: Board, variant: str | None, modules: dict[str, bytes]) -> bytes:
    """An image with `modules`, which are .mpy and .py files by name, frozen in."""
    port = root / "ports" / board.port
    # CMake remembers the manifest's path, so it is fixed, and the user's own build folder is left alone.
    output = port / f"build-midge-{board.build_name(variant)}"
    frozen = port / f"{output.name}-frozen"
    shutil.rmtree(frozen, ignore_errors=True)
    manifest = board.manifest(name for name in modules if name.endswith(".mpy"))
    manifest += "".join(
        f"module({name!r}, base_path='modules')\n" for name in modules if name.endswith(".py")
    )
    write_whole(frozen / "manifest.py", manifest.encode(), NEW)
    for name, content in modules.items():
        write_whole(frozen / ("modules" if name.endswith(".py") else "") / name, content, NEW)

    command = ["make", "-C", str(port), f"-j{os.cpu_count()}", f"BOARD={board.name}", f"BUILD={output.name}"]
    command.append(f"FROZEN_MANIFEST={frozen / 'manifest.py'}")
    if variant:
        command.append(f"BOARD_VARIANT={variant}")
    # The Pico SDK would download and build picotool, only to wrap the program as a UF2.
    environment = os.environ | {"CMAKE_ARGS": "-DPICO_NO_PICOTOOL=1 " + os.environ.get("CMAKE_ARGS", "")}
    log = frozen / "build.log"
    with log.open("wb") as file:
        failed = subprocess.run(command, env=environment, stdout=file, stderr=subprocess.STDOUT).returncode
    if failed:
        raise _failure(board, log)
    program = (output / "firmware.bin").read_bytes()
    if board.port == "esp32":
        return program
    if len(program) > board.firmware_space:
        raise _too_big(board)
    return uf2.pack(uf2.FAMILIES[board.chip][0], {board.image_address: program})


def _too_big(board: Board) -> MidgeError:
    return MidgeError(
        f"the image outgrows the {board.firmware_space:,} bytes that {board.name} keeps for firmware: "
        "freeze fewer or smaller models"
    )


def _failure(board: Board, log: Path) -> MidgeError:
    text = log.read_text(errors="replace")
    if _TOO_BIG.search(text):
        return _too_big(board)
    first = re.search(r"(?im)^.*(\berror\b[: ]|not found|\*\*\*).*$", text)
    return MidgeError(
        f"MicroPython's build failed ({first[0].strip()[:200] if first else 'no message'}): see {log}"
    )
