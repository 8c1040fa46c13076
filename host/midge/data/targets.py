"""From the values to be predicted to a task, its labels and `y`."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from midge.data.cells import tidy
from midge.errors import MidgeError, listed

CLASSIFICATION, REGRESSION = "classification", "regression"
FEW_VALUES = 20
MANY_VALUES = 50
MAX_CLASSES = 1000

_WORD = re.compile(r"[^\W\d_]{3}|^(?:ok|on|no|up|go)$", re.I)


class Targets(NamedTuple):
    task: str
    y: np.ndarray
    labels: tuple[str, ...] = ()
    soft: np.ndarray | None = None
    notes: tuple[str, ...] = ()


def fold(name: str) -> str:
    """A label or column name without the differences that people do not mean: case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def choose_targets(values: np.ndarray, task: str | None, what: str, names: Sequence[str] = ()) -> Targets:
    """`values` is (rows, targets), text or finite numbers; `what` names them in messages."""
    if task not in (None, CLASSIFICATION, REGRESSION):
        raise MidgeError(f"--task must be {CLASSIFICATION} or {REGRESSION}, not {task!r}")
    is_text = values.dtype.kind in "UO"
    if is_text and (task == REGRESSION or values.shape[1] > 1):
        raise MidgeError(f"{what} holds text, but regression and several targets need numbers")
    if values.shape[1] > 1:
        if task != REGRESSION and _are_probabilities(values):
            return _from_probabilities(values, task, names, what)
        if task == CLASSIFICATION:
            raise MidgeError(f"{what} has several columns, but its rows are not probabilities that sum to 1")
    elif is_text or (task or _guess_task(values[:, 0], what)) == CLASSIFICATION:
        return _classes(values[:, 0], what)
    return Targets(REGRESSION, values.astype(np.float32))


