"""Which of two trained networks to keep."""

from dataclasses import dataclass

import numpy as np

from midge.nn.splitting import independent_share

_RARE = 0.1  # of the commonest class's rows


def rare_rows(y: np.ndarray) -> np.ndarray:
    """The rows of the classes that are too small to show in a mean."""
    counts = np.bincount(y)
    return np.flatnonzero(counts[y] <= _RARE * counts.max())


@dataclass(frozen=True)
class Outcome:
    """How a network does on each validation row, and on each rare class."""

    losses: np.ndarray
    errors: np.ndarray  # 1 where a classifier is wrong
    rare_found: np.ndarray  # the share of all the class's rows: validation alone holds one of them, or none

    def beats(self, other: "Outcome") -> bool:
        """Whether it finds more of the rare classes at no clear cost, or else has a clearly lower loss."""
        gain = (self.rare_found - other.rare_found).sum()
        if gain > 0 and not _clearly_above(self.errors, other.errors, 2):
            return True
        if gain < 0 and not _clearly_above(other.errors, self.errors, 2):
            return False
        return _clearly_above(other.losses, self.losses, 1)


def _clearly_above(values: np.ndarray, others: np.ndarray, standard_errors: float) -> bool:
    """Whether their mean is higher by more than chance explains."""
    gaps = values - others
    return bool(
        len(gaps)
        and gaps.mean() * (len(gaps) * independent_share(gaps)) ** 0.5 > standard_errors * gaps.std()
    )
