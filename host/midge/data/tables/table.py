"""A table file as named columns of text, without its title, totals and empty rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from midge.data import limits
from midge.data.cells import TEXT, kind_of, tidy
from midge.data.names import words
from midge.data.tables import sources
from midge.data.tables.column import Column, make_columns
from midge.data.tables.header import Layout, find_layout
from midge.data.tables.quick import parse_regular
from midge.data.tables.sources import Row
from midge.errors import MidgeError, counted, listed, quoted, require

WORKBOOKS = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".json", ".gz", ".zip")
BATCH_CELLS = 50_000
FOOTER_ROWS = 6
QUICK_LINES = 200

_TOTAL = re.compile(
    r"(?:grand )?(?:totals?|totaux|totale|sum|summe|somme|gesamt|mean|average|moyenne) ?:?", re.I
)


@dataclass
class Table:
    path: Path
    columns: list[Column]
    lines: np.ndarray  # of each row, counted from 1
    has_header: bool
    notes: list[str]

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if words(column.name) == words(name)), None)

    def fault(self, column: Column, row: int, problem: str) -> MidgeError:
        cell = quoted(tidy(column.cells()[row]))
        return MidgeError(f"{self.path}, line {self.lines[row]}: {cell} in column {column.name!r} {problem}")

    def numbers(self, column: Column) -> np.ndarray:
        """The column's values, with NaN for each missing cell. A damaged cell is refused."""
        values, damage, unit = column.numbers
        if damage:
            raise self.fault(column, *damage)
        if unit:
            self.notes.append(f"read {column.name!r} as numbers in {unit!r}")
        return values


def unnamed(index: int) -> str:
    return f"column{index + 1}"


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"column\d+", name) is not None


def read_table(path: Path, encoding: str | None = None) -> Table:
    if path.suffix.lower() in OTHER_SPREADSHEETS:
        raise MidgeError(f"cannot read {path.suffix} files such as {path}: save it as CSV or .xlsx")
    notes: list[str] = []
    is_workbook = path.suffix.lower() in WORKBOOKS
    text, separator = ([], "") if is_workbook else sources.table_lines(path, encoding)
    source = sources.workbook_rows(path, notes) if is_workbook else sources.text_rows(path, text, separator)
    rows = _filled_rows(path, source)
    head = _head(rows)
    require(head, f"{path} is empty")
    layout = find_layout([row for _, row in head])
    if is_workbook:  # which stores no empty cell at the end of a row
        layout = layout._replace(shortest=0)
    limits.check_limit(path, len(text) * layout.width, limits.MAX_CELLS, "cells")
    skipped = [number for number, _ in head[: layout.title] + head[layout.title + 1 : layout.start]]
    header = head[layout.title][1] if layout.names else None
    names = layout.names or [""] * layout.width
    body = head[layout.start :]

    if len(text) > QUICK_LINES and (columns := _regular_columns(path, text, separator, body, names)):
        lines = np.arange(body[0][0], len(text) + 1)
    else:
        lines, texts = _gather(path, _data_rows(chain(body, rows), header, skipped), layout)
        columns = make_columns(names, texts, separator)
    for index, column in enumerate(columns):
        column.name = column.name or unnamed(index)
    columns = [c for c, name in zip(columns, names, strict=True) if name or c.text.strip() or c.is_plain]
    require(columns, f"{path} has no rows of data")
    if skipped:
        notes.append(f"skipped {counted(len(skipped), 'line')} of titles, units or totals: {listed(skipped)}")
    if not layout.names:
        notes.append(f"found no header, so the columns are {unnamed(0)} to {unnamed(layout.width - 1)}")
    return Table(path, columns, lines, bool(layout.names), notes)


