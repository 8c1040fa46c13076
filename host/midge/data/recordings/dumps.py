"""Samples from text: a CSV file, or whatever a serial terminal saved."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np

from midge.data import limits
from midge.data.cells import DATE, MEASURE, NUMBER, kind_of, plain, split_unit, tidy
from midge.data.names import TARGET_NAMES, names_row_numbers, names_time, words
from midge.data.recordings.rates import DATES_READ, best_clock, clock_of_dates, clock_of_numbers
from midge.data.recordings.takes import Dump, Unreadable
from midge.data.tables.column import make_columns
from midge.data.tables.header import find_header
from midge.data.tables.sources import choose_separator, read_text, split_lines
from midge.data.tables.table import unnamed

SAMPLE_LINES, SAMPLE_RUN = 200, 10
BATCH_LINES = 5_000

_RATE = re.compile(r'^"?# *rate *[:=] *(\d{1,9}(?:[.,]\d+)?)', re.I | re.M)
_MONITOR_TIME = re.compile(r"^\d\d:\d\d:\d\d[.:]\d+ -> ?", re.M)  # Arduino's serial monitor
_BRACKETS = re.compile(r"^[(\[]([-\d].*)[)\]] *$", re.M)  # print() of a tuple or a list
_KEY = re.compile(r"(?<![\w.])([^\W\d]\w{0,30}) ?[:=] *(?=[-+]?\.?\d)")  # Arduino's serial plotter
_MARKER_AT_END = re.compile(r"(?:-[,;\t] ?){2}-$")
_PLAIN = re.compile(r" *-?\d+(?:\.\d+)? *")
_DIGITS = bytes.maketrans(b"123456789", b"000000000")


def read_dump(path: Path, wanted: frozenset[str], encoding: str | None, time_unit: float | None) -> Dump:
    """`wanted` holds the `words` of columns to keep even if they look like a clock."""
    text = read_text(path, encoding, errors="replace")  # A board prints noise as it starts.
    stated = _RATE.search(text[:2000])
    text, keys = _undress(text)
    lines = split_lines(path, text)
    del text
    sample = _sample(lines)
    separator = choose_separator(sample[len(sample) // 4 :])
    width, numeric = _shape([_split(line, separator) for line in sample])
    _cut_blank_columns(lines, sample, separator, width)
    limits.check_limit(path, width, limits.MAX_COLUMNS, "columns")
    limits.check_limit(path, len(numeric) * len(lines), limits.MAX_CELLS, "cells")
    values = _parse(lines, separator, width, numeric)
    whole = ~np.isnan(values).any(axis=1)
    if not whole.any():
        raise Unreadable("has no whole line of numbers")
    first = int(whole.argmax())
    cells = _split(lines[first], separator)
    header = _header(lines[:first], separator, [kind_of(cell) for cell in cells])
    names = [header[i] for i in numeric] if header else keys if len(keys) == len(numeric) else []
    if "\ufffd" in "".join(names):
        read_text(path, encoding)  # which raises, and names the line
    _drop_cut_lines(lines, whole)
    pieces, damaged = _cut_into_takes(lines, whole, separator, header)
    if len(damaged) > whole.sum():
        raise Unreadable(f"has more damaged lines than whole ones, from line {damaged[0]}")

    longest = max(pieces, key=len)
    samples = values[longest]
    counters = [i for i in range(len(numeric)) if _is_bookkeeping(names, i, samples[:, i], wanted)]
    counters = counters if len(counters) < len(numeric) else []
    clocks = [clock_of_numbers(names[i], samples[:, i], time_unit) for i in counters if names]
    clocks += [
        clock_of_dates(unnamed(i), [_split(lines[row], separator)[i].strip() for row in longest[:DATES_READ]])
        for i, cell in enumerate(cells)
        if kind_of(cell) == DATE
    ]
    rate = float(stated[1].replace(",", ".")) if stated else None
    channels = [i for i in range(len(numeric)) if i not in counters]
    dropped = sorted(set(range(width)) - {numeric[channel] for channel in channels})
    return Dump(
        [values[rows][:, channels].astype(np.float32) for rows in pieces],
        [names[i] for i in channels] if names else [],
        rate or None,
        len(pieces) > 1 or any(_is_marker(line) for line in lines[: pieces[0][0]]),
        damaged,
        [header[i] if header else unnamed(i) for i in dropped],
        best_clock(clocks),
    )


def _sample(lines: list[str]) -> list[str]:
    """Runs of lines from all over the file. Single lines at even steps could all fall on markers."""
    filled = [line for line in lines if line and line[0] != "#"]
    step = max(len(filled) * SAMPLE_RUN // SAMPLE_LINES, SAMPLE_RUN)
    runs = (filled[start : start + SAMPLE_RUN] for start in range(0, len(filled), step))
    return [line for run in runs for line in run if _has_digit(line)]


def _has_digit(line: str) -> bool:
    return re.search(r"\d", line) is not None


def _is_marker(line: str) -> bool:
    return "-" in line and not line.strip("-,;\t ")


def _undress(text: str) -> tuple[str, list[str]]:
    """Bare numbers from a dump with times, brackets or "x:" about them; and those names."""
    if " ->" in text:
        text = _MONITOR_TIME.sub("", text)
    if "(" in text or "[" in text:
        text = _BRACKETS.sub(r"\1", text)
    if ":" not in text and "=" not in text:
        return text, []
    sample = [line for line in text[:20_000].split("\n") if _has_digit(line) and line[0] != "#"]
    keys, count = Counter(tuple(_KEY.findall(line)) for line in sample or [""]).most_common(1)[0]
    return (_KEY.sub("", text), list(keys)) if keys and 2 * count > len(sample) else (text, [])


def _split(line: str, separator: str) -> list[str]:
    if '"' in line and len(line) < csv.field_size_limit():
        line = line.rstrip(separator + " ")
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split() if separator == " " else line.rstrip(separator + " ").split(separator)


def _is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell)) or kind_of(cell) in (NUMBER, MEASURE)  # The first is only quicker.


def _shape(rows: list[list[str]]) -> tuple[int, list[int]]:
    """How many cells a whole line has, and which of them are numbers."""
    shapes = Counter((len(row), tuple(compress(range(len(row)), map(_is_number, row)))) for row in rows)
    usual = max((shape for shape in shapes if shape[1]), key=lambda s: (shapes[s], len(s[1])), default=None)
    if usual is None:
        raise Unreadable("has no numbers")
    return usual[0], list(usual[1])


def _cut_blank_columns(lines: list[str], sample: list[str], separator: str, width: int) -> None:
    """Take off last columns that are mostly empty, so that a line with an event marked there is whole."""
    usual = Counter(line.count(separator) for line in sample).most_common(1)[0][0]
    if separator != " " and usual >= width and not any('"' in line for line in sample):
        for index, line in enumerate(lines):
            if line.count(separator) == usual:
                lines[index] = line.rsplit(separator, usual + 1 - width)[0]


def _parse(lines: list[str], separator: str, width: int, numeric: list[int]) -> np.ndarray:
    """A row of values for every line, with NaN in it unless the line is whole."""
    values = np.full((len(lines), len(numeric)), np.nan)
    for start in range(0, len(lines), BATCH_LINES):
        batch = range(start, min(start + BATCH_LINES, len(lines)))
        likely = [i for i in batch if lines[i][-1:].isdigit() and lines[i][0] != "#"]
        if width == len(numeric) and likely:
            with suppress(ValueError):  # then some line needs a closer look
                delimiter = None if separator == " " else separator
                parsed = np.loadtxt([lines[i] for i in likely], delimiter=delimiter, comments=None, ndmin=2)
                values[likely] = parsed.reshape(len(likely), width)
        unread = (start + np.flatnonzero(np.isnan(values[start : batch.stop, 0]))).tolist()
        rows = {i: row for i in unread if len(row := _split(lines[i], separator)) == width}
        # Names are left out so that the numbers below them can be converted in one call.
        rows = {i: row for i, row in rows.items() if not row[numeric[0]].isalpha()}
        if rows:
            cells = list(zip(*rows.values(), strict=True))
            columns = make_columns([""] * len(numeric), ["\n".join(cells[i]) for i in numeric])
            for index, column in enumerate(columns):
                # A sensor writes no thousands separators.
                column.table_marks = column.table_marks or {"," if "," in column.text else "."}
                values[list(rows), index] = column.numbers.values
    values[np.abs(values) > limits.LARGEST] = np.nan
    return values


def _header(lines: list[str], separator: str, kinds: list[str]) -> list[str] | None:
    """The columns' names, from the lines above the samples."""
    rows = [
        [tidy(cell) for cell in _split(line.lstrip("# "), separator)]
        for line in lines[-SAMPLE_LINES:]
        if not _RATE.match(line)
    ]
    rows = [row for row in rows if len(row) == len(kinds) and not _is_chatter(row)]
    found = find_header(rows, kinds)
    if found is None:
        return None
    first, *others = rows[found]  # pandas and R leave the header blank above their row numbers.
    return [first or "row", *(name or unnamed(i) for i, name in enumerate(others, 1))]


