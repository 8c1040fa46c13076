"""Chooses the module that goes on learning on the device."""

from collections.abc import Callable
from functools import partial

from midge.errors import require
from midge.exporter.module import Module, build_module
from midge.exporter.relearning import build_relearning
from midge.exporter.tunable import build_tunable
from midge.model import Model

Builder = Callable[[Model, str | None, str], Module]


def module_builder(trainable: bool, spare_classes: int | None) -> Builder:
    """What the options of `export` and `deploy` ask for."""
    require(trainable or spare_classes is None, "--spare-classes needs --trainable")
    return partial(build_trainable, spare_classes=spare_classes) if trainable else build_module


def build_trainable(
    model: Model, architecture: str | None, name: str = "model", spare_classes: int | None = None
) -> Module:
    if model.threshold is None:
        return build_tunable(model, architecture, name, spare_classes)
    require(not spare_classes, "an anomaly detector has no classes: leave out --spare-classes")
    return build_relearning(model, architecture, name)
