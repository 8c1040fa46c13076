"""What convolutions and poolings share: a window that slides over an image or a series."""

import numpy as np

from midge.errors import require
from midge.graph import Shape, Window
from midge.nn.layer import Layer

Pair = int | tuple[int, int]
# "valid", "same", one width, (rows, columns) or (top, bottom, left, right)
Padding = str | int | tuple[int, ...]


def _pair(value: Pair) -> tuple[int, int]:
    return (value[0], value[1]) if isinstance(value, tuple | list) else (value, value)


def along_time(padding: Padding) -> Padding:
    """A series' padding, one width or (before, after), as an image's."""
    return padding if isinstance(padding, str) else (0, 0, *np.resize(padding, 2).tolist())


class Sliding(Layer):
    window: Window

    def __init__(self, size: Pair, stride: Pair, padding: Padding) -> None:
        self.size, self.stride, self.padding = _pair(size), _pair(stride), padding
        require(min(*self.size, *self.stride) > 0, "a window's size and stride must be at least 1")
        known = padding in ("valid", "same") if isinstance(padding, str) else np.size(padding) in (1, 2, 4)
        require(known, f"padding must be 'valid', 'same' or 1, 2 or 4 widths, not {padding!r}")

    def place(self, shape: Shape, channels: int) -> Shape:
        """Fix the window for inputs of this shape, and return the output's."""
        if self.padding == "same":
            spans = zip(shape, self.size, self.stride, strict=False)
            totals = [max((-(-length // step) - 1) * step + size - length, 0) for length, size, step in spans]
            sides = [side for total in totals for side in (total // 2, total - total // 2)]
        else:
            widths = np.ravel(0 if self.padding == "valid" else self.padding)
            sides = widths.repeat(4 // len(widths)).tolist()
        self.window = Window(self.size, self.stride, (sides[0], sides[1], sides[2], sides[3]))
        output = self.window.output(shape, channels)
        self.padded = shape[2], shape[0] + sides[0] + sides[1], shape[1] + sides[2] + sides[3]
        self.inside = np.s_[:, sides[0] : sides[0] + shape[0], sides[2] : sides[2] + shape[1]]
        down, across = self.stride
        # For each tap of the window, where it lies in the padded input at every output position.
        self.taps = [
            np.s_[:, row : row + output[0] * down : down, column : column + output[1] * across : across]
            for row, column in np.ndindex(self.size)
        ]
        return output

    def pad(self, x: np.ndarray, fill: float = 0) -> np.ndarray:
        if not any(self.window.padding):
            return np.ascontiguousarray(x)
        padded = np.full((*self.padded, x.shape[3]), fill, x.dtype)
        padded[self.inside] = x
        return padded

    def patches(self, x: np.ndarray, fill: float = 0) -> np.ndarray:
        """A copy of a batch as (taps, channels, output rows, output columns, examples)."""
        x = self.pad(x, fill)
        channel, row, column, example = x.strides
        shape = (*self.size, len(x), *self.output_shape[:2], x.shape[3])
        strides = row, column, channel, row * self.stride[0], column * self.stride[1], example
        return np.ascontiguousarray(np.ndarray(shape, x.dtype, x, 0, strides)).reshape(-1, *shape[2:])

    def gather(self, patches: np.ndarray) -> np.ndarray:
        """The input's gradient from that of its patches."""
        total = np.zeros((*self.padded, patches.shape[-1]), patches.dtype)
        for tap, part in zip(self.taps, patches, strict=True):
            total[tap] += part
        return total[self.inside]
