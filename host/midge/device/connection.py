import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib import resources
from typing import Any, Self

from midge.errors import MidgeError
from midge.exporter.bundle import bundle

END = b"\x04"  # follows a program's output, and again its traceback
Listener = Callable[[bytes], object]


class ConnectionLost(MidgeError):
    """The board went silent or went away. It takes a `reconnect` to go on."""


class BoardError(MidgeError):
    """A program raised on the board. `exception` is its traceback's last line."""

    def __init__(self, port: str, traceback: str) -> None:
        self.exception = traceback.strip().splitlines()[-1]
        super().__init__(f"MicroPython on {port} raised {self.exception}")


class Connection(ABC):
    """A MicroPython interpreter that runs what it is sent. Globals last until `restart`."""

    def __init__(self, port: str) -> None:
        self.port = port
        self.needs_hard_reset = False  # as after starting a watchdog that cannot be stopped
        self._defined: set[str] = set()

    def run(self, source: str, timeout: float = 20) -> str:
        """What a program prints within `timeout` seconds."""
        printed = bytearray()
        traceback = self._execute(source, timeout, printed.extend)
        if traceback.strip():
            raise BoardError(self.port, traceback.decode(errors="replace"))
        return printed.decode(errors="replace")

    def evaluate(self, expression: str, timeout: float = 20) -> Any:
        """The value of an expression that gives a Python literal."""
        # The marks set the value apart from whatever a timer or another thread prints.
        printed = self.run(f"print('\\x1e%r\\x1e' % (({expression}),))", timeout)
        try:
            return ast.literal_eval(printed.split("\x1e")[1])
        except (IndexError, SyntaxError, ValueError):
            raise ConnectionLost(f"garbled reply from {self.port}: try another cable") from None

    def define(self, program: str) -> None:
        """Run one of the files in programs/, unless it has run, so that its functions can be called."""
        if program in self._defined:
            return
        source = (resources.files("midge.device") / "programs" / f"{program}.py").read_text("utf-8")
        if re.search(r"(?m)^from umidge", source):  # The board need not have the library.
            source = bundle(source)
        self.run(re.sub(r"(?m)^ *(#.*)?\n", "", source))
        self._defined.add(program)

    def stop_watchdog(self) -> None:
        """One that main.py started outlives a soft reset, and would cut a copy or a recording short."""
        self.define("watchdog")
        self.needs_hard_reset = self.evaluate("unwatch(), sys.platform")[1] == "esp32"

    def restart(self) -> None:
        """Stop what is running, and start a fresh interpreter."""
        self._defined.clear()
        self._restart()

    @abstractmethod
    def _execute(self, source: str, timeout: float, listener: Listener) -> bytes:
        """Run a program, and return its traceback, if any."""

    @abstractmethod
    def listen(self, source: str, listener: Listener, silence: float) -> None:
        """Pass on all that a program prints, tracebacks too, for as long as it is never silent for `silence`."""

    @abstractmethod
    def _restart(self) -> None: ...

    @abstractmethod
    def reconnect(self, patience: float = 10) -> None:
        """Reach the interpreter again after a hang, a reset or a pulled cable."""

    @abstractmethod
    def close(self) -> None:
        """Hand the board back to its own program."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
