"""From normal data alone to an anomaly score, and the threshold that normal data rarely passes."""

from dataclasses import dataclass

import numpy as np

from midge.data import Dataset
from midge.errors import require
from midge.graph import AveragePool, Concat, Graph, Node, Window, features
from midge.nn.front_ends import extended, is_sound, mel, spectrum
from midge.nn.mixture import Mixture, fit_mixture
from midge.nn.scaling import saturated, scaled, standardising
from midge.nn.splitting import FOLDS, folds, training_rows

_FEWEST_ROWS = 2 * FOLDS
_MOST_ROWS = 4000  # for fitting one mixture
_MOST_WEIGHTS = 8192
_MOST_CLUSTERS = 16
_GAIN = 0.02  # in the mean score, for which a larger mixture is worth having
_BANDS = 24  # over all channels, for a sensor that also gives statistics
_SHORTEST_SPECTRUM = 16
_REACH = 4  # times as far from the mean as normal inputs go: the device reads this far before it clips
_CALIBRATION_ROWS = 200


@dataclass(frozen=True)
class Detector:
    summary: Graph  # from raw inputs to the features that are judged
    graph: Graph  # from raw inputs to the score
    clusters: int
    unseen_scores: np.ndarray  # of each row, by a mixture that was fitted without its recording

    def threshold(self, false_alarms: float) -> float:
        """The score that a new normal row passes with at most this chance, or else the highest seen."""
        ordered = np.sort(self.unseen_scores)
        rank = min(int(np.ceil((len(ordered) + 1) * (1 - false_alarms))), len(ordered))
        return float(ordered[rank - 1])


def train_detector(data: Dataset, seed: int) -> Detector:
    """Cross-validation chooses the mixture's size, and scores every row as if it were new."""
    require(
        len(data) >= _FEWEST_ROWS, f"--anomaly needs at least {_FEWEST_ROWS} rows or windows, not {len(data)}"
    )
    random, summary = np.random.default_rng(seed), _summary(data)
    size = summary.shapes[-1][2]
    values = summary(data.x, batch=32)
    scaling = standardising(values)
    x, fold = scaled(values, scaling).astype(np.float64), folds(data, random)

    def fitted(rows: np.ndarray, clusters: int, correlated: bool) -> Mixture:
        return fit_mixture(x[random.permutation(rows)[:_MOST_ROWS]], clusters, correlated, random)

    def unseen_scores(clusters: int, correlated: bool) -> np.ndarray:
        scores = np.empty(len(x))
        for held_out in (np.flatnonzero(fold == index) for index in np.unique(fold)):
            scores[held_out] = fitted(training_rows(data, held_out), clusters, correlated).scores(x[held_out])
        return scores

    correlated = size * size <= _MOST_WEIGHTS
    most = min(_MOST_CLUSTERS, _MOST_WEIGHTS // (size * size if correlated else size))
    clusters, scores = 1, unseen_scores(1, correlated)
    for count in (count for count in (2, 3, 5, 8, 12, 16) if count <= min(most, len(x) / _FEWEST_ROWS)):
        if (found := unseen_scores(count, correlated)).mean() < scores.mean() - _GAIN:
            clusters, scores = count, found
    mixture = fitted(np.arange(len(x)), clusters, correlated)
    whole = extended(summary, scaling, *mixture.ops())
    return Detector(summary, whole, len(mixture.means), scores - mixture.offsets.min())


def with_anomalies(data: Dataset, channels: int) -> np.ndarray:
    """Calibration inputs. On normal ones alone, the device would clip an anomaly until it looked normal."""
    series = data.x.reshape(len(data), -1, channels)
    extremes = np.concatenate([series.min(1).argmin(0), series.max(1).argmax(0)])
    spaced = np.linspace(0, len(data) - 1, min(len(data), _CALIBRATION_ROWS)).astype(int)
    x = series[np.union1d(spaced, extremes)].astype(np.float64)
    mean = np.median(x.mean(1), 0)
    constant = (np.ptp(x, axis=(0, 1)) == 0) * np.maximum(abs(mean), 1)
    further = [mean + reach * (x - mean + constant) for reach in (_REACH, -_REACH, 0)]
    return saturated(np.concatenate([x, *further]), data.x.dtype)


def _summary(data: Dataset) -> Graph:
    """A row as it is, or what describes a window wherever it starts: statistics and the mean spectrum."""
    size = data.x[0].size
    if not data.window or data.window < 2:
        return Graph((1, 1, size), ())
    raw = Graph((1, data.window, size // data.window), ())

    def averaged(series: Graph) -> Graph:
        frames = series.shapes[-1][1]
        return extended(series, AveragePool(Window((1, frames)))) if frames > 1 else series

    if is_sound(data):
        # How much each band varies tells a rattle or a click from a steady hum.
        bands = extended(raw, *mel(data))
        frames = bands.shapes[-1][1]
        return extended(bands, features.Statistics(frames, frames, ("mean", "std"))) if frames > 1 else bands
    parts = -(-data.window // features.LONGEST_SUM)
    statistics = averaged(extended(raw, features.Statistics(data.window // parts, data.window // parts)))
    if data.window < _SHORTEST_SPECTRUM:
        return statistics
    bands = averaged(extended(raw, *spectrum(data, _BANDS)))
    first = len(statistics.nodes)
    moved = [Node(node.op, tuple(value and first + value for value in node.inputs)) for node in bands.nodes]
    return Graph(raw.input_shape, (*statistics.nodes, *moved, Node(Concat(), (first, first + len(moved)))))
