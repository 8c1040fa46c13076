"""Small float graphs with seeded weights."""

import numpy as np

from midge.graph import Affine, Conv, Dense, Depthwise, Graph, Node, Window


def chain(shape, *ops):
    return Graph(shape, tuple(Node(op, (index,)) for index, op in enumerate(ops)))


def _parameters(rng, *shape):
    weights = rng.normal(size=shape) * (2 / np.prod(shape[:-1])) ** 0.5
    return weights.astype(np.float32), rng.normal(0, 0.2, shape[-1]).astype(np.float32)


def dense(rng, inputs, outputs):
    return Dense(*_parameters(rng, inputs, outputs))


def conv(rng, inputs, outputs, window=None):
    window = window or Window()
    weights, bias = _parameters(rng, *window.size, inputs, outputs)
    return Conv(weights, window, bias)


def depthwise(rng, outputs, window):
    weights, bias = _parameters(rng, *window.size, outputs)
    return Depthwise(weights, window, bias)


def standardise(x):
    columns = x.reshape(-1, x.shape[-1]).astype(np.float64)
    return Affine(1 / columns.std(0), -columns.mean(0) / columns.std(0))
