"""A command's model, which a caller gives as an object or as a file."""

import os

from midge.boards import module_name
from midge.model import Model, load

GivenModel = Model | str | os.PathLike[str]


def as_model(given: GivenModel) -> Model:
    return given if isinstance(given, Model) else load(given)


def import_name(given: GivenModel, name: str | None) -> str:
    """What a board imports it as: `name`, or else its file's name."""
    return module_name(None if isinstance(given, Model) else given, name)
