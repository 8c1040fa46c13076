"""Train an anomaly detector on normal data."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from midge.commands.outputs import File, check_outputs
from midge.commands.train import with_input_type
from midge.commands.train_summary import features_line
from midge.data import Dataset
from midge.data.normal import normal_labels, only, read_labelled
from midge.data.tabular import Names, split_names
from midge.data.targets import match_labels
from midge.errors import counted, listed, require
from midge.model import Model, make_model
from midge.nn.detector import train_detector, with_anomalies
from midge.nn.wild_values import tame

_ROWS_ALONE = "Features: each row as it is. If the rows are a sensor's samples, add --window"
_JUDGED_ROWS = 500


@dataclass(frozen=True)
class AnomalyTraining:
    model: Model
    data: Dataset  # the rows that were taken for normal
    unseen_scores: np.ndarray  # of each of them, by a detector that had not seen its recording


def train_anomaly(
    data: File | Dataset | ArrayLike,
    output: File | None = None,
    *,
    normal: Names = None,
    false_alarms: float = 0.01,
    target: Names = None,
    columns: Names = None,
    window: int | None = None,
    sample_rate: float | None = None,
    input_type: str | None = None,
    seed: int = 0,
    log: Callable[[str], object] = lambda line: None,
) -> AnomalyTraining:
    """Learn what is normal. The model's one output passes its threshold for `false_alarms` of normal inputs.

    Where the data has labels, `normal` names those to learn from; by default their names decide.
    """
    require(
        0 < false_alarms < 1, f"--false-alarms is a share between 0 and 1, such as 0.01, not {false_alarms}"
    )
    require(seed >= 0, f"--seed must be a whole number, at least 0, not {seed}")
    check_outputs({"model": output}, {"data": data})
    if isinstance(data, str | os.PathLike):
        data = read_labelled(data, target=target, columns=columns, window=window, rate=sample_rate)
    else:
        require(not (target or columns or window or sample_rate), "reading options need a file or a folder")
        data = data if isinstance(data, Dataset) else Dataset.from_arrays(data)
    for line in data.notes:
        log(line)
    labels = _normal(data, split_names(normal))
    if labels and data.y is not None:
        others = [label for label in data.labels if label not in labels]
        log(f"Normal: {listed(labels)}" + f"; left out {listed(others)} (see --normal)" * bool(others))
        data = only(data, np.isin(data.y, [data.labels.index(label) for label in labels]))
    noun = "window" if data.window else "row"
    if (wild := tame(data)[1]).any():
        log(f"left out {counted(int(wild.sum()), noun)} with a wild value, which will count as an anomaly")
        data = only(data, ~wild)
    data = with_input_type(data, input_type)

    detector = train_detector(data, seed)
    model = make_model(
        detector.graph,
        with_anomalies(data, detector.graph.input_shape[2]),
        input_type=data.input_type,
        bits=16,
        normal=tuple(labels),
        **{name: getattr(data, name) for name in ("targets", "columns", "window", "rate")},
    )
    # The device's rounding must not raise false alarms, even where many rows score alike.
    x = data.x[:: 1 + len(data) // _JUDGED_ROWS]
    rounding = np.percentile(abs(model.run(x).outputs - detector.graph(x, batch=32)), 90)
    model = replace(model, threshold=float(np.float32(detector.threshold(false_alarms) + rounding + 0.01)))
    if output is not None:
        model.save(output)

    rows = counted(len(data), noun)
    log(f"Task: anomaly detection, from {rows} of normal data")
    log(features_line(detector.summary) if data.window else _ROWS_ALONE)
    log(
        f"Detector: {counted(detector.clusters, 'cluster')} of {counted(detector.summary.shapes[-1][2], 'value')}"
    )
    usual, passed = np.median(detector.unseen_scores), np.mean(detector.unseen_scores > model.threshold)
    log(
        f"Threshold: {model.threshold:.3g}. Held-out normal data scores about {usual:.2g}, and {passed:.1%} passes"
    )
    if (len(data) + 1) * false_alarms < 1:
        log(f"Warning: {rows} can promise no fewer false alarms than {1 / (len(data) + 1):.1%}: record more")
    return AnomalyTraining(model, data, detector.unseen_scores)


def _normal(data: Dataset, chosen: list[str]) -> list[str]:
    if not chosen:
        found = normal_labels(data)
        require(
            found or not data.labels,
            f"no label ({listed(data.labels)}) sounds normal: name one with --normal",
        )
        return found
    require(data.labels, "--normal names labels, but the data has none: name their column with --target")
    places = match_labels(np.array(chosen)[:, None], data.labels)
    require(
        places.min() >= 0, f"--normal names {chosen[places.argmin()]!r}, not one of {listed(data.labels)}"
    )
    return [data.labels[place] for place in np.unique(places)]
