"""The command line. Each module adds its commands, and imports what they need only when one runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import NoReturn

from midge.errors import MidgeError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("midge", version("midge"))
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="midge", description="Neural networks for MicroPython boards.")
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version and exit"
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}").add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except BrokenPipeError:
        # The reader has all it wants, as with `| head`. Keep the flush at exit quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (MidgeError, OSError) as error:
        # A file's name may hold a line end, or drive the terminal.
        print("midge:", "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(error)), file=sys.stderr)
        return 1
    except MemoryError:
        print("midge: out of memory: use fewer rows or a smaller network", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("midge: interrupted", file=sys.stderr)
        return 130
    return 0
