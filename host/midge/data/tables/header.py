"""Where a table starts: below any title, with or without a row of names."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from midge.data.cells import DATE, MEASURE, MISSING, NUMBER, TEXT, TRUTHS, kind_of, tidy
from midge.data.names import TARGET_NAMES, names_row_numbers

_UNIT = re.compile(
    r"[(\[].*[)\]]|[-=: ]+|[%°$€£].{0,2}|units?|text|(?:[kmµμcnh]?(?:g|m|s|l|v|a|w|hz|pa))(?:/\w{1,3})?[²³]?"
    r"|ppm|lux|deg\w*|dps|rpm|eur|usd|pcs",
    re.I,
)


class Layout(NamedTuple):
    names: list[str] | None
    title: int  # rows above the names
    start: int  # the first row of data
    width: int
    shortest: int  # a row with fewer cells has lost some


def find_layout(rows: list[list[str]]) -> Layout:
    """`rows` are a table's first rows, without the empty ones."""
    body = rows[len(rows) // 2 :]
    width = Counter(map(_extent, reversed(body))).most_common(1)[0][0]
    widest = max(map(_extent, rows))
    rows = [[tidy(cell) for cell in row[:widest]] + [""] * (widest - len(row)) for row in rows]
    kinds = [_usual_kind(column) for column in zip(*rows[len(rows) // 2 :], strict=True)]
    typed, filled = _typed(kinds), _filled(kinds)
    # A line of export details may look like data; three in a row are data.
    first = next(
        (i for i in range(len(rows)) if all(_is_data(row, kinds) for row in rows[i : i + 3])), len(rows)
    )

    end = first if typed else first + 1
    header = find_header(rows[:end], kinds, rows[end:])
    if header is None and first < len(rows) and _numbers_are_names(rows[first], rows[first + 1 :]):
        header = first
    if header is None:
        start = next((i for i, row in enumerate(rows[:first]) if not _is_title(row, typed, filled)), first)
        return Layout(None, start, start, max(map(_extent, rows[start:]), default=width), width)

    start = header + 1
    if start < len(rows) and is_units(rows[start]):
        start += 1
    names = rows[header][: _extent(rows[header])]
    names[0] = names[0].lstrip("# ") or names[0]
    if len(names) == width - 1 and _has_row_names(names, rows[start:]):
        names.insert(0, "")
    elif len(names) == width - 1 and kinds[width - 1] != NUMBER:
        names.append("")
    return Layout(names, header, start, len(names), min(width, len(names)))


def _extent(row: list[str]) -> int:
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip()), 0)


def _usual_kind(cells: tuple[str, ...]) -> str:
    kinds = Counter(map(kind_of, cells))
    return (
        max((NUMBER, MEASURE, DATE, TEXT), key=kinds.__getitem__) if kinds[MISSING] < len(cells) else MISSING
    )


def _typed(kinds: list[str]) -> list[int]:
    """The columns in which a name stands out from the values."""
    return [i for i, kind in enumerate(kinds) if kind in (NUMBER, MEASURE, DATE)]


def _filled(kinds: list[str]) -> int:
    return len(kinds) - kinds.count(MISSING)


def _is_data(row: list[str], kinds: list[str]) -> bool:
    typed, filled = _typed(kinds), _filled(kinds)
    if not typed:
        return 2 * sum(map(bool, row)) > filled
    fitting = sum(kind_of(row[i]) == kinds[i] for i in typed)
    gaps = sum(kind_of(row[i]) == MISSING for i in typed)
    return 2 * fitting > len(typed) - gaps and 2 * sum(map(bool, row)) >= filled and not row[0].endswith(":")


def _is_title(row: list[str], typed: list[int], filled: int) -> bool:
    cells = [cell for cell in row if cell]
    sparse = 2 * len(cells) <= filled or not any(kind_of(row[i]) == NUMBER for i in typed)
    return kind_of(cells[0]) != NUMBER and (sparse or cells[0].endswith(":"))


def is_units(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    return 2 * units >= len(cells) and not any(map(_is_value, cells))


def _is_value(cell: str) -> bool:
    is_rate = cell.startswith("1/")  # a unit, as in 1/min
    return (
        kind_of(cell) == DATE
        or cell.lower() in TRUTHS
        or (kind_of(cell) in (NUMBER, MEASURE) and not is_rate)
    )


def find_header(above: list[list[str]], kinds: list[str], below: Sequence[list[str]] = ()) -> int | None:
    """Which row `above` the data has the most words that are no values of their columns; the lowest of equals.

    Each row has a tidy cell for each of `kinds`, which says what that column of the data holds.
    """
    values = [set(column) for column in zip(*(row for row in below if row not in above), strict=True)]
    numeric = [i for i, kind in enumerate(kinds) if kind in (NUMBER, MEASURE)]
    is_data = [_is_data(row, kinds) for row in above]
    best, most = None, _filled(kinds) // 2 + 1
    for index, row in enumerate(above):
        if is_units(row) and len(row) > 1 and len(set(row)) == 1:  # g,g,g
            continue
        if best is not None and row == above[best]:
            continue
        if 2 * sum(kind_of(row[i]) == kinds[i] for i in numeric) > len(numeric):
            continue
        words = sum(
            bool(cell) and kind_of(cell) != NUMBER and not (values and cell in values[i])
            for i, cell in enumerate(row)
        )
        # A row of units, or a damaged row among the data, must have more words than the names above it.
        is_doubtful = best is not None and ((index == best + 1 and is_units(row)) or any(is_data[best:index]))
        is_doubtful |= best is not None and any(_is_value(row[i]) for i in numeric)
        if words and not row[0]:  # pandas leaves the row numbers unnamed
            words += 1
        if words >= most + is_doubtful:
            best, most = index, words
    return best


def _numbers_are_names(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row is like pandas' "0,1,2,3" or a spectrum's "400,410,420,class"."""
    if any(cell.lower() in TARGET_NAMES and all(cell != r[i] for r in below) for i, cell in enumerate(row)):
        return True
    numbers = [cell for cell in row if kind_of(cell) == NUMBER]
    if len(numbers) < 2 or numbers != [str(i) for i in range(len(numbers))]:
        return False
    fractions = any(kind_of(c) == NUMBER and not c.lstrip("-").isdigit() for r in below[:5] for c in r)
    # As a row of data, it would have a class of its own.
    last = [other[_extent(row) - 1] for other in below]
    is_odd_class = row[_extent(row) - 1] not in last and len(last) >= max(4, 2 * len(set(last)))
    return is_odd_class or (len(numbers) >= 3 and fractions) or (len(numbers) >= 16 and len(below) >= 16)


def _has_row_names(names: list[str], rows: list[list[str]]) -> bool:
    """R writes a name before each row and nothing above them in the header."""
    first = [row[0] for row in rows]
    numbered = all(cell.isdecimal() for cell in first)
    worded = all(kind_of(cell) == TEXT for cell in first)
    return len(set(first)) == len(first) and (numbered or worded) and not names_row_numbers(names[0])
