"""What planning one layer starts from, and the records that several kernels share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import singledispatch
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from midge.errors import MidgeError
from midge.graph import Op, Shape, Window
from midge.integer import Rescale
from midge.planner.memory import Memory
from midge.planner.program import Call, View


@dataclass(frozen=True)
class Tensor:
    view: View
    shape: Shape
    top: int
    origin: int = 0  # stored value = element - origin; only a convolution is given one that is not 0

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass
class Layer:
    inputs: list[Tensor]
    shape: Shape  # the result's
    top: int
    memory: Memory
    native: bool  # whether it will run as machine code
    status: View
    calls: list[Call] = field(default_factory=list)

    def output(self, in_place: bool = False) -> View:
        """Room for the result. With `in_place`, that of an input if nothing reads it later."""
        typecode = "B" if self.top <= 255 else "H"
        for x in self.inputs if in_place else ():
            if x.view.typecode == typecode and x.size >= prod(self.shape) and self.memory.is_spent(x.view):
                return x.view
        return self.memory.reserve(typecode, prod(self.shape))

    def call(self, kernel: Callable[..., int | None], *arguments: Any) -> None:
        self.calls.append(Call(kernel, arguments))

    def scale(self, rescale: Rescale) -> SimpleNamespace:
        """The kernels' `Scale`."""
        multiplier = rescale.multiplier.astype(np.int64)
        steps = rescale.high - rescale.low
        if rescale.flags_high:
            limit = (((steps + 1) << rescale.fraction) - 1) // multiplier
        else:
            limit = -(-(steps << rescale.fraction) // multiplier)
        tables = self.memory.columns(
            bias=rescale.bias, shift=rescale.shift, limit=limit, multiplier=multiplier
        )
        return SimpleNamespace(
            **tables,
            fraction=rescale.fraction,
            low=rescale.low,
            flags_low=rescale.flags_low,
            flags_high=rescale.flags_high,
            status=self.status,
        )


@singledispatch
def lower(op: Op, layer: Layer) -> View:
    """Add the operator's kernel calls to the layer, and return where they leave its result."""
    raise MidgeError(f"no kernel runs {type(op).__name__}")


def frame(shape: Shape, window: Window) -> SimpleNamespace:
    """The kernels' `Frame`."""
    out_height, out_width, _ = window.output(shape, 1)
    top, _, left, _ = window.padding
    return SimpleNamespace(
        height=shape[0],
        width=shape[1],
        channels=shape[2],
        out_height=out_height,
        out_width=out_width,
        rows=window.size[0],
        columns=window.size[1],
        stride_y=window.stride[0],
        stride_x=window.stride[1],
        dilation_y=window.dilation[0],
        dilation_x=window.dilation[1],
        top=top,
        left=left,
        overhangs_y=top > 0 or (out_height - 1) * window.stride[0] + window.extent[0] > shape[0],
        overhangs_x=left > 0 or (out_width - 1) * window.stride[1] + window.extent[1] > shape[1],
    )