def _regular_columns(
    path: Path, text: list[str], separator: str, body: list[Row], names: list[str]
) -> list[Column] | None:
    rows = [row for _, row in body]
    if not rows or any(len(row) != len(names) for row in rows):
        return None
    _, last = next(sources.text_rows(path, [text[-1].replace('"', "")], separator))
    if not tidy("".join(last)) or _is_footer(last, rows):
        return None
    sample = make_columns(names, ["\n".join(cells) for cells in zip(*rows, strict=True)], separator)
    return parse_regular(text[body[0][0] - 1 :], separator, sample)


def _filled_rows(path: Path, rows: Iterator[Row]) -> Iterator[Row]:
    cells = 0
    for number, row in rows:
        cells += len(row)
        if cells > limits.MAX_CELLS or len(row) > limits.MAX_COLUMNS or number > limits.MAX_ROWS:
            limits.check_limit(path, len(row), limits.MAX_COLUMNS, "columns")
            limits.check_limit(path, cells, limits.MAX_CELLS, "cells")
            limits.check_limit(path, number, limits.MAX_ROWS, "lines")
        if row and (row[0][-1:].isalnum() or tidy("".join(row))):
            yield number, row


def _head(rows: Iterator[Row]) -> list[Row]:
    head, cells = [], 0
    for row in rows:
        head.append(row)
        cells += len(row[1])
        if len(head) >= sources.SAMPLE_LINES or (cells > sources.SAMPLE_CELLS and len(head) >= 20):
            break
    return head


def _data_rows(rows: Iterator[Row], header: list[str] | None, skipped: list[int]) -> Iterator[list[Row]]:
    """Batches of rows, without comments, repeats of the header and the lines below the table."""
    batch: list[Row] = []
    size = BATCH_CELLS // len(header or range(10)) + 50
    for item in rows:
        row = item[1]
        if row == header or (row[0].startswith(("# ", "```")) and kind_of(row[0]) == TEXT):
            skipped.append(item[0])
            continue
        batch.append(item)
        if len(batch) > 2 * size:
            yield batch[:size]
            del batch[:size]
    body = batch[: max(len(batch) - FOOTER_ROWS, len(batch) // 2)]
    end = len(batch)
    while body and end > len(body) and _is_footer(batch[end - 1][1], [row for _, row in body]):
        end -= 1
    skipped.extend(number for number, _ in batch[end:])
    yield batch[:end]


def _is_footer(row: list[str], above: list[list[str]]) -> bool:
    filled = [(i, tidy(cell)) for i, cell in enumerate(row) if tidy(cell)]
    i, first = filled[0]
    column = [other[i] for other in above if i < len(other)]
    if kind_of(first) != TEXT or first in map(tidy, column):
        return False
    is_remark = len(filled) == 1 and " " in first and sum(map(bool, above[-1])) > 1
    return is_remark or bool(_TOTAL.fullmatch(first))


def _gather(path: Path, batches: Iterator[list[Row]], layout: Layout) -> tuple[np.ndarray, list[str]]:
    """The line of each row, and each column's cells joined by line ends."""
    lines: list[np.ndarray] = []
    pieces: list[list[str]] = [[] for _ in range(layout.width)]
    count = 0
    for batch in filter(None, batches):
        count += len(batch)
        limits.check_limit(path, count * layout.width, limits.MAX_CELLS, "cells")
        lines.append(np.array([number for number, _ in batch]))
        rows = [row if len(row) == layout.width else _fit(path, number, row, layout) for number, row in batch]
        for piece, cells in zip(pieces, zip(*rows, strict=True), strict=True):
            piece.append("\n".join(cells))
    require(lines, f"{path} has no rows of data")
    return np.concatenate(lines), ["\n".join(piece) for piece in pieces]


def _fit(path: Path, number: int, row: list[str], layout: Layout) -> Sequence[str]:
    if len(row) < layout.shortest or "".join(row[layout.width :]).strip():
        raise MidgeError(
            f"{path}, line {number}: the row has {counted(len(row), 'cell')} but the table has "
            f"{counted(layout.width, 'column')}: look for a lost or extra separator, or a missing name"
        )
    return row[: layout.width] + [""] * (layout.width - len(row))
