"""Train an anomaly detector on normal data."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from midge.commands.outputs import File, check_outputs
from midge.commands.train import with_input_type
from midge.commands.train_summary import features_line
from midge.data import Dataset
from midge.data.missing import GivenMissing, as_missing, is_missing
from midge.data.normal import normal_labels, read_labelled
from midge.data.tables.choosing import Names, split_names
from midge.data.targets import match_labels
from midge.errors import counted, listed, require
from midge.model import Model, make_model
from midge.training.anomaly.detector import Detector, rarely_passed, train_detector
from midge.training.anomaly.summary import Features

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
    group: str | None = None,
    missing: GivenMissing = None,
    encoding: str | None = None,
    window: int | None = None,
    sample_rate: float | None = None,
    features: Features = None,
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
    reading: dict[str, Any] = dict(
        target=target, columns=columns, group=group, encoding=encoding, window=window, rate=sample_rate
    )
    if isinstance(data, str | os.PathLike):
        data = read_labelled(data, missing=as_missing(missing), **reading)
    else:
        require(not any(reading.values()), "reading options need a file or a folder")
        data = data if isinstance(data, Dataset) else Dataset.from_arrays(data)
    if missing is not None:
        data = replace(data, missing=as_missing(missing))
    for line in data.notes:
        log(line)
    labels = _normal(data, split_names(normal))
    if labels and data.y is not None:
        others = [label for label in data.labels if label not in labels]
        log(f"Normal: {listed(labels)}" + f"; left out {listed(others)} (see --normal)" * bool(others))
        data = data.only(np.isin(data.y, [data.labels.index(label) for label in labels]))
    noun = "window" if data.window else "row"
    samples = data.x.reshape(len(data), data.window or 1, -1)
    if (unread := np.asarray(is_missing(samples, data.missing).any((1, 2)))).any():
        require(
            not unread.all(), f"every {noun} has an input that is no reading: see --missing and --columns"
        )
        log(f"left out {counted(int(unread.sum()), noun)} with no reading, which will count as an anomaly")
        data = data.only(~unread)
    data = with_input_type(data, input_type)

    detector = train_detector(data, features, seed)
    model = make_model(
        detector.graph,
        detector.calibration,
        input_type=data.input_type,
        bits=16,
        normal=tuple(labels),
        false_alarms=false_alarms,
        drift=detector.drift,
        **data.description,
    )
    margin = _rounding(model, detector, data)
    model = replace(model, threshold=float(np.float32(detector.threshold(false_alarms) + margin)))
    if output is not None:
        model.save(output)
    for line in _summary(data, detector, model, detector.expected_false_alarms(false_alarms, margin)):
        log(line)
    return AnomalyTraining(model, data, detector.unseen_scores)


def _rounding(model: Model, detector: Detector, data: Dataset) -> float:
    """What the threshold needs for the device's rounding to raise no false alarms, even where rows score alike."""
    rows = slice(None, None, 1 + len(data) // _JUDGED_ROWS)
    errors = (model.run(data.x[rows]).outputs - detector.graph(data.x[rows]))[:, 0]
    exact, rounded = (
        rarely_passed(detector.unseen_scores[rows] + error, model.false_alarms) for error in (0, errors)
    )
    return max(rounded - exact, float(np.percentile(abs(errors), 90))) + 0.01


def _summary(data: Dataset, detector: Detector, model: Model, expected: float) -> Iterator[str]:
    noun, size = "window" if data.window else "row", detector.summary.shapes[-1][2]
    rows = counted(len(data), noun)
    yield f"Task: anomaly detection, from {rows} of normal data"
    yield features_line(detector.summary) if data.window else _ROWS_ALONE
    for sensor in detector.axes:
        names = [data.columns[channel] if data.columns else f"channel {channel + 1}" for channel in sensor]
        yield f"Axes of one sensor, which may be remounted a few degrees off: {listed(names)}"
    yield f"Detector: {counted(detector.clusters, 'cluster')} of {counted(size, 'value')}"
    usual = np.median(detector.unseen_scores)
    yield f"Threshold: {model.threshold:.3g}. Held-out normal data scores about {usual:.2g}"
    yield f"False alarms: expect about {100 * expected:.2g}% of new normal {noun}s"
    if (len(data) + 1) * model.false_alarms < 1:
        yield f"Warning: {rows} are too few for the false alarms that were asked for: record more"
    elif expected > 2 * model.false_alarms:
        yield "Warning: that is more than was asked for, since the recordings differ: record more of them"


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
