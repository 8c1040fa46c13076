"""A command's model, which a caller gives as an object or as a file."""

import os
from collections.abc import Sequence

import numpy as np

from midge.boards import module_name
from midge.data.missing import Missing
from midge.errors import MidgeError, require
from midge.model import Model, load

GivenModel = Model | str | os.PathLike[str]

GivenMissing = float | str | Sequence[float | str] | None


def as_model(given: GivenModel) -> Model:
    return given if isinstance(given, Model) else load(given)


def import_name(given: GivenModel, name: str | None) -> str:
    """What a board imports it as: `name`, or else its file's name."""
    return module_name(None if isinstance(given, Model) else given, name)


def as_missing(given: GivenMissing) -> Missing:
    """What `missing` names: a number, several, or "none"."""
    if given is None:
        return None
    if isinstance(given, str) and given.lower() == "none":
        return ()
    wrong = f"--missing takes a number such as -200, or none, not {given!r}"
    try:
        values = np.array(given, np.float64).ravel()
    except (TypeError, ValueError):
        raise MidgeError(wrong) from None
    require(np.isfinite(values).all(), wrong)
    return tuple(values.tolist())
