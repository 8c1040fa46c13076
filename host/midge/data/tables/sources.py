"""Rows of text cells, each with its line number, from a text file or a workbook."""

import codecs
import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from midge.data import limits
from midge.data.cells import MEASURE, NUMBER, kind_of
from midge.errors import MidgeError, one_line, quoted

Row = tuple[int, list[str]]

SEPARATORS = "\t;|,"  # a tie goes to the earliest, since a comma may be a decimal mark
SAMPLE_LINES = 100
SAMPLE_CELLS = 20_000


def read_text(path: Path, encoding: str | None = None, errors: str = "strict") -> str:
    """The file's text, with \\n for every kind of line end. `errors` is as for `bytes.decode`."""
    limits.check_size(path, limits.MAX_TEXT_BYTES)
    text = _decode(path, path.read_bytes(), encoding, errors)
    if "\r" in text:
        # \r\r\n is what a serial terminal, or Python's csv on Windows, makes of \r\n.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    limits.check_limit(path, text.count("\n"), limits.MAX_ROWS, "lines")
    return text


def _decode(path: Path, content: bytes, encoding: str | None, errors: str) -> str:
    declares_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = encoding or ("UTF-16" if declares_utf16 else "UTF-8")
    try:
        return content.decode(encoding, errors).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise MidgeError(
            f"{path} is not {encoding} text (see line {line}): save it as UTF-8, or name its encoding with "
            "--encoding, such as cp1252 (Western Europe), cp1250, cp1251, gbk or shift_jis"
        ) from error
    except (LookupError, ValueError) as error:
        raise MidgeError(f"--encoding {quoted(encoding)} is not a text encoding, such as cp1252") from error


def split_lines(path: Path, text: str) -> list[str]:
    lines = text.split("\n")
    limits.check_limit(path, max(map(len, lines)), limits.MAX_LINE, "characters in a line")
    return lines


def choose_separator(lines: Iterable[str]) -> str:
    """The separator that cuts the first lines into rows of one width with the most numbers in them."""
    sample, size = [], 0
    for line in islice(filter(str.strip, lines), SAMPLE_LINES):
        sample.append(line.strip(" "))
        size += len(line)
        if size > 4 * SAMPLE_CELLS and len(sample) >= 10:
            break
    scores = {separator: _score(sample, separator) for separator in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best][0] or _is_one_column_with_units(sample):
        return best
    return " " if _score(sample, " ") > max(scores[best], (0, len(sample))) else best


def _is_one_column_with_units(lines: list[str]) -> bool:
    """One name above cells such as "200 g"."""
    return len(lines) > 1 and " " not in lines[0] and kind_of(lines[1]) == kind_of(lines[-1]) == MEASURE


def _score(lines: list[str], separator: str) -> tuple[int, int]:
    if not any(separator in line for line in lines):
        return 0, 0
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0, 0
    # Of two widths that are as common, the later is the table's and the earlier a title's.
    width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
    if width == 1:
        return 0, 0
    return sum(kind_of(cell) in (NUMBER, MEASURE) for row in rows if len(row) > 1 for cell in row), count


def table_lines(path: Path, encoding: str | None) -> tuple[list[str], str]:
    """A text table's lines, and their separator."""
    text = read_text(path, encoding)
    if len(re.findall("[\0-\6]", text[:1000])) > 1 + text[:1000].count("\n") * 8:
        raise MidgeError(
            f"{path} is not a table in {encoding or 'UTF-8'}: save it as CSV or .xlsx, or see --encoding"
        )
    lines = split_lines(path, text.rstrip("\n"))
    separator = choose_separator(lines)
    return [line.strip() for line in lines] if separator == " " else lines, separator


def text_rows(path: Path, lines: list[str], separator: str) -> Iterator[Row]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for row in reader:
            if reader.line_num > number:
                _check_quotes(path, number, row, separator)
                row = [cell.replace("\n", " ") for cell in row]
            elif row and row[-1].endswith("\n"):
                raise csv.Error
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise MidgeError(
            f"{path}, line {number}: a quote is not closed, or a cell is far too long"
        ) from error


def _check_quotes(path: Path, number: int, row: list[str], separator: str) -> None:
    """A cell may hold line breaks, but one that holds whole rows began with a stray quote."""
    for cell in row:
        if any(line.count(separator) >= max(len(row) - 1, 1) for line in cell.split("\n")[1:]):
            raise MidgeError(f"{path}, line {number}: the quote before {quoted(cell)} is not closed")


def workbook_rows(path: Path, notes: list[str]) -> Iterator[Row]:
    """The first visible sheet that holds numbers."""
    import openpyxl

    try:
        limits.check_unpacked_size(path, limits.MAX_WORKBOOK_BYTES)
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheet = next(filter(_holds_numbers, sheets), sheets[0])
            if len(sheets) > 1:
                notes.append(f"read the sheet {quoted(sheet.title)}, of {len(sheets)}")
            yield from _sheet_rows(sheet)
    except MidgeError:
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile, zlib and the XML parser raise
        raise MidgeError(f"{path} is damaged or not an .xlsx workbook ({one_line(error)})") from error


def _holds_numbers(sheet: Any) -> bool:
    rows = islice(_sheet_rows(sheet), SAMPLE_LINES)
    return sum(NUMBER in map(kind_of, row) for _, row in rows) > 1


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # the stated size is often wrong, and every row would be padded to it
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, [_cell_text(value) for value in row]


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value).replace("\n", " ")
    # As text, 1.234 could be taken for a thousand and more; 1.2340 cannot.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text
