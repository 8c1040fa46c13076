import numpy as np

from midge import graph
from midge.errors import require
from midge.graph import Shape
from midge.nn.layer import Pass, Weighted
from midge.nn.sliding import Padding, Pair, Sliding, along_time


class Conv2D(Sliding, Weighted):
    """`inputs` and `outputs` count channels. With `inputs` None, it takes as many as it is given."""

    def __init__(
        self, inputs: int | None, outputs: int, size: Pair, stride: Pair = 1, padding: Padding = "valid"
    ) -> None:
        super().__init__(size, stride, padding)
        self.inputs, self.outputs = inputs, outputs
        require(outputs > 0, f"{self} needs at least 1 output channel")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.inputs}, {self.outputs})"

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        require(self.inputs in (None, shape[2]), f"it takes {self.inputs} channels, not {shape[2]}")
        self.draw(self.outputs, self.size[0] * self.size[1] * shape[2], random)
        return self.place(shape, self.outputs)

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        patches = self.patches(x)
        columns = patches.reshape(self.weights.value.shape[1], -1)
        y = self.weights.value @ columns
        y += self.bias.value[:, None]

        def backward(gradient: np.ndarray) -> np.ndarray:
            flat = gradient.reshape(self.outputs, -1)
            self.weights.gradient += flat @ columns.T
            self.bias.gradient += np.einsum("cn->c", flat)
            if not self.passes_gradient:
                return gradient
            return self.gather((self.weights.value.T @ flat).reshape(patches.shape))

        return y.reshape(-1, *patches.shape[2:]), backward

    def op(self) -> graph.Op:
        weights = self.weights.value.T.reshape(*self.size, -1, self.outputs)
        return graph.Conv(weights.copy(), self.window, self.bias.value.copy())


class Conv1D(Conv2D):
    def __init__(
        self, inputs: int | None, outputs: int, size: int, stride: int = 1, padding: Padding = "valid"
    ) -> None:
        super().__init__(inputs, outputs, (1, size), (1, stride), along_time(padding))


class Depthwise2D(Sliding, Weighted):
    """Filters each channel alone, `multiplier` times."""

    def __init__(self, size: Pair, stride: Pair = 1, padding: Padding = "valid", multiplier: int = 1) -> None:
        super().__init__(size, stride, padding)
        self.multiplier = multiplier
        require(multiplier > 0, "a depthwise convolution's multiplier must be at least 1")

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        self.draw(shape[2] * self.multiplier, self.size[0] * self.size[1], random)
        return self.place(shape, shape[2] * self.multiplier)

    def _by_channel(self, array: np.ndarray) -> np.ndarray:
        return array.reshape(self.input_shape[2], self.multiplier, -1)

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        patches = self.patches(x)
        columns = patches.reshape(len(patches), len(x), -1).swapaxes(0, 1)
        y = self._by_channel(self.weights.value) @ columns + self._by_channel(self.bias.value)

        def backward(gradient: np.ndarray) -> np.ndarray:
            grouped = self._by_channel(gradient)
            self.weights.gradient += (grouped @ columns.swapaxes(1, 2)).reshape(len(gradient), -1)
            self.bias.gradient += grouped.sum(2).ravel()
            if not self.passes_gradient:
                return gradient
            parts = np.einsum("cmt,cmn->tcn", self._by_channel(self.weights.value), grouped)
            return self.gather(parts.reshape(patches.shape))

        return y.reshape(-1, *patches.shape[2:]), backward

    def op(self) -> graph.Op:
        weights = self.weights.value.T.reshape(*self.size, -1)
        return graph.Depthwise(weights.copy(), self.window, self.bias.value.copy())


class Depthwise1D(Depthwise2D):
    def __init__(self, size: int, stride: int = 1, padding: Padding = "valid", multiplier: int = 1) -> None:
        super().__init__((1, size), (1, stride), along_time(padding), multiplier)
