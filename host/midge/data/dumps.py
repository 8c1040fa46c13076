"""Samples from text: a CSV file, or whatever a serial terminal saved."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from midge.data import limits
from midge.data.cells import MEASURE, MISSING, NUMBER, kind_of, plain, split_unit, tidy
from midge.data.column import LARGEST, Column
from midge.data.header import is_units
from midge.data.roles import names_row_numbers, names_time, words
from midge.data.sources import choose_separator, read_text, split_lines
from midge.data.table import unnamed
from midge.data.takes import Unreadable

SAMPLE_LINES = 200
BATCH_LINES = 20_000
SECONDS = {
    "s": 1.0,
    "sec": 1.0,
    "seconds": 1.0,
    "ms": 1e-3,
    "millis": 1e-3,
    "us": 1e-6,
    "μs": 1e-6,
    "micros": 1e-6,
}

_RATE = re.compile(r'^"?# *rate *[:=] *(\d{1,9}(?:[.,]\d+)?)', re.I | re.M)
_MONITOR_TIME = re.compile(r"^\d\d:\d\d:\d\d[.:]\d+ -> ?", re.M)  # Arduino's serial monitor
_BRACKETS = re.compile(r"^[(\[]([-\d].*)[)\]] *$", re.M)  # print() of a tuple or a list
_KEY = re.compile(r"(?<![\w.])([^\W\d]\w{0,30}) ?[:=] *(?=[-+]?\.?\d)")  # Arduino's serial plotter
_MARKER_AT_END = re.compile(r"(?:-[,;\t] ?){2}-$")
_DIGITS = bytes.maketrans(b"123456789", b"000000000")


@dataclass
class Dump:
    """What one file holds."""

    takes: list[np.ndarray]
    names: list[str]
    rate: float | None = None
    delimited: bool = False
    damaged: list[int] = field(default_factory=list)  # the lines that were skipped
    dropped: list[str] = field(default_factory=list)  # the columns that are not channels
    audio: bool = False


def read_dump(path: Path, wanted: frozenset[str] = frozenset()) -> Dump:
    """`wanted` holds the `words` of columns to keep even if they look like a clock."""
    text = read_text(path)
    stated = _RATE.search(text[:2000])
    text, keys = _undress(text)
    lines = split_lines(path, text)
    del text
    sample = [
        line for line in lines[:: len(lines) // SAMPLE_LINES + 1] if _has_digit(line) and line[0] != "#"
    ]
    separator = choose_separator(sample[len(sample) // 4 :])
    width, numeric = _shape([_split(line, separator) for line in sample])
    limits.check_limit(path, width, limits.MAX_COLUMNS, "columns")
    limits.check_limit(path, len(numeric) * len(lines), limits.MAX_CELLS, "cells")
    values = _parse(path, lines, separator, width, numeric)
    whole = ~np.isnan(values).any(axis=1)
    if not whole.any():
        raise Unreadable("has no whole line of numbers")
    header = _header(lines[: whole.argmax()], separator, width, numeric)
    names = [header[i] for i in numeric] if header else keys if len(keys) == len(numeric) else []
    _drop_cut_lines(lines, whole)
    pieces, damaged = _cut_into_takes(lines, whole, separator, header)
    if len(damaged) > whole.sum():
        raise Unreadable(f"has more damaged lines than whole ones, from line {damaged[0]}")

    clocks = [i for i in range(len(numeric)) if _is_clock(names, i, values[pieces[0], i], wanted)]
    clocks = clocks if len(clocks) < len(numeric) else []
    rates = (_rate(names[i], values[max(pieces, key=len), i]) for i in clocks if names)
    rate = float(stated[1].replace(",", ".")) if stated else next(filter(None, rates), None)
    channels = [i for i in range(len(numeric)) if i not in clocks]
    dropped = [i for i in range(width) if i not in {numeric[channel] for channel in channels}]
    return Dump(
        [values[rows][:, channels].astype(np.float32) for rows in pieces],
        [names[i] for i in channels] if names else [],
        rate or None,
        len(pieces) > 1 or any(_is_marker(line) for line in lines[: pieces[0][0]]),
        damaged,
        [header[i] if header else unnamed(i) for i in dropped],
    )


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
    if '"' in line:
        return [
            cell.strip(' "')
            for cell in re.split(rf'{re.escape(separator)}(?![^"]*"(?:[,;\t|]|$))', line[:4000])
        ]
    return line.split() if separator == " " else line.rstrip(separator + " ").split(separator)


def _shape(rows: list[list[str]]) -> tuple[int, list[int]]:
    """How many cells a whole line has, and which of them are numbers."""
    shapes = Counter(
        (len(row), tuple(i for i, cell in enumerate(row) if kind_of(cell) in (NUMBER, MEASURE)))
        for row in rows
    )
    usual = max((shape for shape in shapes if shape[1]), key=lambda s: (shapes[s], len(s[1])), default=None)
    if usual is None:
        raise Unreadable("has no numbers")
    return usual[0], list(usual[1])


def _parse(path: Path, lines: list[str], separator: str, width: int, numeric: list[int]) -> np.ndarray:
    """A row of values for every line, with NaN in it unless the line is whole."""
    values = np.full((len(lines), len(numeric)), np.nan)
    for start in range(0, len(lines), BATCH_LINES):
        rows = [_split(line, separator) for line in lines[start : start + BATCH_LINES]]
        # Names are left out so that the numbers below them can be converted in one call.
        fitting = [i for i, row in enumerate(rows) if len(row) == width and not row[numeric[0]].isalpha()]
        if not fitting:
            continue
        cells = list(zip(*(rows[i] for i in fitting), strict=True))
        columns = [Column("", "\n".join(cells[i]), set) for i in numeric]
        marks = set().union(*(c.marks for c in columns)) if any("," in c.text for c in columns) else {"."}
        for index, column in enumerate(columns):
            column.table_marks = (marks or {","}).copy  # a sensor writes no thousands separators
            values[start + np.array(fitting), index] = column.numbers.values
    values[np.abs(values) > LARGEST] = np.nan
    return values


def _header(lines: list[str], separator: str, width: int, numeric: list[int]) -> list[str] | None:
    """The last line above the samples with a name for each column."""
    for line in reversed(lines[-SAMPLE_LINES:]):
        cells = [tidy(cell) for cell in _split(line.lstrip("# "), separator)]
        if (
            len(cells) != width
            or _RATE.match(line)
            or any(kind_of(cells[i]) in (NUMBER, MISSING) for i in numeric)
        ):
            continue
        is_chatter = (width == 1 and " " in cells[0]) or any(split_unit(plain(cell))[1] for cell in cells)
        if not is_chatter and not (is_units(cells) and len(set(cells)) < max(width, 2)):
            return cells
    return None


def _drop_cut_lines(lines: list[str], whole: np.ndarray) -> None:
    """Unmark lines that parse but have lost digits, as far as their spelling shows it."""
    rows = np.flatnonzero(whole)
    spelt = "\n".join(lines[row].rstrip() for row in rows).encode(errors="replace").translate(_DIGITS)
    # What is left of each number is its point and a 0 for each decimal; of a whole number, nothing.
    forms = re.sub(rb"(?<![.0])0+|[-+ ]", b"", spelt).split(b"\n")
    usual, count = Counter(forms).most_common(1)[0]
    is_fixed = b"." in usual and count >= max(0.98 * len(forms) - 1, 10)
    if is_fixed:
        whole[rows[[form != usual for form in forms]]] = False
    # With no line end after it, the last number is whole only if none above it is spelt longer.
    if whole[-1] and len(rows) > 1 and lines[-1][-1].isdigit() and not (is_fixed and usual.endswith(b"0")):
        ends = [re.split(rb"[^0.]", line[-40:])[-1] for line in spelt.rsplit(b"\n", SAMPLE_LINES)]
        whole[-1] = b".0000" in ends[-1] or _digits(ends[-1]) >= max(map(_digits, ends))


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


def _is_clock(names: list[str], index: int, values: np.ndarray, wanted: frozenset[str]) -> bool:
    steps = np.diff(values)
    if not names:
        return (
            index == 0
            and len(steps) >= 16
            and bool(0 < steps.min() > np.median(steps) / 2 and np.mean(steps < 1.5 * np.median(steps)) > 0.9)
        )
    is_named = names_time(names[index]) or names_row_numbers(names[index])
    rises = len(steps) > 0 and np.mean(steps >= 0) > 0.9 and steps.max() > 0
    return is_named and bool(rises) and words(names[index]) not in wanted


def _rate(name: str, times: np.ndarray) -> float | None:
    """From a column of times, if its name or its fractions give their unit."""
    steps = np.diff(times)
    if not names_time(name) or not len(steps) or np.median(steps) <= 0:
        return None
    # The mean is finer than a clock's tick; steps over a gap or a wrap are left out of it.
    step = steps[(steps >= 0) & (steps <= 2 * np.median(steps))].mean()
    unit = next(
        (SECONDS[word] for word in words(name).split() if word in SECONDS), 1.0 if step < 0.9 else None
    )
    return float(f"{1 / (step * unit):.5g}") if unit and step * unit > 1e-9 else None
