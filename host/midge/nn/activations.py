import numpy as np

from midge import graph
from midge.nn.layer import Layer, Pass
from midge.ops.elementwise import FUNCTIONS

sigmoid = FUNCTIONS["sigmoid"]


def softmax(x: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    powers = np.exp(x - np.maximum.reduce(x))
    powers /= np.add.reduce(powers)
    return powers


class ReLU(Layer):
    def forward(self, x: np.ndarray, training: bool) -> Pass:
        y = np.maximum(x, 0)
        return y, lambda gradient: gradient * (y > 0)

    def op(self) -> graph.Op:
        return graph.Activation("relu")


class Sigmoid(Layer):
    def forward(self, x: np.ndarray, training: bool) -> Pass:
        y = sigmoid(x)
        return y, lambda gradient: gradient * y * (1 - y)

    def op(self) -> graph.Op:
        return graph.Activation("sigmoid")


class Tanh(Layer):
    def forward(self, x: np.ndarray, training: bool) -> Pass:
        y = np.tanh(x)
        return y, lambda gradient: gradient * (1 - y * y)

    def op(self) -> graph.Op:
        return graph.Activation("tanh")


class Softmax(Layer):
    """Over the channels."""

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        y = softmax(x)
        return y, lambda gradient: y * (gradient - (gradient * y).sum(0))

    def op(self) -> graph.Op:
        return graph.Softmax()


ACTIVATIONS: dict[str, type[Layer]] = {"relu": ReLU, "sigmoid": Sigmoid, "tanh": Tanh}
