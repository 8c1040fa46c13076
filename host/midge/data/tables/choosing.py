"""Which columns of a table are its targets and its inputs."""

import difflib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from midge.data.cells import DATE, MISSING, NO_LABEL, NUMBER, TEXT, kind_of
from midge.data.names import TARGET_NAMES, names_people, names_row_numbers, words
from midge.data.reading import Names
from midge.data.tables.column import Column
from midge.data.tables.order import ROW_NUMBERS, TIMES, Order, counts_in_ones, order_in
from midge.data.tables.table import Table, unnamed
from midge.data.targets import CLASSIFICATION, FEW_VALUES, fold
from midge.errors import MidgeError, listed, require


@dataclass
class Choice:
    """The inputs among a table's columns."""

    inputs: list[Column]
    # Left out as bookkeeping, and as the target in words, which they may not be.
    doubtful: Sequence[Column] = ()
    copies: Sequence[Column] = ()


def names_of(columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)


def find_all(table: Table, names: Names) -> list[Column]:
    if not names:
        return []
    if isinstance(names, str):
        names = [names] if fold(names) in map(fold, names_of(table.columns)) else names.split(",")
    indexes: dict[Callable[[str], str], dict[str, list[Column]]] = {str: {}, fold: {}, words: {}}
    for spell, index in indexes.items():  # from the strictest spelling to the loosest
        for column in table.columns:
            index.setdefault(spell(column.name), []).append(column)
    found = []
    for name in names:
        matches = next(filter(None, (index.get(spell(name)) for spell, index in indexes.items())), None)
        if not matches:
            close = difflib.get_close_matches(name, names_of(table.columns), 1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {listed(names_of(table.columns), 16)}"
            raise MidgeError(f"{table.path} has no column {name!r}: {hint}")
        if len(matches) > 1:
            raise MidgeError(
                f"{table.path} has {len(matches)} columns named {name!r}: give each its own name"
            )
        found.append(matches[0])
    for column, count in Counter(found).items():
        require(count <= 1, f"the column {column.name!r} of {table.path} is chosen twice")
    return found


def usual_target(table: Table, inputs: Sequence[Column] = ()) -> Column:
    """The column named as a target, or else the last."""
    taken = set(inputs)
    others = [column for column in table.columns if column not in taken] or table.columns
    # In the middle of a table, "class" is as often an input: a passenger's, say.
    named = [
        column
        for column in others
        if fold(column.name) in TARGET_NAMES
        and (fold(column.name) != "class" or column in (others[0], others[-1]))
    ]
    target = (named or others)[-1]
    order = order_of(table, target)
    if target.kind == MISSING or (order and order.certain):
        holds = f"holds {order.what}" if order else "is empty"
        raise MidgeError(
            f"{table.path}: column {target.name!r} {holds}: name the one to predict with --target"
        )
    return target


def usual_group(table: Table, taken: Sequence[Column]) -> list[Column]:
    """The first column that tells people, or many machines, apart. Later rows will come from others."""
    for column in (column for column in table.columns if column not in taken):
        name, is_text = words(column.name), column.kind == TEXT
        # As numbers, "user" may be a processor's load and "can id" a measurement.
        are_people = names_people(name) or (is_text and name in ("person", "user"))
        if are_people or (is_text and name.endswith(" id")):
            count = len(set(column.labels))
            if (2 if are_people else FEW_VALUES) < count <= len(table.lines) / 2 and column.labels.all():
                return [column]
    return []


def usual_inputs(
    table: Table,
    targets: Sequence[Column],
    subject: Sequence[Column] = (),
    with_text: bool = False,
    series: bool = False,
) -> Choice:
    """The measurements among the other columns, and the categories too if `with_text`.

    In a `series` of samples, a first column that counts is no sensor's.
    """
    others = [column for column in table.columns if column not in (*targets, *subject)]
    reasons = {column: _why_unusable(column, with_text) for column in others}
    usable = [column for column in others if not reasons[column]]
    orders = {column: order for column in usable if (order := order_of(table, column))}
    if series and usable[:1] == table.columns[:1] and counts_in_ones(usable[0].numbers.values):
        orders.setdefault(usable[0], Order(ROW_NUMBERS, certain=True))
    if len(orders) == len(usable):  # A lone input is meant as one, however evenly it is spaced.
        certain = {column: order for column, order in orders.items() if order.certain}
        orders = certain if len(certain) < len(usable) else {}
    reasons |= {column: order.what for column, order in orders.items()}
    texts = [column for column in usable if column.kind == TEXT]
    copies = [column for column in texts if len(targets) == 1 and _repeats(column, targets[0])]
    copies = copies if len(copies) < len(usable) - len(orders) else []
    reasons |= dict.fromkeys(copies, "the target in other words")
    dropped = [f"{column.name} ({reason})" for column, reason in reasons.items() if reason]
    if len(dropped) == len(others):
        detail = f"{listed(dropped)} cannot be used" if dropped else "it has no column beside the target"
        raise MidgeError(f"{table.path} has no inputs: {detail}")
    if dropped:
        table.notes.append(f"dropped {listed(dropped, 16)}; --columns chooses the inputs")
    inputs = [column for column in others if not reasons[column]]
    return Choice(inputs, [column for column, order in orders.items() if not order.certain], copies)


def order_of(table: Table, column: Column) -> Order | None:
    """What a column is, if it numbers or dates the rows."""
    if column.kind != NUMBER:
        return Order(TIMES, certain=True) if column.kind == DATE else None
    if column.name != unnamed(0):
        return order_in(column.name, column.numbers.values)
    if table.has_header:  # pandas and R leave the header blank above their row numbers
        return order_in("row", column.numbers.values)
    if counts_in_ones(column.numbers.values):
        return Order(ROW_NUMBERS, certain=False)
    return order_in(column.name, column.numbers.values)


def _why_unusable(column: Column, with_text: bool) -> str | None:
    if column.kind == NUMBER:
        values, damage, _ = column.numbers
        return "mostly empty" if not damage and 2 * np.isnan(values).sum() > len(values) else None
    if column.kind != TEXT or not with_text:
        return {MISSING: "empty", DATE: TIMES}.get(column.kind, "text")
    counts = Counter(column.cells())
    if sum(counts.pop(gap, 0) for gap in NO_LABEL) > counts.total():
        return "mostly empty"
    # The share of rows whose value is seen once is about the chance that a later row has a new one.
    is_free = 4 * list(counts.values()).count(1) > counts.total()
    if is_free or (names_row_numbers(column.name) and len(counts) > FEW_VALUES):
        return "free text or names"
    return "always the same" if len(counts) == 1 else None


def _repeats(text: Column, other: Column) -> bool:
    """Whether the two correspond one to one, as a species' name does with its number. That gives the answer away."""
    values, others = text.labels.tolist(), other.cells()
    return len(set(values)) == len(set(others)) == len(set(zip(values, others, strict=True)))


def holds_labels(table: Table, column: Column, task: str | None) -> bool:
    """Whether a target is text. "0" to "9" with "A" and "B" is; numbers with a stray word are damaged."""
    if not column.has_words:
        return column.kind == MISSING
    counts = Counter(filter(None, column.labels.tolist()))
    rows = counts.total()
    if column.kind != NUMBER:
        if task is None and rows >= 20 and len(counts) > 0.9 * rows:
            raise MidgeError(
                f"{table.path}: nearly every row has its own text in {column.name!r}: "
                "name the column to predict with --target"
            )
        return True
    if task == CLASSIFICATION or (column.numbers.unit and len(counts) <= min(FEW_VALUES, rows / 2)):
        return True
    if column.numbers.unit and not column.numbers.damage:
        return False
    rarest = min((count for text, count in counts.items() if kind_of(text) != NUMBER), default=0)
    only_words = not column.numbers.unit and not any(kind_of(text) == NUMBER for text in counts)
    fractions = any(kind_of(text) == NUMBER and not text.lstrip("+-").isdigit() for text in counts)
    common = rarest >= max(2, rows / len(counts) / 4) and len(counts) <= 64 and not fractions
    return only_words or common
