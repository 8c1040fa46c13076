"""A program: calls to kernels, whose arguments are numbers, views of arrays, and records of both."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

ITEM_BYTES = {"B": 1, "b": 1, "H": 2, "h": 2, "i": 4}


@dataclass(eq=False)
class Buffer:
    """An array that the device holds. A float array has the type 'f', and kernels view it as 'H'."""

    typecode: str
    size: int = 0
    data: np.ndarray | None = None  # a constant's contents


@dataclass(eq=False)
class View:
    """What a kernel sees as an array: element i is element offset + i * stride of the buffer."""

    buffer: Buffer
    typecode: str
    offset: int = 0
    stride: int = 1
    values: np.ndarray | None = None  # set where the contents are constant

    @classmethod
    def of(cls, buffer: Buffer) -> "View":
        return cls(buffer, "H" if buffer.typecode == "f" else buffer.typecode)


@dataclass(frozen=True)
class Same:
    """An array with one value throughout. It takes no memory, and reading it takes no time."""

    value: int


@dataclass(frozen=True, eq=False)
class Registers:
    """A short array that is only indexed by constants, and so can be kept in variables."""

    size: int


@dataclass(frozen=True)
class Call:
    kernel: Callable[..., int | None]
    arguments: tuple[Any, ...]


@dataclass
class Program:
    """Its result is its last call's. `buffers` are in the order that `umidge.binding` passes them."""

    buffers: list[Buffer]
    inlets: int = 1  # how many of the first buffers a caller may pass
    calls: list[Call] = field(default_factory=list)
