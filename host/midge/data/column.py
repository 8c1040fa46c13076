"""One column of a table, and the numbers in it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from midge.data import cells
from midge.data.cells import DATE, MEASURE, MISSING, NUMBER, TEXT, kind_of
from midge.data.targets import number_label

LARGEST = float(np.finfo(np.float32).max)
SAMPLE = 200

_ONLY_WITH = {
    mark: re.compile(
        rf"^[ ]*(?=.*\{mark})(?!(?:{cells.SPELLINGS[other]})[ ]*$)(?:{cells.SPELLINGS[mark]})[ ]*$", re.M
    )
    for mark, other in (".,", ",.")
}


class Numbers(NamedTuple):
    values: np.ndarray  # NaN where a cell is missing or damaged
    damage: tuple[int, str] | None = None  # the first damaged row, and what is wrong with it
    unit: str = ""


@dataclass(eq=False)
class Column:
    name: str
    text: str  # the cells, one a line: a list of them would take ten times the memory
    table_marks: set[str] = field(default_factory=set)  # the decimal marks seen anywhere in the table

    def cells(self) -> list[str]:
        return self.text.split("\n")

    def texts(self) -> np.ndarray:
        raw = self.cells()
        tidied = {cell: cells.tidy(cell) for cell in set(raw)}
        return np.array([tidied[cell] for cell in raw], object)

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks for which some cell has no other reading."""
        return {mark for mark, only in _ONLY_WITH.items() if mark in self.text and only.search(self.text)}

    @cached_property
    def kind(self) -> str:
        """What most cells are. Numbers with a few words among them are damaged numbers, not text."""
        if self._plain_numbers is not None and not np.isnan(self._plain_numbers).all():
            return NUMBER
        every = self.cells()
        sample = every[:: len(every) // SAMPLE + 1]
        if all(kind_of(cell) == MISSING for cell in sample):
            sample = list(dict.fromkeys(every))[:SAMPLE]
        kinds = Counter(
            NUMBER if cells.tidy(cell).lower() in cells.TRUTHS else kind_of(cell) for cell in sample
        )
        if kinds[MISSING] == len(sample):
            return MISSING
        if self._unit:
            kinds[NUMBER] += kinds.pop(MEASURE, 0)
        kinds[TEXT] += kinds.pop(MEASURE, 0)
        words = sum(cells.tidy(cell).lower() in cells.TRUTHS for cell in sample)
        if words and kinds[TEXT]:  # yes, no and maybe
            return TEXT
        return max((NUMBER, DATE, TEXT), key=kinds.__getitem__)

    @property
    def is_plain(self) -> bool:
        """Whether every cell is a number, spelt simply."""
        return self._plain_numbers is not None and not np.isnan(self._plain_numbers).any()

    @cached_property
    def has_words(self) -> bool:
        return self._plain_numbers is None and any(
            kind_of(c) not in (NUMBER, MISSING) for c in set(self.cells())
        )

    @cached_property
    def numbers(self) -> Numbers:
        if self._plain_numbers is not None:
            return Numbers(self._plain_numbers)
        every = self.cells()
        values, damage = {}, None
        for cell in dict.fromkeys(every):
            try:
                values[cell] = self._number(cell)
            except ValueError as error:
                values[cell] = np.nan
                damage = damage or (every.index(cell), str(error))
        return Numbers(
            np.fromiter(map(values.__getitem__, every), np.float64, len(every)), damage, self._unit
        )

    @cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        """The quick way, for a column with nothing but finite numbers in one spelling and empty cells."""
        text = self.text
        if any(character in text for character in "_nf"):  # float() takes 1_0, nan and inf
            return None
        if "," in text:
            if self._mark != "," or "." in text:
                return None
            text = text.replace(",", ".")
        elif "." in text and self._mark != ".":
            return None
        every = text.split("\n")
        gaps = [i for i, cell in enumerate(every) if cell in ("", "NA")] if "A" in text or "" in every else []
        for i in gaps:
            every[i] = "0"
        try:
            values = np.array(every, np.float64)
        except ValueError:
            return None
        if not np.abs(values).max() <= LARGEST:
            return None
        values[gaps] = np.nan
        return values

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark, if the table or this column settles it."""
        seen = self.table_marks
        if "," not in seen:
            return "." if seen or "," not in self.text else None
        if not self.marks and self.text.count(".") > self.text.count("\n"):
            return None  # 1.200 in every row may as well be three decimals, whatever other columns use
        marks = self.marks or seen
        return min(marks) if len(marks) == 1 else None

    @cached_property
    def _unit(self) -> str:
        """The unit typed beside the numbers, if most have one and it is mostly the same."""
        every = self.cells()
        sample = [cell for cell in every[:: len(every) // SAMPLE + 1] if kind_of(cell) != MISSING]
        units = Counter(cells.split_unit(cells.plain(cell))[1] for cell in sample if kind_of(cell) != DATE)
        unit, count = units.most_common(1)[0] if units else ("", 0)
        return unit if count >= 0.75 * len(sample) else ""

    def _number(self, cell: str) -> float:
        text = cells.plain(cell)
        if text.lower() in cells.GAPS:
            return np.nan
        if text.lower() in cells.TRUTHS:
            return cells.TRUTHS[text.lower()]
        if self._unit and cells.split_unit(text)[1] == self._unit:
            text = cells.split_unit(text)[0]
        found = cells.readings(text)
        if not found:
            raise ValueError("is not a finite number: mend it, or empty the cell to mark it as missing")
        if len(set(found.values())) == 1:
            value = found.popitem()[1]
        elif self._mark:
            value = found[self._mark]
        else:
            raise ValueError(
                f"could be {min(found.values(), key=abs):g} or {max(found.values(), key=abs):g}: "
                "save the table with decimal points and no thousands separator"
            )
        if abs(value) > LARGEST:
            raise ValueError("is too large for a float")
        return value


class NumberColumn(Column):
    """A column that was parsed as it was read."""

    def __init__(self, name: str, values: np.ndarray) -> None:
        super().__init__(name, "")
        self._plain_numbers = values

    def cells(self) -> list[str]:
        return list(map(number_label, self.numbers.values.tolist()))


def decimal_marks(columns: Sequence[Column]) -> set[str]:
    return set().union(*(column.marks for column in columns))


def make_columns(names: Sequence[str], texts: Sequence[str]) -> list[Column]:
    """Columns that know each other's decimal marks."""
    columns = [Column(name, text) for name, text in zip(names, texts, strict=True)]
    marks = decimal_marks(columns) if any("," in text for text in texts) else set()
    for column in columns:
        column.table_marks = marks
    return columns
