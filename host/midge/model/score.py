"""How good a network's answers are."""

from dataclasses import dataclass

import numpy as np

from midge.errors import MidgeError, require
from midge.graph import every_class
from midge.model.model import Model
from midge.quantiser.encode import real_inputs


@dataclass(frozen=True)
class Score:
    """A classifier has `accuracy` and `confusion`; any other network has errors, in its targets' units."""

    rows: int
    accuracy: float | None = None  # 0..1
    confusion: np.ndarray | None = None  # rows counted by [true label, predicted label]
    rmse: float | None = None  # over all targets
    rmse_by_target: tuple[float, ...] = ()
    clipped: int = 0  # rows with an input outside the trained range


def score(outputs: np.ndarray, y: np.ndarray, classifier: bool) -> Score:
    """Judge outputs, one row an input, against class indices or targets."""
    if classifier:
        labels = outputs.shape[1]
        confusion = np.bincount(y * labels + outputs.argmax(1), minlength=labels**2).reshape(labels, labels)
        return Score(len(y), float(confusion.trace() / len(y)), confusion)
    y = y.reshape(len(y), -1)
    require(
        y.shape == outputs.shape,
        f"the model has {outputs.shape[1]} outputs and no labels, but the data has {y.shape[1]} targets",
    )
    squares = ((outputs.astype(np.float64) - y) ** 2).mean(0)
    return Score(len(y), rmse=float(np.sqrt(squares.mean())), rmse_by_target=tuple(np.sqrt(squares).tolist()))


def float_outputs(model: Model, x: np.ndarray, batch: int = 256) -> np.ndarray:
    """The answers of the float network that the model was made from, laid out like the model's."""
    if model.floats is None:
        raise MidgeError("the model does not hold its float network")
    outputs = model.floats(real_inputs(model.floats, x, model.input_type), batch)
    return every_class(outputs) if model.labels else outputs


def target_names(model: Model) -> tuple[str, ...]:
    """A name for each output of a model without labels."""
    if model.threshold is not None:
        return ("score",)
    outputs = model.graph.shapes[-1][2]
    return model.targets or (("y",) if outputs == 1 else tuple(f"y{index}" for index in range(outputs)))
