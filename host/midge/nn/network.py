from copy import deepcopy
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from midge.errors import require
from midge.graph import Graph, Op, Shape
from midge.graph.rewrite import chain, extended
from midge.nn.containers import Sequential
from midge.nn.layer import Weighted, examples_last, flatten, unflatten
from midge.nn.regularisers import Dropout

_VALUES_A_BATCH = 1 << 18  # at inference: few enough to stay in the cache


class Network:
    """Layers built for one input shape, with all their numbers in one buffer.

    `state` holds the weight matrices, then the other trained parameters, then running statistics. `values` is
    its trained part and `gradients` matches that, so an optimiser's step is a few operations on long arrays.
    """

    def __init__(
        self, layers: Sequential, shape: Shape, seed: int = 0, dtype: DTypeLike = np.float32
    ) -> None:
        leaves = list(layers.leaves())
        require(
            len(set(leaves)) == len(leaves), "a layer appears twice in the network; make one for each use"
        )
        self.layers, self.input_shape = layers, shape
        self.output_shape = layers.build(shape, np.random.default_rng(seed))
        self.weighted = [layer for layer in leaves if isinstance(layer, Weighted)]
        require(self.weighted, "the network has no layer with weights")
        first = next(layer for layer in layers.layers if layer.parameters())
        first.passes_gradient = False

        self.matrices = [layer.weights for layer in self.weighted]
        others = [parameter for parameter in layers.parameters() if parameter not in self.matrices]
        self.parameters = self.matrices + sorted(others, key=lambda parameter: not parameter.trained)
        self.matrix_size = sum(matrix.value.size for matrix in self.matrices)
        self.bind(np.concatenate([parameter.value.ravel() for parameter in self.parameters]).astype(dtype))

    def bind(self, state: np.ndarray) -> None:
        """Make every parameter a view of `state`, with a gradient of its own."""
        gradients, start = np.zeros_like(state), 0
        for parameter in self.parameters:
            part, shape = slice(start, start + parameter.value.size), parameter.value.shape
            parameter.value, parameter.gradient = state[part].reshape(shape), gradients[part].reshape(shape)
            start = part.stop
        trained = sum(parameter.value.size for parameter in self.parameters if parameter.trained)
        self.state, self.values, self.gradients = state, state[:trained], gradients[:trained]

    def forward(self, x: np.ndarray, training: bool = False) -> np.ndarray:
        """The outputs, one column an example, for inputs with one example a row."""
        y, self._backward = self.layers.forward(examples_last(x, self.input_shape), training)
        return flatten(y)

    def backward(self, gradient: np.ndarray) -> None:
        """Set `gradients` for the last batch."""
        self.gradients.fill(0)
        self._backward(unflatten(gradient, self.output_shape))

    def copy(self) -> "Network":
        """One with the same weights, which trains apart from this one."""
        copy = deepcopy(self)
        copy.bind(copy.state)
        for original, layer in zip(self.layers.leaves(), copy.layers.leaves(), strict=True):
            if isinstance(original, Dropout) and isinstance(layer, Dropout):
                layer.random = original.random.spawn(1)[0]
        return copy

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The outputs at inference, one row an example."""
        batch = max(16, _VALUES_A_BATCH // sum(prod(layer.output_shape) for layer in self.weighted))
        return np.hstack([self.forward(x[start : start + batch]) for start in range(0, len(x), batch)]).T

    def graph(self, before: Op | None = None, after: Op | None = None) -> Graph:
        """A copy as a float graph, between two optional operators."""
        layers = self.layers.emit(chain(self.input_shape, *filter(None, [before])))
        return extended(layers, *filter(None, [after]))