def match_labels(values: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """The index in a model's `labels` of each value, or -1. Several columns are the labels' probabilities."""
    if values.shape[1] > 1:
        if values.shape[1] != len(labels) or values.dtype.kind in "UO":
            raise MidgeError(
                f"the targets have {values.shape[1]} columns but the model has {len(labels)} labels"
            )
        return values.argmax(axis=1)
    names, inverse = _distinct(values[:, 0])
    index = {
        _spelt_as_number(label): i for i, label in enumerate(labels) if not np.isnan(label_number(label))
    }
    for word, places in _by_word(labels).items():
        if len(places) == 1 and _WORD.search(word):
            index[word] = places[0]
    exact = {label: i for i, label in enumerate(labels)}
    found = [
        exact.get(name, index.get(_as_word(name), index.get(_spelt_as_number(name), -1))) for name in names
    ]
    return np.array(found, np.int64)[inverse]


def number_label(value: float) -> str:
    return str(int(value)) if float(value).is_integer() and abs(value) < 2**63 else str(value)


def label_number(label: str) -> float:
    """NaN for a word."""
    try:
        return float(label)
    except ValueError:
        return np.nan


def _spelt_as_number(name: str) -> str:
    return name if np.isnan(number := label_number(name)) else number_label(number)


def _guess_task(values: np.ndarray, what: str) -> str:
    distinct = np.unique(values).astype(np.float64)
    count = len(distinct)
    whole = bool(np.all(distinct == np.round(distinct)))
    repeat = len(values) >= 2 * count or distinct.tolist() == [0, 1]
    if count == 1 or (whole and repeat and count <= FEW_VALUES):
        return CLASSIFICATION
    # A hundred classes are numbered without a gap from 0 or 1; so are some counts and scores.
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == count - 1 and count <= MAX_CLASSES
    if whole:
        unclear = count <= FEW_VALUES or (repeat and (count <= MANY_VALUES or numbered))
    else:
        unclear = repeat and count <= FEW_VALUES // 2
    if unclear:
        raise MidgeError(
            f"{what} has {count} distinct numbers in {len(values)} rows, which could be classes or amounts: "
            f"say which with --task {CLASSIFICATION} or --task {REGRESSION}"
        )
    return REGRESSION


def _distinct(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct values as labels, in order, and the index of each value among them."""
    if values.dtype.kind not in "UO":
        numbers, inverse = np.unique(values, return_inverse=True)
        return [number_label(number) for number in numbers], inverse
    texts = values.tolist()
    tidied = {text: tidy(text) for text in set(texts)}
    places = {label: i for i, label in enumerate(sorted(set(tidied.values()), key=_label_order))}
    index = {text: places[label] for text, label in tidied.items()}
    inverse = np.fromiter(map(index.__getitem__, texts), np.int64, len(texts))
    return list(places), inverse


def _label_order(label: str) -> tuple[int, str, str]:
    """Alphabetical, but with 2 before 10."""
    return (len(label) if label.isdecimal() else 2**31, fold(label), label)


def distinct_labels(values: np.ndarray) -> tuple[tuple[str, ...], np.ndarray, tuple[str, ...]]:
    """The labels in a column, each row's index among them, and notes on those that are spelt nearly alike."""
    names, rows = _distinct(values)
    counts = np.bincount(rows)
    labels: list[str] = []
    places, notes = np.empty(len(names), np.int64), []
    for members in _by_word(names).values():
        spellings = [names[i] for i in members]
        if len(members) > 1 and all(map(_is_plain_word, spellings)):
            places[members] = len(labels)
            labels.append(names[max(members, key=counts.__getitem__)])
            notes.append(f"read {listed(spellings)} as one word, {labels[-1]}")
        else:
            places[members] = len(labels) + np.arange(len(members))
            labels += spellings
            if len(members) > 1 and len(spellings[0]) > 1:
                notes.append(f"kept {listed(spellings)} apart: spell them alike if they mean the same")
    return tuple(labels), places[rows], tuple(notes)


def _as_word(label: str) -> str:
    """The same for high, HIGH, "high." and full-width letters."""
    return fold(unicodedata.normalize("NFKC", label)).removesuffix(".")


def _by_word(names: Sequence[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(_as_word(name), []).append(place)
    return places


def _is_plain_word(name: str) -> bool:
    """Case means nothing in cat, Cat and CAT. It does in symbols: a and A, CM7 and Cm7, mPa and MPa."""
    return bool(_WORD.search(name)) and name in (name.lower(), name.upper(), name.capitalize(), name.title())


def _classes(values: np.ndarray, what: str) -> Targets:
    labels, y, notes = distinct_labels(values)
    _check_class_count(labels, what)
    return Targets(CLASSIFICATION, y, labels, notes=notes)


def _check_class_count(labels: Sequence[str], what: str) -> None:
    if len(labels) < 2:
        raise MidgeError(f"{what} has a single class, {labels[0]!r}: training needs at least two")
    if len(labels) > MAX_CLASSES:
        raise MidgeError(
            f"{what} has {len(labels):,} classes and the limit is {MAX_CLASSES:,}: check --target and --task"
        )


def _are_probabilities(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and np.abs(values.sum(axis=1, dtype=np.float64) - 1).max() < 2e-3)


def _from_probabilities(values: np.ndarray, task: str | None, names: Sequence[str], what: str) -> Targets:
    labels = tuple(names) or tuple(str(i) for i in range(values.shape[1]))
    y = values.argmax(axis=1)
    one_hot = bool(np.all(values.max(axis=1) == 1))
    if names and task is None and not one_hot:  # in an array, such rows are soft targets by convention
        raise MidgeError(
            f"{what} holds fractions that sum to 1, which could be amounts or the probabilities of classes: "
            f"say which with --task {REGRESSION} or --task {CLASSIFICATION}"
        )
    _check_class_count([labels[i] for i in np.unique(y)] if one_hot else labels, what)
    return Targets(CLASSIFICATION, y, labels, None if one_hot else values.astype(np.float32))


def by_class(classes: np.ndarray) -> list[np.ndarray]:
    """The rows of each class, in order."""
    order = np.argsort(classes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
