"""Which rows a detector learns from."""

import numpy as np

from midge.data import Dataset
from midge.data.missing import is_missing
from midge.data.normal import normal_labels
from midge.data.targets import match_labels
from midge.errors import Log, counted, listed, require


def normal_rows(data: Dataset, named: list[str], log: Log) -> tuple[Dataset, list[str]]:
    """The rows of the normal labels that have all their readings, and those labels."""
    labels = _labels(data, named)
    if labels and data.y is not None:
        others = [label for label in data.labels if label not in labels]
        log(f"Normal: {listed(labels)}" + f"; left out {listed(others)} (see --normal)" * bool(others))
        data = data.only(np.isin(data.y, [data.labels.index(label) for label in labels]))
    noun, samples = "window" if data.window else "row", data.x.reshape(len(data), data.window or 1, -1)
    unread = np.asarray(is_missing(samples, data.missing).any((1, 2)))
    require(not unread.all(), f"every {noun} has an input that is no reading: see --missing and --columns")
    if unread.any():
        log(f"left out {counted(int(unread.sum()), noun)} with no reading, which will count as an anomaly")
        data = data.only(~unread)
    return data, labels


def _labels(data: Dataset, named: list[str]) -> list[str]:
    known = listed(data.labels)
    if not named:
        found = normal_labels(data)
        require(found or not data.labels, f"no label ({known}) sounds normal: name one with --normal")
        return found
    require(data.labels, "--normal names labels, but the data has none: name their column with --target")
    places = match_labels(np.array(named)[:, None], data.labels)
    require(places.min() >= 0, f"--normal names {named[places.argmin()]!r}, not one of {known}")
    return [data.labels[place] for place in np.unique(places)]
