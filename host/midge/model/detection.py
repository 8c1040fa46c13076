"""How well an anomaly detector tells faults from normal data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midge.model.score import Score


@dataclass(frozen=True)
class Detection(Score):
    """`auc` and `accuracy` need both normal and anomalous rows."""

    flagged: int = 0  # rows above the threshold
    by_label: tuple[tuple[str, bool, int, int], ...] = ()  # label, whether normal, rows flagged, rows
    auc: float | None = None


def detection(
    scores: np.ndarray, threshold: float, y: np.ndarray | None, labels: Sequence[str], normal: Sequence[str]
) -> Detection:
    flagged = scores > threshold
    if y is None:
        return Detection(len(scores), flagged=int(flagged.sum()))
    ordinary = np.isin(labels, normal)
    counts = (np.bincount(rows, minlength=len(labels)).tolist() for rows in (y[flagged], y))
    by_label = tuple(zip(labels, ordinary.tolist(), *counts, strict=True))
    anomalous = ~ordinary[y]
    both = anomalous.any() and not anomalous.all()
    return Detection(
        len(scores),
        accuracy=float(np.mean(flagged == anomalous)) if both else None,
        flagged=int(flagged.sum()),
        by_label=by_label,
        auc=auc(scores[~anomalous], scores[anomalous]) if both else None,
    )


def auc(normal: np.ndarray, anomalous: np.ndarray) -> float:
    """The chance that an anomaly outscores a normal row. A tie counts half."""
    ordered = np.sort(normal)
    below = np.searchsorted(ordered, anomalous, "left") + np.searchsorted(ordered, anomalous, "right")
    return float(below.mean() / 2 / len(normal))
