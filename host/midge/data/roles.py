"""Which columns are not measurements: row numbers and times would let a model learn the order of the rows."""

import re

import numpy as np

TARGET_NAMES = ("label", "labels", "target", "class")

_ROW_NUMBER = re.compile(
    r"#|n°|nº|№|no|nr|n|i|num|number|idx|index|row|line|sample|serial|unnamed \d+|(?:.+ )?id|"
    r"(?:row|sample|record|serial|sr|s|sl|line) (?:no|nr|num|number|index)"
)
_DATE = re.compile(r"(?:.+ )?(?:date|datetime|timestamp|time stamp|datum|fecha)(?: .+)?")
_TIME = re.compile(
    r"(?:t|ts|time|ticks?|millis|micros|ms|us|seconds(?: elapsed)?|elapsed|zeit|temps)"
    r"(?: (?:ms|us|μs|ns|s|sec))?"
)
_QUANTITY = re.compile(
    r"(?:x\d*|age|angle|deg|degrees|hour|month|temp|temperature|celsius|distance|position|speed|duty|adc)"
    r"(?: .+)?"
)
_UNIX_SECONDS = (1e9, 4e9)


def words(name: str) -> str:
    """The same for PassengerId, passenger_id and Passenger ID."""
    return " ".join(re.findall(r"[^\W_]+°?|[#№]", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def names_row_numbers(name: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(words(name)))


def names_time(name: str) -> bool:
    return bool(_DATE.fullmatch(words(name)) or _TIME.fullmatch(words(name)))


def bookkeeping(name: str, values: np.ndarray, is_first: bool) -> str | None:
    """What a column of numbers is, if it only says which row this is or when it was taken."""
    if not (is_first or names_time(name) or names_row_numbers(name) or values[0] >= _UNIX_SECONDS[0]):
        return None
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return None
    steps = np.diff(values)
    in_order = bool(np.all(steps >= 0) or np.all(steps <= 0)) and 2 * np.count_nonzero(steps) > len(steps)
    is_unix_time = any(
        _UNIX_SECONDS[0] <= values.min() / unit and values.max() / unit < _UNIX_SECONDS[1]
        for unit in (1, 1e3, 1e6, 1e9)
    )
    if _DATE.fullmatch(words(name)) or (names_time(name) and (in_order or is_unix_time)):
        return "dates or times"
    if is_unix_time and in_order and len(values) >= 10:
        return "dates or times"
    gaps = np.diff(np.sort(values))
    if np.any(gaps == 0) or np.any(values != np.round(values)):
        return None
    # Holding some rows out leaves gaps in their numbers, but most steps are still 1.
    counts = len(values) >= 10 and (0 <= values.min() <= 2 or name == "column1") and np.median(gaps) == 1
    return (
        "row numbers"
        if names_row_numbers(name) or (is_first and counts and not _QUANTITY.fullmatch(words(name)))
        else None
    )
