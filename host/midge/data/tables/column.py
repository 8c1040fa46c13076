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
from midge.data.limits import LARGEST
from midge.data.targets import FEW_VALUES, number_label

SAMPLE = 200

_END = r"(?: ?[^\d\s.,:/+-][^\d\s]{0,7}[23]?)? *$"  # after any unit
_ONLY_WITH = {
    mark: re.compile(
        rf"^[ $€£¥]*(?!(?:{cells.SPELLINGS[other]}){_END})(?:{cells.SPELLINGS[mark]}){_END}", re.M
    )
    for mark, other in (".,", ",.")
}
_MILLIONS = {".": re.compile(r",\d{3},"), ",": re.compile(r"\.\d{3}\.")}
_UNGROUPED = re.compile(r"^[^\d\n]*\d{4}", re.M)
_POINTLESS = re.compile(r"^[^\d\n]*[1-9]\d*[^\d.\n]*$", re.M)  # A bare 0 goes with any spelling.
_LAST_ZERO = re.compile(r"\.\d\d0")


class Numbers(NamedTuple):
    values: np.ndarray  # NaN where a cell is missing or damaged
    damage: tuple[int, str] | None = None  # the first damaged row, and what is wrong with it
    unit: str = ""


@dataclass(eq=False)
class Column:
    name: str
    text: str  # the cells, one a line: a list of them would take ten times the memory
    table_marks: set[str] = field(default_factory=set)  # the decimal marks seen anywhere in the table
    separator: str = ""

    def cells(self) -> list[str]:
        return self.text.split("\n")

    def texts(self) -> np.ndarray:
        raw = self.cells()
        tidied = {cell: cells.tidy(cell) for cell in set(raw)}
        return np.array([tidied[cell] for cell in raw], object)

    @cached_property
    def labels(self) -> np.ndarray:
        """The cells as words, with "" for each that is missing."""
        texts = self.texts()
        texts[[text in cells.NO_LABEL for text in texts]] = ""
        return texts

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks for which some cell has no other reading."""
        possible = [mark for mark in ".," if mark in self.text or _MILLIONS[mark].search(self.text)]
        return {mark for mark in possible if _ONLY_WITH[mark].search(self.text)}

    @cached_property
    def kind(self) -> str:
        """What most cells are. Numbers with a few words among them are damaged numbers, not text."""
        if self._plain_numbers is not None and not np.isnan(self._plain_numbers).all():
            return NUMBER
        every = self.cells()
        sample = every[:: len(every) // SAMPLE + 1]
        if all(kind_of(cell) == MISSING for cell in sample):
            sample = list(dict.fromkeys(every))[:SAMPLE]
        if len(set(sample)) > FEW_VALUES:  # One word, such as ERR, must not outvote many different numbers.
            sample = list(dict.fromkeys(sample))
        kinds = Counter(
            NUMBER if cells.tidy(cell).lower() in cells.TRUTHS else kind_of(cell) for cell in sample
        )
        if kinds[MISSING] == len(sample):
            return MISSING
        # Beside many words they are names too: 2WD, 4WD and AWD.
        are_names = 4 * kinds[TEXT] > kinds[NUMBER] + kinds[MEASURE]
        kinds[TEXT if are_names else NUMBER] += kinds[MEASURE]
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
            return "." if seen or not ("," in self.text or self._may_be_thousands) else None
        if not self.marks and self.text.count(".") > self.text.count("\n"):
            return None  # 1.200 in every row may as well be three decimals, whatever other columns use
        marks = self.marks or seen
        return min(marks) if len(marks) == 1 else None

    @property
    def _may_be_thousands(self) -> bool:
        """Whether 2.920 could be 2920, in a table whose every point has three digits after it."""
        if "." not in self.text or _UNGROUPED.search(self.text):
            return False
        if self.separator == ";":  # which is what goes with decimal commas
            return True
        # No program writes both 954 and 2.920 with decimals in mind; 3 and 1.125 it does.
        return bool(_POINTLESS.search(self.text) and (self.separator != "," or _LAST_ZERO.search(self.text)))

    @cached_property
    def _unit(self) -> str:
        """The commonest of the units typed beside the numbers, if most have one."""
        every = self.cells()
        sample = [cell for cell in every[:: len(every) // SAMPLE + 1] if kind_of(cell) != MISSING]
        units = Counter(cells.split_unit(cells.plain(cell))[1] for cell in sample if kind_of(cell) != DATE)
        bare = units.pop("", 0)
        return units.most_common(1)[0][0] if units.total() > bare else ""

    @cached_property
    def _is_flag(self) -> bool:
        """Whether yes and no can stand for 1 and 0. Among other numbers, "no" is more likely a gap."""
        found = (cells.readings(cells.plain(cell)) for cell in set(self.cells()))
        return all(value in (0, 1) for readings in found for value in readings.values())

    def _number(self, cell: str) -> float:
        text = cells.plain(cell)
        if text.lower() in cells.GAPS:
            return np.nan
        if text.lower() in cells.TRUTHS and self._is_flag:
            return cells.TRUTHS[text.lower()]
        unit = ""
        if not (found := cells.readings(text)):
            number, unit = cells.split_unit(text)
            found = cells.readings(number)
        if not found:
            raise ValueError("is not a finite number: mend it, or empty the cell to mark it as missing")
        if unit != self._unit and (unit or any(found.values())):  # A bare 0 is the same in any unit.
            own, usual = (f"the unit {name!r}" if name else "no unit" for name in (unit, self._unit))
            raise ValueError(
                f"has {own}, but other cells have {usual}: write the column in one unit, or leave it out with --columns"
            )
        if len(set(found.values())) == 1:
            value = found.popitem()[1]
        elif self._mark:
            value = found[self._mark]
        else:
            raise ValueError(
                f"could be {min(found.values(), key=abs):g} or {max(found.values(), key=abs):g}: "
                "save the table with no thousands separator, or add a 0 after the decimals of one cell"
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


def make_columns(names: Sequence[str], texts: Sequence[str], separator: str = "") -> list[Column]:
    """Columns that know each other's decimal marks."""
    columns = [Column(name, text, separator=separator) for name, text in zip(names, texts, strict=True)]
    marks = decimal_marks(columns)
    for column in columns:
        column.table_marks = marks
    return columns
