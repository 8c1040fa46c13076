from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from midge.errors import require
from midge.graph.structure import Shape


@dataclass(frozen=True)
class Window:
    """The part of an image that each output of a convolution or a pooling sees. Pairs are (rows, columns)."""

    size: tuple[int, int] = (1, 1)
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, bottom, left, right
    dilation: tuple[int, int] = (1, 1)

    @property
    def extent(self) -> tuple[int, int]:
        return (self.size[0] - 1) * self.dilation[0] + 1, (self.size[1] - 1) * self.dilation[1] + 1

    def output(self, shape: Shape, channels: int) -> Shape:
        require(min(*self.size, *self.stride, *self.dilation) > 0 <= min(self.padding), f"invalid {self}")
        top, bottom, left, right = self.padding
        rows = (shape[0] + top + bottom - self.extent[0]) // self.stride[0] + 1
        columns = (shape[1] + left + right - self.extent[1]) // self.stride[1] + 1
        require(min(rows, columns) > 0, f"a window of {self.extent} does not fit an input of {shape[:2]}")
        return rows, columns, channels

    def patches(self, x: np.ndarray, fill: float = 0) -> np.ndarray:
        """A view of a batch as (batch, rows, columns, window rows, window columns, channels)."""
        if any(self.padding):
            x = np.pad(x, ((0, 0), self.padding[:2], self.padding[2:], (0, 0)), constant_values=fill)
        view = np.moveaxis(sliding_window_view(x, self.extent, axis=(1, 2)), 3, 5)
        return view[:, :: self.stride[0], :: self.stride[1], :: self.dilation[0], :: self.dilation[1]]

    def counts(self, shape: Shape) -> np.ndarray:
        """For each output position, how many of its taps lie inside the image."""
        return self.patches(np.ones((1, *shape[:2], 1), np.int64)).sum((3, 4))[0, :, :, 0]
