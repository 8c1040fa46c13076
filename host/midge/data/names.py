"""What the name of a column says about it."""

import re

TARGET_NAMES = ("label", "labels", "target", "class")

_ROW_NUMBER = re.compile(
    r"#|n°|nº|№|no|nr|n|i|num|number|idx|index|row|line|sample|serial|obs|observation|record|entry|seq|lfd(?: nr)?|"
    r"unnamed \d+|(?:.+ )?id|(?:row|sample|record|serial|sr|s|sl|line) (?:no|nr|num|number|index)"
)
_PERSON = re.compile(
    r"(?:subject|patient|participant|volunteer|(?:person|user|speaker)(?= ))(?: (?:id|no|number|name))?"
)
_DATE = re.compile(r"(?:.+ )?(?:date|datetime|timestamp|time stamp|datum|fecha)(?: .+)?")
_UNIT = r"(?: (?:ms|us|μs|ns|s|sec))?"
_CLOCK = re.compile(r"(?:ts|ticks?|millis|micros|uptime)" + _UNIT)
_DURATION = re.compile(r"(?:t|time|ms|us|seconds(?: elapsed)?|elapsed|zeit|temps)" + _UNIT)


def words(name: str) -> str:
    """The same for PassengerId, passenger_id and Passenger ID."""
    return " ".join(re.findall(r"[^\W_]+°?|[#№]", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def names_row_numbers(name: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(words(name)))


def names_people(name: str) -> bool:
    return bool(_PERSON.fullmatch(words(name)))


def names_date(name: str) -> bool:
    return bool(_DATE.fullmatch(words(name)))


def names_clock(name: str) -> bool:
    """Whether it is a board's own clock. Plain "time" may as well be how long something has cooled."""
    return bool(_CLOCK.fullmatch(words(name)))


def names_time(name: str) -> bool:
    return names_date(name) or names_clock(name) or bool(_DURATION.fullmatch(words(name)))