def _is_chatter(cells: list[str]) -> bool:
    """Whether a line is a program's message, such as "Sensor found" or "range 4g"."""
    return (len(cells) == 1 and " " in cells[0]) or any(split_unit(plain(cell))[1] for cell in cells)


def _drop_cut_lines(lines: list[str], whole: np.ndarray) -> None:
    """Unmark lines that parse but have lost digits, as far as their spelling shows it."""
    rows = np.flatnonzero(whole)
    text = "\n".join(compress(lines, whole.tolist())).encode(errors="replace")
    spelt = text.translate(_DIGITS, b"-+").split(b"\n")
    is_fixed: bool | np.bool_ = False
    if re.search(rb"\.\d+0\b", text):  # only a fixed format such as %.2f keeps a last 0
        # What is left of each number is its point and a 0 for each decimal.
        sizes = {line: len(re.sub(rb"(?<![.0])0+|[^.0]", b"", line)) for line in set(spelt)}
        size = np.fromiter(map(sizes.__getitem__, spelt), int, len(spelt))
        usual = np.bincount(size).argmax()
        if is_fixed := np.count_nonzero(size == usual) >= max(0.95 * len(size) - 1, 5):
            model = spelt[np.argmax(size == usual)]
            whole[rows[size < usual]] = [
                _has_all_digits(line, model) for line in compress(spelt, size < usual)
            ]
    # With no line end after it, the last number is whole only if none above it is spelt longer.
    if whole[-1] and len(rows) > 1 and lines[-1][-1].isdigit():
        ends = [re.split(rb"[^0.]", line[-40:])[-1] for line in spelt[-SAMPLE_LINES:]]
        is_exact = (is_fixed and b"." in ends[-1]) or b".0000" in ends[-1]
        whole[-1] = is_exact or _digits(ends[-1]) >= max(map(_digits, ends))


