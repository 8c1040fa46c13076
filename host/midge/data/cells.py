"""What one cell of text is: a number as somebody spelt it, a date, a gap or a word."""

import re
import unicodedata
from functools import lru_cache

NUMBER, MEASURE, DATE, MISSING, TEXT = "number", "measure", "date", "missing", "text"

GAPS = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "none", "?", "-", "--", "–", "—", "."})
# Narrower than for numbers: "none" and "-" are good labels.
NO_LABEL = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"})
TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0, "vrai": 1, "faux": 0, "wahr": 1, "falsch": 0}


def _grammar(mark: str, group: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|\d+"
    return rf"[-+]?(?:(?:{whole})(?:{mark}\d+)?|{mark}\d+)(?:[eE][-+]?\d+)?"


# By decimal mark. "1,234" and "1.234" fit both.
SPELLINGS = {".": _grammar(r"\.", ",") + r"|[-+]?\d+\.(?:[eE][-+]?\d+)?", ",": _grammar(",", ".")}
_NUMBERS = {mark: re.compile(spelling) for mark, spelling in SPELLINGS.items()}
_NOT_FINITE = re.compile(r"[-+]?(?:nan|inf|infinity|∞)", re.I)
_MEASURE = re.compile(
    r"([-+]?)([$€£¥]?) ?([-+]?[.,]?\d(?:[\d.,' ]{0,30}\d)?) ?([^\d\s.,;|:_+-][^\d\s,;|]{0,7}[23]?)?"
)
_ORDINALS = ("st", "nd", "rd", "th")
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{MONTHS})[a-z]*"
_DATE = re.compile(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(?![\d.])|\d+:\d\d|\d\d?[ -]{_MONTH}\b|{_MONTH}[ -]\d", re.I
)
_COLOUR_CODES = re.compile(r"\x1b\[[\d;]*m")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")


def tidy(cell: str) -> str:
    """Without padding, line breaks, terminal colours and invisible characters."""
    if not cell.isprintable():
        cell = _INVISIBLE.sub("", _COLOUR_CODES.sub("", cell))
    return unicodedata.normalize("NFC", " ".join(cell.split()))


def plain(cell: str) -> str:
    """With ordinary digits and spaces, and any minus sign in front."""
    cell = unicodedata.normalize("NFKC", tidy(cell)).replace("−", "-")
    if cell.startswith("(") and cell.endswith(")") and cell[1:2].isdigit():
        return "-" + cell[1:-1]
    return "-" + cell[:-1] if cell.endswith("-") and cell[0].isdigit() else cell


def readings(text: str) -> dict[str, float]:
    """The value of a `plain` cell under each decimal mark that it fits."""
    return {
        mark: float(re.sub(rf"[^\deE+{mark}-]", "", text).replace(",", "."))
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(text)
    }


def split_unit(text: str) -> tuple[str, str]:
    """A `plain` cell such as "3.5 kg" or "$12" as its number and its unit, which may be empty."""
    match = _MEASURE.fullmatch(text)
    if not match or not (match[2] or match[4]) or match[4] in _ORDINALS:
        return text, ""
    return match[1] + match[3], match[2] + (match[4] or "")


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> str:
    text = plain(cell)
    if text.lower() in GAPS:
        return MISSING
    if _NOT_FINITE.fullmatch(text) or any(pattern.fullmatch(text) for pattern in _NUMBERS.values()):
        return NUMBER
    if _DATE.match(text):
        return DATE
    return MEASURE if split_unit(text)[1] else TEXT
