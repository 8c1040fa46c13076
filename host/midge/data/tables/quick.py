"""The body of a regular table in one call to NumPy's parser, several times quicker than cell by cell."""

import numpy as np

from midge.data.limits import LARGEST
from midge.data.tables.column import Column, NumberColumn, decimal_marks

_SWAP_MARKS = str.maketrans(",.", ".,")


def parse_regular(lines: list[str], separator: str, sample: list[Column]) -> list[Column] | None:
    """The columns of which `sample` has the first rows, or None if any line needs a closer look."""
    marks = decimal_marks(sample)
    is_number = [column.is_plain for column in sample]
    swap = _SWAP_MARKS if marks == {","} else {}
    if len(marks) > 1 or not any(is_number) or (swap and separator == ",") or lines[-1].count('"') % 2:
        return None
    try:
        rows = np.loadtxt(
            (line.translate(swap) for line in lines) if swap else lines,
            np.dtype([(str(i), np.float64 if number else object) for i, number in enumerate(is_number)]),
            delimiter=None if separator == " " else separator,
            quotechar='"',
            comments=None,
            ndmin=1,
        )
    except ValueError:
        return None
    if len(rows) != len(lines):
        return None
    columns: list[Column] = []
    for index, start in enumerate(sample):
        cells = rows[str(index)]
        if is_number[index]:
            values = np.ascontiguousarray(cells)
            if not np.abs(values).max() <= LARGEST:
                return None
            columns.append(NumberColumn(start.name, values))
        else:
            text = "\n".join(cells.tolist()).translate(swap)
            if '"' in text or "# " in text:
                return None
            columns.append(Column(start.name, text, separator=separator))
    # A mark that first shows further down could change what the numbers above it mean.
    if not decimal_marks(columns) <= marks:
        return None
    # So could a point among numbers that had none, as 2.920 does below 954.
    were_whole = not marks and not any("." in column.text for column in sample if column.is_plain)
    if were_whole and sum(line.count(".") for line in lines) > sum(c.text.count(".") for c in columns):
        return None
    for column in columns:
        column.table_marks = marks
    return columns
