"""Optimisers and schedules. Weight decay is decoupled from the gradient, and touches only the weight matrices."""

import math
from collections.abc import Callable

import numpy as np

from midge.nn.network import Network

_FLUSH_EVERY = 256  # steps

Schedule = Callable[[float], float]  # the share of the peak rate, as progress goes from 0 to 1
SCHEDULES: dict[str, Schedule] = {
    "cosine": lambda progress: 0.5 + 0.5 * math.cos(math.pi * progress),
    "linear": lambda progress: 1 - progress,
    "step": lambda progress: 1 if progress < 0.5 else 0.1 if progress < 0.75 else 0.01,
    "constant": lambda progress: 1,
}


class Optimiser:
    def __init__(self, network: Network, weight_decay: float = 0) -> None:
        self.network, self.weight_decay, self.steps = network, weight_decay, 0
        self.decayed = network.values[: network.matrix_size]
        self.mean = np.zeros_like(network.values)  # of recent gradients, times 1 / (1 - momentum)

    def step(self, rate: float) -> None:
        """Move the parameters against the network's last gradients, which it may overwrite."""
        self.steps += 1
        if self.weight_decay:
            self.decayed *= max(1 - rate * self.weight_decay, 0)
        self.update(rate)
        if self.steps % _FLUSH_EVERY == 0:
            # What belongs to an idle unit decays into subnormal numbers, which are slow on many processors.
            for array in (self.mean, self.decayed):
                array *= np.abs(array) > 1e-15

    def update(self, rate: float) -> None:
        raise NotImplementedError


class SGD(Optimiser):
    """With momentum: Polyak 1964."""

    momentum = 0.9

    def update(self, rate: float) -> None:
        self.mean *= self.momentum
        self.mean += self.network.gradients
        self.network.values -= rate * self.mean


class AdamW(Optimiser):
    """Kingma and Ba 2015; Loshchilov and Hutter 2019, "Decoupled weight decay regularization"."""

    betas, epsilon = (0.9, 0.99), 1e-8

    def __init__(self, network: Network, weight_decay: float = 0) -> None:
        super().__init__(network, weight_decay)
        self.square = np.zeros_like(self.mean)

    def update(self, rate: float, start: int = 0) -> None:
        (first, second), network = self.betas, self.network
        mean, square, work = self.mean[start:], self.square[start:], network.gradients[start:]
        mean *= first
        mean += work
        work *= work
        square *= second
        square += work
        if self.steps % _FLUSH_EVERY == 0:
            square *= square > 1e-30
        # The moments are kept as plain sums. Their weights join the bias corrections, as scalars.
        root = ((1 - second) / (1 - second**self.steps)) ** 0.5
        np.sqrt(square, out=work)
        work += self.epsilon / root
        np.divide(mean, work, out=work)
        work *= rate * (1 - first) / (1 - first**self.steps) / root
        network.values[start:] -= work


class Muon(AdamW):
    """Orthogonalised Nesterov momentum for matrices (Jordan et al. 2024), and AdamW for the rest.

    Updates are scaled to the size of AdamW's, so both take the same rates (Liu et al. 2025).
    """

    momentum = 0.95

    def update(self, rate: float, start: int = 0) -> None:
        size = self.network.matrix_size
        mean, gradients = self.mean[:size], self.network.gradients[:size]
        mean *= self.momentum
        mean += gradients
        gradients += self.momentum * mean
        for matrix in self.network.matrices:
            matrix.value -= orthogonalise(matrix.gradient, rate * 0.2 * max(matrix.value.shape) ** 0.5)
        super().update(rate, size)


def orthogonalise(matrix: np.ndarray, scale: float) -> np.ndarray:
    """The matrix with its singular values brought near `scale`, by five Newton-Schulz steps.

    The steps run on the Gram matrix of the shorter side, so the longer side is multiplied only twice.
    """
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T, scale).T
    gram = matrix.dot(matrix.T)
    squared_norm = max(float(gram.trace()), 1e-20)
    gram /= squared_norm
    identity = np.eye(len(gram), dtype=gram.dtype)
    product, constant = identity * (scale / squared_norm**0.5), 3.4445 * identity
    for remaining in range(4, -1, -1):
        factor = gram.dot(gram)
        factor *= 2.0315
        factor -= 4.775 * gram
        factor += constant
        product = factor.dot(product)
        if remaining:
            gram = factor.dot(gram).dot(factor)
    return product.dot(matrix)


OPTIMISERS: dict[str, type[Optimiser]] = {"adamw": AdamW, "muon": Muon, "sgd": SGD}
