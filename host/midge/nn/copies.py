"""Finds the rows that repeat an earlier one, exactly or nearly. To answer those takes only memory."""

from collections.abc import Iterator

import numpy as np

_CHANCE = 0.1  # A row that columns drawn apart would give this often repeats because there are few values.
_NEIGHBOURS = 24  # the most near copies that a row can be seen to have
_GAP = 3  # times as far as its near copies, at least, lies a row's next neighbour
_ODDS = 1000  # against such a gap among rows that are spread evenly
_DIMENSIONS = 32  # A random projection to so many keeps distances well enough.
_LEAF = 128  # rows that are all compared with one another
_WORTH_A_SEARCH = 0.005  # of the rows: a search that finds so many copies has missed some
_VALUES_A_BATCH = 1 << 20


def originals(x: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each row, the first of its class that it is a copy of, or else itself."""
    x, random = x.reshape(len(x), -1), np.random.default_rng(0)
    sample = x[:: 1 + x.size // _VALUES_A_BATCH].astype(np.float64)
    spread = sample.std(0)
    varied = int(np.count_nonzero(spread))
    projection = np.linalg.qr(random.normal(size=(x.shape[1], min(x.shape[1], _DIMENSIONS))))[0]
    projection /= np.where(spread > 0, spread, np.inf)[:, None]
    batches = np.array_split(x, min(len(x), 1 + x.size // _VALUES_A_BATCH))
    points = np.concatenate([batch @ projection for batch in batches])

    found = np.arange(len(x))
    for rows in by_class(classes):
        own = x[rows]
        whole = own.view(np.dtype((np.void, own[0].nbytes))).ravel()
        _, first, same, repeats = np.unique(whole, return_index=True, return_inverse=True, return_counts=True)
        copied = repeats > 1
        copied[copied] = _expected(own[first[copied]], own) < _CHANCE
        near = _near(points[rows[first]], rows[first], min(varied, _DIMENSIONS), random)
        copied |= np.isin(near, near[near != rows[first]])
        found[rows] = np.where(copied[same], near[same], rows)
    return found


def by_class(classes: np.ndarray) -> list[np.ndarray]:
    """The rows of each class, in order."""
    order = np.argsort(classes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)


def _expected(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """How often each of `rows` would occur in `x` if its columns were independent."""
    count = np.full(len(rows), float(len(x)))
    for values, column in zip(rows.T, x.T, strict=True):
        if not (count >= _CHANCE).any():
            break
        ordered = np.sort(column)
        count *= (np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)) / len(x)
    return count


def _near(points: np.ndarray, rows: np.ndarray, dimensions: int, random: np.random.Generator) -> np.ndarray:
    """For each of some different points, the lowest of the `rows` in its clump."""
    first = rows.copy()
    while True:
        before = first.copy()
        for leaf in _leaves(points, np.arange(len(points)), random):
            together = _clumped(points[leaf], dimensions)
            first[leaf] = np.where(together | together.T, first[leaf], first[leaf, None]).min(1)
        if len(points) <= _LEAF or np.mean(first != before) < _WORTH_A_SEARCH:
            break
    order = np.argsort(rows)
    while ((earlier := first[order[np.searchsorted(rows[order], first)]]) != first).any():
        first = earlier
    return first


def _leaves(points: np.ndarray, members: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Small sets of points that lie together, by a random projection tree."""
    if len(members) <= _LEAF:
        yield members
        return
    heights = points[members] @ random.normal(size=points.shape[1])
    for half in np.array_split(members[np.argpartition(heights, len(members) // 2)], 2):
        yield from _leaves(points, half, random)


def _clumped(points: np.ndarray, dimensions: int) -> np.ndarray:
    """For each pair of points, whether the second is nearer to the first than a wide gap in its neighbours."""
    most = min(_NEIGHBOURS, len(points) // 3 - 1)
    if most < 1:
        return np.eye(len(points), dtype=bool)
    points = points - points[0]
    lengths = np.square(points).sum(1)
    squares = (lengths + lengths[:, None] - 2 * points @ points.T).clip(1e-24)
    nearest = np.sort(squares, 1)[:, : most + 2]
    gaps = np.diff(np.log(nearest[:, 1:]), axis=1) / 2
    # Among even points, the gap after neighbour k passes a ratio r with the chance r ** -(k * dimensions).
    wide = (gaps > np.log(_GAP)) & (gaps * np.arange(1, most + 1) * dimensions > np.log(_ODDS))
    copies = np.where(wide.any(1), (gaps * wide).argmax(1) + 1, 0)
    return squares <= np.take_along_axis(nearest, copies[:, None], 1)
