"""Quantisation-aware training: Jacob et al. 2018. Gradients pass straight through the rounding."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from midge.nn.layer import Pass, Weighted
from midge.nn.network import Network

_WEIGHT_STEPS, _VALUE_STEPS = 127, 255


@contextmanager
def rounding(network: Network) -> Iterator[None]:
    """Within this, layers see their weights and their inputs in 8 bits. The caller rounds the first input."""
    for layer in network.weighted:
        vars(layer)["forward"] = _rounded_forward(layer, rounds_input=layer is not network.weighted[0])
    try:
        yield
    finally:
        for layer in network.weighted:
            del vars(layer)["forward"]


def _rounded_forward(layer: Weighted, rounds_input: bool) -> Callable[[np.ndarray, bool], Pass]:
    forward, low, high = layer.forward, 0.0, 0.0

    def rounded(x: np.ndarray, training: bool) -> Pass:
        nonlocal low, high
        if rounds_input:
            low, high = min(low, float(x.min())), max(high, float(x.max()))
            x = _to_steps(x, (high - low) / _VALUE_STEPS)
        exact = layer.weights.value
        layer.weights.value = _to_steps(exact, np.abs(exact).max(1, keepdims=True) / _WEIGHT_STEPS)
        try:
            return forward(x, training)
        finally:
            layer.weights.value = exact

    return rounded


def _to_steps(values: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    step = np.maximum(step, 1e-30, dtype=values.dtype)
    return np.rint(values / step) * step
