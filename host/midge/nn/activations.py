import numpy as np

from midge import graph
from midge.nn.layer import Layer
from midge.ops.elementwise import FUNCTIONS

sigmoid = FUNCTIONS["sigmoid"]


def softmax(x: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    powers = np.exp(x - np.maximum.reduce(x))
    powers /= np.add.reduce(powers)
    return powers


class ReLU(Layer):
    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        self.active = x > 0
        return x * self.active

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        return gradient * self.active

    def op(self) -> graph.Op:
        return graph.Activation("relu")


class Sigmoid(Layer):
    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        self.y = sigmoid(x)
        return self.y

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        return gradient * self.y * (1 - self.y)

    def op(self) -> graph.Op:
        return graph.Activation("sigmoid")


class Tanh(Layer):
    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        self.y = np.tanh(x)
        return self.y

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        return gradient * (1 - self.y * self.y)

    def op(self) -> graph.Op:
        return graph.Activation("tanh")


class Softmax(Layer):
    """Over the channels."""

    def forward(self, x: np.ndarray, training: bool) -> np.ndarray:
        self.y = softmax(x)
        return self.y

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        return self.y * (gradient - (gradient * self.y).sum(0))

    def op(self) -> graph.Op:
        return graph.Softmax()


ACTIVATIONS: dict[str, type[Layer]] = {"relu": ReLU, "sigmoid": Sigmoid, "tanh": Tanh}
