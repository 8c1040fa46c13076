"""Layers that matter only in training. Export folds them away."""

import numpy as np

from midge import graph
from midge.errors import require
from midge.graph import Shape
from midge.nn.layer import Layer, Parameter, Pass


class Dropout(Layer):
    """Srivastava et al. 2014. The rate is rounded to a 256th, since a random byte is cheap."""

    def __init__(self, rate: float = 0.5) -> None:
        require(0 <= rate < 1, f"dropout must be at least 0 and below 1, not {rate}")
        self.threshold = min(round(rate * 256), 255)

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        self.random = random.spawn(1)[0]
        return shape

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        if not training:
            return x, lambda gradient: gradient
        draws = self.random.bit_generator.random_raw(x.size // 8 + 1).view(np.uint8)
        mask = np.empty_like(x)
        mask.ravel("K")[:] = draws[: x.size] >= self.threshold
        mask *= 256 / (256 - self.threshold)
        return x * mask, lambda gradient: gradient * mask

    def emit(self, before: graph.Graph) -> graph.Graph:
        return before


class BatchNorm(Layer):
    """Ioffe and Szegedy 2015, over each channel."""

    def __init__(self, *, momentum: float = 0.1, epsilon: float = 1e-5) -> None:
        self.momentum, self.epsilon = momentum, epsilon

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        self.scale, self.shift = Parameter(np.ones(shape[2])), Parameter(np.zeros(shape[2]))
        self.mean = Parameter(np.zeros(shape[2]), trained=False)
        self.variance = Parameter(np.ones(shape[2]), trained=False)
        return shape

    def parameters(self) -> list[Parameter]:
        return [self.scale, self.shift, self.mean, self.variance]

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        if not training:
            affine = self.op()
            scale, shift = affine.scale.reshape(-1, 1, 1, 1), affine.shift.reshape(-1, 1, 1, 1)
            return x * scale + shift, lambda gradient: gradient * scale
        flat = x.reshape(len(x), -1)
        count = flat.shape[1]
        mean = np.einsum("cn->c", flat) / count
        centred = flat - mean[:, None]
        variance = np.vecdot(centred, centred) / count
        inverse = (variance + self.epsilon) ** -0.5
        self.mean.value += self.momentum * (mean - self.mean.value)
        self.variance.value += self.momentum * (variance * count / max(count - 1, 1) - self.variance.value)
        y = centred * (self.scale.value * inverse)[:, None]
        y += self.shift.value[:, None]

        def backward(gradient: np.ndarray) -> np.ndarray:
            flat = gradient.reshape(len(gradient), -1)
            of_shift, of_scale = np.einsum("cn->c", flat), np.vecdot(flat, centred) * inverse
            self.shift.gradient += of_shift
            self.scale.gradient += of_scale
            result = centred * (of_scale * inverse / -count)[:, None]
            result += flat
            result -= (of_shift / count)[:, None]
            result *= (self.scale.value * inverse)[:, None]
            return result.reshape(gradient.shape)

        return y.reshape(x.shape), backward

    def op(self) -> graph.Affine:
        scale = self.scale.value / np.sqrt(self.variance.value + self.epsilon)
        return graph.Affine(scale, self.shift.value - self.mean.value * scale)
