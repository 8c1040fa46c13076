"""Columns of text as inputs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Category:
    """A column of text. Each of its values is an input of its own, 1 where the cell holds it and 0 elsewhere."""

    column: str
    values: tuple[str, ...]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The inputs' names among a model's columns."""
        return tuple(f"{self.column}={value}" for value in self.values)
