"""deploy, bench, firmware and flash."""

import argparse
import json
import sys
from dataclasses import asdict

import midge
from midge.cli.export import add_training_options

_PORT = 'a serial port, a pyserial URL or "unix" (default: the one board plugged in)'
_NAME = "the name to import (default: the model file's)"
_BYTECODE = "use bytecode even where native code would run"
_VARIANT = "the variant of the board's firmware, such as SPIRAM, or none"
_BOARD = "MicroPython's name for the board, such as RPI_PICO"


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("deploy", help="install a model on a board, and test it there")
    parser.add_argument("model", metavar="MODEL", nargs="?")
    parser.add_argument(
        "--library", action="store_true", help="install the device library instead of a model"
    )
    parser.add_argument("--port", help=_PORT)
    parser.add_argument("--name", help=_NAME)
    parser.add_argument("--bytecode", action="store_true", help=_BYTECODE)
    parser.add_argument("--main", metavar="FILE", help="also install FILE as main.py")
    parser.add_argument("--replace-main", action="store_true", help="let --main overwrite another main.py")
    add_training_options(parser)
    parser.set_defaults(run=_deploy)

    parser = commands.add_parser("bench", help="measure latency, RAM and heap use on a board")
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--port", help=_PORT)
    parser.add_argument("--bytecode", action="store_true", help=_BYTECODE)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_bench)

    parser = commands.add_parser("firmware", help="build a firmware image with models frozen in")
    parser.add_argument("models", metavar="MODEL", nargs="+")
    parser.add_argument("--board", required=True, help=_BOARD)
    parser.add_argument("--micropython", metavar="DIR", help="MicroPython's source (default: $MICROPY_DIR)")
    parser.add_argument("-o", "--output", metavar="IMAGE", help="default: MODEL-BOARD.uf2, or .bin")
    parser.add_argument("--name", help=_NAME)
    parser.add_argument("--main", metavar="FILE", help="also freeze FILE as main.py")
    parser.add_argument("--bytecode", action="store_true", help=_BYTECODE)
    parser.add_argument("--variant", metavar="NAME", help=_VARIANT)
    parser.set_defaults(run=_firmware)

    parser = commands.add_parser("flash", help="write MicroPython, or an image of your own, to a board")
    parser.add_argument("image", metavar="IMAGE", nargs="?", help="default: official MicroPython")
    parser.add_argument("--board", required=True, help=_BOARD)
    parser.add_argument("--port", help="the board's serial port (default: the one board plugged in)")
    parser.add_argument("--drive", metavar="DIR", help="where an RP2 bootloader's drive is mounted")
    parser.add_argument("--erase", action="store_true", help="also erase every file on the board")
    parser.add_argument("--mirror", metavar="URL", help="download official MicroPython from this folder")
    parser.add_argument("--variant", metavar="NAME", help=f"{_VARIANT} (default: the one that it runs)")
    parser.add_argument(
        "-y", "--yes", action="store_true", help="go on where the board's files cannot be seen"
    )
    parser.set_defaults(run=_flash)


def _log(line: str) -> None:
    print(line, file=sys.stderr)


def _options(given: argparse.Namespace, *names: str) -> dict[str, object]:
    return {"log": _log, **{name: getattr(given, name) for name in names}}


def _deploy(given: argparse.Namespace) -> None:
    options = _options(
        given, "port", "name", "library", "bytecode", "main", "replace_main", "trainable", "spare_classes"
    )
    print(midge.deploy(given.model, **options))


def _bench(given: argparse.Namespace) -> None:
    result = midge.bench(given.model, **_options(given, "port", "bytecode"))
    print(json.dumps(asdict(result)) if given.json else result)


def _firmware(given: argparse.Namespace) -> None:
    options = _options(given, "board", "micropython", "output", "name", "main", "bytecode", "variant")
    image = midge.firmware(given.models, **options)
    print(f"wrote {image}; install it with: midge flash {image} --board {given.board}")


def _ask(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _flash(given: argparse.Namespace) -> None:
    options = _options(given, "board", "port", "drive", "erase", "mirror", "variant", "yes")
    is_attended = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
    print(midge.flash(given.image, ask=_ask if is_attended else None, **options))
