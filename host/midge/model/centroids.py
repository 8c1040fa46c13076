"""Where each label's rows lie among the inputs of a classifier's last layer. An added label keeps clear of them."""

from dataclasses import replace

import numpy as np

from midge.data.targets import by_class
from midge.errors import MidgeError
from midge.model.head import cut
from midge.model.model import Model

FEWEST_ROWS = 5  # different ones in a centroid, so that none gives a row away
MOST_A_LABEL = 8
MOST_VALUES = 4096  # in all centroids, unless one a label is more
ROWS_A_CENTROID = 16  # that are sampled


def with_centroids(model: Model, x: np.ndarray | None, y: np.ndarray | None) -> Model:
    """The model with centroids of the rows `x`, if it can be given new labels. `y` holds their classes."""
    if x is None or not model.labels:
        return model
    try:
        parts = cut(model)
    except MidgeError:
        return model
    count = int(np.clip(MOST_VALUES // parts.weights.size, 1, MOST_A_LABEL))
    order = np.random.default_rng(0).permutation(len(x))
    if y is None:
        sample = order[: ROWS_A_CENTROID * count * len(model.labels)]
    else:
        sample = np.concatenate([order[own[: ROWS_A_CENTROID * count]] for own in by_class(y[order].ravel())])
    features = parts.body.run(x[sample]).outputs.astype(float)
    classes = parts.classes(features)
    centroids = [
        group.mean(0) + parts.zero
        for rows in by_class(classes)
        for group in _groups(np.unique(features[rows], axis=0), count)
        if len(group) >= FEWEST_ROWS
    ]
    return replace(model, centroids=np.rint(centroids).astype(np.uint16)) if centroids else model


def _groups(rows: np.ndarray, count: int) -> list[np.ndarray]:
    """Split the most scattered group across its principal axis, until there are `count` (Boley 1998)."""
    groups = [rows]
    while len(groups) < count:
        scatters = [group.var(0).sum() * len(group) * (len(group) >= 2 * FEWEST_ROWS) for group in groups]
        if not max(scatters):
            break
        group = groups.pop(int(np.argmax(scatters)))
        along = np.linalg.svd(group - group.mean(0), full_matrices=False)[0][:, 0]
        below = int(np.clip(np.sum(along < 0), FEWEST_ROWS, len(group) - FEWEST_ROWS))
        groups += np.split(group[np.argsort(along)], [below])
    return groups
