"""Columns of text as inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

MAX_VALUES = 200


@dataclass(frozen=True)
class Category:
    """A column of text. Each of its values is an input of its own, 1 where the cell holds it and 0 elsewhere."""

    column: str
    values: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The inputs' names among a model's columns."""
        return tuple(f"{self.column}={value}" for value in self.values)


def source_columns(inputs: Sequence[str], categories: Sequence[Category]) -> tuple[str, ...]:
    """The columns of a table that a model's inputs come from."""
    sources = {name: category.column for category in categories for name in category.inputs}
    return tuple(dict.fromkeys(sources.get(name, name) for name in inputs))
