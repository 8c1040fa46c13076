"""Turn the weights that a device saved into a model."""

from dataclasses import replace

import numpy as np

from midge.commands.given import as_model
from midge.data import CLASSIFICATION, REGRESSION, read_inputs
from midge.errors import Log, require
from midge.files import File
from midge.learning.learned import learned_model, tuned_model
from midge.learning.saved import read_saved
from midge.model import Model


def import_weights(
    path: File,
    *,
    base: Model | File | None,
    calibrate: File | np.ndarray | None,
    labels: tuple[str, ...],
    columns: tuple[str, ...],
    encoding: str | None,
    task: str | None,
    input_type: str | None,
    bits: int | None,
    log: Log,
) -> Model:
    """`import_model`, for a file written by `save` on a device."""
    saved = read_saved(path)
    sizes = "-".join(map(str, [saved.inputs, *(len(layer.bias) for layer in saved.layers)]))
    if saved.body:
        require(base is not None, f"{path} is a fine-tuned last layer: give its model with --base MODEL.npz")
        assert base is not None
        others = calibrate is not None or labels or columns or task or input_type or bits
        require(not others, "a fine-tuned model keeps the settings of its base: give only --base")
        model = tuned_model(saved, as_model(base))
        log(f"Replaced the last layer with the {sizes} layer that the device learned")
        return model
    require(base is None, f"{path} is a whole network: leave out --base")
    last = saved.layers[-1]
    classes = max(len(last.bias), 2)
    if not labels and (task == CLASSIFICATION or last.activation == "softmax" and task != REGRESSION):
        labels = tuple(map(str, range(classes)))
    require(len(labels) in (0, classes), f"the network has {classes} classes, not {len(labels)}")
    x = (
        calibrate
        if calibrate is None or isinstance(calibrate, np.ndarray)
        else read_inputs(calibrate, columns=columns, encoding=encoding).x
    )
    model = learned_model(saved, x, labels, input_type or "f", bits)
    log(f"Read a {sizes} network that the device learned")
    return replace(model, columns=columns)
