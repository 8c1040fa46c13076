"""Train an anomaly detector on normal data."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from midge.commands.given import with_input_type
from midge.commands.outputs import check_outputs
from midge.data import Dataset
from midge.data.missing import GivenMissing, as_missing
from midge.data.normal import read_labelled
from midge.data.reading import Names, split_names
from midge.errors import Log, quiet, require
from midge.files import File
from midge.model import Model
from midge.training import summary
from midge.training.anomaly.detector import detector_model, train_detector
from midge.training.anomaly.features import Features
from midge.training.anomaly.normal import normal_rows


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
    log: Log = quiet,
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
    data, labels = normal_rows(data, split_names(normal), log)
    data = with_input_type(data, input_type)

    detector = train_detector(data, features, seed)
    model = detector_model(detector, data, labels, false_alarms)
    if output is not None:
        model.save(output)
    for line in summary.anomalies(data, detector, model):
        log(line)
    return AnomalyTraining(model, data, detector.unseen_scores)
