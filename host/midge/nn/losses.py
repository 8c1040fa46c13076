"""Losses. Outputs and targets have one column an example."""

import numpy as np

from midge.nn.activations import sigmoid, softmax


class Loss:
    def values(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each example's loss."""
        raise NotImplementedError

    def gradient(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each example's gradient, in a new array."""
        raise NotImplementedError


class SquaredError(Loss):
    """The mean over an example's outputs."""

    def values(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.square(outputs - targets).mean(0)

    def gradient(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (outputs - targets) * (2 / len(outputs))


class CrossEntropy(Loss):
    """Of logits against probabilities. A single output is the logit of the second of two classes."""

    def values(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if len(outputs) == 1:
            return (np.logaddexp(0, outputs) - outputs * targets)[0]
        shifted = outputs - outputs.max(0)
        return np.log(np.exp(shifted).sum(0)) - (shifted * targets).sum(0)

    def gradient(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return probabilities(outputs) - targets


class KLDivergence(CrossEntropy):
    """From soft targets to the softened outputs, times the temperature squared (Hinton et al. 2015)."""

    def __init__(self, temperature: float = 1) -> None:
        self.temperature = temperature

    def values(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        every = np.vstack([1 - targets, targets]) if len(targets) == 1 else targets
        entropy = -(every * np.log(every.clip(1e-30))).sum(0)
        return (super().values(outputs / self.temperature, targets) - entropy) * self.temperature**2

    def gradient(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return super().gradient(outputs / self.temperature, targets) * self.temperature


class Distillation(Loss):
    """The mean of two losses. The targets are the true class, then a teacher's answer."""

    def __init__(self, temperature: float) -> None:
        self.hard, self.soft = CrossEntropy(), KLDivergence(temperature)

    def values(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        true, teacher = targets[: len(outputs)], targets[len(outputs) :]
        return (self.hard.values(outputs, true) + self.soft.values(outputs, teacher)) / 2

    def gradient(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        true, teacher = targets[: len(outputs)], targets[len(outputs) :]
        return (self.hard.gradient(outputs, true) + self.soft.gradient(outputs, teacher)) / 2


def probabilities(logits: np.ndarray) -> np.ndarray:
    return sigmoid(logits) if len(logits) == 1 else softmax(logits)