def _has_all_digits(line: bytes, model: bytes) -> bool:
    """A format of fixed width gives a large value fewer decimals, but never fewer digits."""
    numbers, models = (re.findall(rb"[0.]+", text) for text in (line, model))
    return len(numbers) == len(models) and all(
        number.count(b"0") > len(other.partition(b".")[2])
        for number, other in zip(numbers, models, strict=True)
    )


def _digits(number: bytes) -> tuple[int, int]:
    whole, _, decimals = number.partition(b".")
    return len(decimals), 0 if decimals else len(whole)


def _cut_into_takes(
    lines: list[str], whole: np.ndarray, separator: str, header: list[str] | None
) -> tuple[list[np.ndarray], list[int]]:
    """The rows of each take, and the numbers of the damaged lines."""
    rows = np.flatnonzero(whole)
    breaks = np.zeros(len(lines), bool)
    damaged = []
    for index in np.flatnonzero(~whole).tolist():
        line = lines[index].strip()
        cells = [tidy(cell) for cell in _split(line, separator)]
        if line.startswith("#") or cells == header or not _has_digit(line):
            is_damaged = any(kind_of(cell) == NUMBER for cell in cells) and line[0] != "#"  # nan,nan,nan
            breaks[index] = not is_damaged and "\0" not in line
        elif len(cells) == 1 and kind_of(line) != NUMBER and line.lstrip("-=* ")[:1].isalpha():  # "take 2"
            is_damaged, breaks[index] = False, True
        else:
            is_damaged, breaks[index] = True, bool(_MARKER_AT_END.search(line))
        if is_damaged:
            damaged.append(index + 1)
    take = np.cumsum(breaks)[rows]
    if 2 * np.count_nonzero(np.diff(take)) > len(rows):  # an empty line after every sample is spacing
        edges = np.flatnonzero(np.diff(take) > np.median(np.diff(take)))
    else:
        edges = np.flatnonzero(np.diff(take))
    return np.split(rows, edges + 1), damaged


def _is_bookkeeping(names: list[str], index: int, values: np.ndarray, wanted: frozenset[str]) -> bool:
    """Whether a column is a clock, a counter or the label, and so not a channel."""
    steps = np.diff(values)
    if not names:
        if index or len(steps) < 16 or steps.min() <= 0:
            return False
        return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.5) > 0.9)
    name = names[index]
    rises = len(steps) > 0 and bool(np.mean(steps >= 0) > 0.9 and 2 * np.count_nonzero(steps) > len(steps))
    counts = names_row_numbers(name) and not (values % 1).any()  # A current may be named i too.
    is_clock = (names_time(name) or counts) and rises
    return (is_clock or words(name) in TARGET_NAMES) and words(name) not in wanted
