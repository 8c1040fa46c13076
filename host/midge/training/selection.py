"""Which of two trained networks to keep."""

from dataclasses import dataclass

import numpy as np

_RARE = 0.1  # of the commonest class's rows
_DISTANT = 4  # standard deviations
_FOUND, _TOLERATED = 0.99, 0.02  # shares of a class's rows


def rare_rows(y: np.ndarray) -> np.ndarray:
    """The rows of the classes that are too small to show in a mean."""
    counts = np.bincount(y)
    return np.flatnonzero(counts[y] <= _RARE * counts.max())


def finds_them(found: np.ndarray) -> bool:
    """Whether the share found of each class is as good as all of it."""
    return bool(found.min() >= _FOUND)


def spares_each(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether the share found of each class has hardly fallen."""
    return bool((before - after).max() < _TOLERATED)


def distant_rows(targets: np.ndarray) -> np.ndarray:
    """The rows of a regression's rare, large targets."""
    return np.flatnonzero((abs(targets - targets.mean(0)) > _DISTANT * targets.std(0)).any(1))


@dataclass(frozen=True)
class Outcome:
    """How a network does on each tuning row, and on the rare rows.

    Those include the training rows, since the tuning rows hold one of a kind, or none.
    """

    worth: float  # the number of independent rows that the tuning rows amount to
    losses: np.ndarray
    errors: np.ndarray | None = None  # 1 where a classifier is wrong
    rare_found: float = 0  # the sum of the shares found of each rare class
    distant_loss: float = 0  # what a regression's rare, large targets add to its mean loss

    def beats(self, other: "Outcome", margin: float) -> bool:
        """Whether it does better on the rare rows at no clear cost, or else its loss is clearly `margin` lower."""
        if self.errors is not None and other.errors is not None and self.rare_found != other.rare_found:
            finds_more = self.rare_found > other.rare_found
            cost = self.errors - other.errors if finds_more else other.errors - self.errors
            if not self._is_clear(cost):
                return finds_more
        return self._is_clear(other.losses - self.losses + other.distant_loss - self.distant_loss - margin)

    def _is_clear(self, gaps: np.ndarray) -> bool:
        """Whether their mean is above zero by more than chance explains."""
        # However alike the gaps are, the next stretch may hold a mistake that these rows do not.
        variance = gaps.var() + (self.errors is not None) / max(self.worth, 1)
        return bool(gaps.mean() * self.worth**0.5 > variance**0.5)
