"""Float operators. `weight_scale` is set where an imported file fixed each output channel's weight step."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from midge.errors import require
from midge.graph.structure import Op, Shape
from midge.graph.window import Window


@dataclass(frozen=True)
class Dense(Op, stored_as="graph.Dense"):
    """Reads its input flat, in row, column, channel order."""

    weights: np.ndarray  # (inputs, outputs)
    bias: np.ndarray
    weight_scale: np.ndarray | None = None

    def shape(self, *inputs: Shape) -> Shape:
        size, outputs = self.weights.shape
        require(size == prod(inputs[0]), f"a dense layer of {size} inputs is given {prod(inputs[0])}")
        return 1, 1, outputs

    def macs(self, output: Shape) -> int:
        return self.weights.size

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        x = inputs[0]
        return (x.reshape(len(x), -1) @ self.weights + self.bias)[:, None, None]


@dataclass(frozen=True)
class Filter(Op):
    """What all convolutions share. The weights' last axis is the output channel."""

    weights: np.ndarray
    window: Window

    def shape(self, *inputs: Shape) -> Shape:
        channels, found = inputs[0][2], self.weights.shape
        suits = found[2:3] == (channels,) if len(found) == 4 else len(found) == 3 and found[2] % channels == 0
        require(suits and found[:2] == self.window.size, f"weights of {found} do not suit {inputs[0]}")
        return self.window.output(inputs[0], found[-1])

    def macs(self, output: Shape) -> int:
        return output[0] * output[1] * self.weights.size


@dataclass(frozen=True)
class Conv(Filter, stored_as="graph.Conv"):
    """Weights are (window rows, window columns, input channels, output channels)."""

    bias: np.ndarray
    weight_scale: np.ndarray | None = None

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        patches = self.window.patches(inputs[0])
        if patches.shape[5] > 1:
            return np.tensordot(patches, self.weights, 3) + self.bias
        # With one channel, a row of positions is the longest run that can be copied at once.
        by_tap = np.moveaxis(patches, (3, 4, 5), (0, 1, 2)).reshape(prod(self.window.size), -1)
        return (by_tap.T @ self.weights.reshape(len(by_tap), -1)).reshape(*patches.shape[:3], -1) + self.bias


@dataclass(frozen=True)
class Depthwise(Filter, stored_as="graph.Depthwise"):
    """Weights are (window rows, window columns, outputs). Output c reads channel c // (outputs // inputs)."""

    bias: np.ndarray
    weight_scale: np.ndarray | None = None

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        x = inputs[0].repeat(self.weights.shape[2] // inputs[0].shape[3], axis=3)
        return np.einsum("nyxijc,ijc->nyxc", self.window.patches(x), self.weights) + self.bias


@dataclass(frozen=True)
class AveragePool(Op, stored_as="graph.AveragePool"):
    """The mean of the taps inside the image: padding does not count."""

    window: Window

    def shape(self, *inputs: Shape) -> Shape:
        return self.window.output(inputs[0], inputs[0][2])

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        x = inputs[0]
        counts = self.window.counts((x.shape[1], x.shape[2], 1)).clip(1).astype(x.dtype)
        return self.window.patches(x).sum((3, 4)) / counts[:, :, None]


@dataclass(frozen=True)
class Affine(Op, stored_as="graph.Affine"):
    """x * scale + shift, one pair a channel: input and output scaling, and batch normalisation."""

    scale: np.ndarray
    shift: np.ndarray

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return (inputs[0] * self.scale + self.shift).astype(inputs[0].dtype)


@dataclass(frozen=True)
class Add(Op, stored_as="graph.Add"):
    def shape(self, *inputs: Shape) -> Shape:
        require(len(inputs) == 2 and inputs[0] == inputs[1], f"cannot add the shapes {inputs}")
        return inputs[0]

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0] + inputs[1]


FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "clip": lambda x, low, high: np.clip(x, low, high),
    "leaky_relu": lambda x, slope: np.where(x < 0, x * slope, x),
    "elu": lambda x, alpha: np.where(x < 0, alpha * np.expm1(np.minimum(x, 0)), x),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "swish": lambda x: x * (0.5 + 0.5 * np.tanh(0.5 * x)),
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "tanh": np.tanh,
    "square": np.square,
}


@dataclass(frozen=True)
class Activation(Op, stored_as="graph.Activation"):
    """One of FUNCTIONS, applied to every element."""

    function: str
    parameters: tuple[float, ...] = ()

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        return FUNCTIONS[self.function](inputs[0], *self.parameters)


@dataclass(frozen=True)
class Softmax(Op, stored_as="graph.Softmax"):
    """Over the channels."""

    def forward(self, *inputs: np.ndarray) -> np.ndarray:
        powers = np.exp(inputs[0] - inputs[0].max(3, keepdims=True))
        return powers / powers.sum(3, keepdims=True)
