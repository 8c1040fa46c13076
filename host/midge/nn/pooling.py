import numpy as np

from midge import graph
from midge.errors import require
from midge.graph import Shape, Window
from midge.nn.layer import Layer, Pass
from midge.nn.sliding import Padding, Pair, Sliding, along_time


class _Pool2D(Sliding):
    """The stride is the size unless given. Padding never counts towards a result."""

    def __init__(self, size: Pair, stride: Pair | None = None, padding: Padding = "valid") -> None:
        super().__init__(size, size if stride is None else stride, padding)

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        output = self.place(shape, shape[2])
        self.counts = self.window.counts(shape)[:, :, None].astype(np.float32)
        require(self.counts.all(), "its padding must be narrower than its window")
        return output


class _Pool1D(_Pool2D):
    def __init__(self, size: int, stride: int | None = None, padding: Padding = "valid") -> None:
        super().__init__((1, size), (1, size if stride is None else stride), along_time(padding))


class MaxPool2D(_Pool2D):
    def forward(self, x: np.ndarray, training: bool) -> Pass:
        patches = self.patches(x, -np.inf)
        y = np.maximum.reduce(patches)

        def backward(gradient: np.ndarray) -> np.ndarray:
            chosen = patches == y
            taken = chosen[0].copy()
            for tap in chosen[1:]:  # Of equal values, the first gets the gradient.
                tap &= ~taken
                taken |= tap
            return self.gather(chosen * gradient)

        return y, backward

    def op(self) -> graph.Op:
        return graph.MaxPool(self.window)


class AveragePool2D(_Pool2D):
    def forward(self, x: np.ndarray, training: bool) -> Pass:
        y = self.patches(x).sum(0) / self.counts
        shape = len(self.taps), *y.shape
        return y, lambda gradient: self.gather(np.broadcast_to(gradient / self.counts, shape))

    def op(self) -> graph.Op:
        return graph.AveragePool(self.window)


class MaxPool1D(_Pool1D, MaxPool2D):
    pass


class AveragePool1D(_Pool1D, AveragePool2D):
    pass


class GlobalMaxPool(MaxPool2D):
    """Each channel's largest value."""

    def __init__(self) -> None:
        super().__init__(1)

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        self.size = shape[:2]
        return super().create(shape, random)


class GlobalAveragePool(Layer):
    """Each channel's mean."""

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        return 1, 1, shape[2]

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        positions = x.shape[1] * x.shape[2]
        return x.mean((1, 2), keepdims=True), lambda gradient: np.broadcast_to(gradient / positions, x.shape)

    def op(self) -> graph.Op:
        return graph.AveragePool(Window(self.input_shape[:2]))
