"""From a table's columns to examples: which are inputs, which are targets, and which rows are whole."""

import difflib
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from midge.data.categories import Category
from midge.data.cells import DATE, MISSING, NUMBER, kind_of
from midge.data.column import Column
from midge.data.dataset import Dataset
from midge.data.missing import GivenMissing
from midge.data.roles import TARGET_NAMES, bookkeeping, words
from midge.data.table import Table, is_unnamed, unnamed
from midge.data.targets import CLASSIFICATION, REGRESSION, choose_targets, fold, match_labels
from midge.errors import MidgeError, counted, listed

Names = str | Sequence[str] | None

# Narrower than for numbers: "none" and "-" are good labels.
NO_LABEL = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"})
_FLAG_NAMES = frozenset({*TARGET_NAMES, "anomaly", "is anomaly", "fault", "outlier"})


def training_table(
    table: Table,
    target: Names,
    columns: Names,
    task: str | None,
    group: str | None = None,
    missing: GivenMissing = None,
    series: bool = False,
) -> Dataset:
    inputs = _find_all(table, columns)
    targets = _find_all(table, target) or [_usual_target(table, inputs)]
    for column in set(inputs) & set(targets):
        raise MidgeError(f"{column.name!r} is both an input and the target: check --columns and --target")
    inputs = inputs or _usual_inputs(table, targets)
    for name, count in Counter(column.name for column in inputs + targets).items():
        if count > 1:
            raise MidgeError(f"{table.path} has {count} columns named {name!r}: give each its own name")

    as_text = len(targets) == 1 and task != REGRESSION and _holds_labels(table, targets[0], task)
    x = _matrix(table, inputs, np.float32)
    values = _labels(targets[0]) if as_text else _matrix(table, targets, np.float64)
    whole = _whole_rows(table, inputs + targets, x, values)
    if 2 * whole.sum() < len(whole):
        worst = max(inputs + targets, key=lambda column: sum(kind_of(c) == MISSING for c in column.cells()))
        raise MidgeError(
            f"{table.path}: {(~whole).sum():,} of {len(whole):,} rows have a missing cell, most often in "
            f"{worst.name!r}: fill them in, or choose other inputs with --columns"
        )
    names = _names(targets)
    chosen = choose_targets(
        values[whole], task, f"{table.path}: column {listed([repr(name) for name in names])}", names
    )
    used = f"used {counted(int(whole.sum()), 'row')} and {counted(len(inputs), 'input')}"
    return Dataset(
        x if whole.all() else x[whole],
        chosen.y,
        chosen.labels,
        names,
        _names(inputs),
        chosen.task,
        chosen.soft,
        kept=whole,
        notes=(f"{used}: {listed(_names(inputs), 16)}; the target is {listed(names)}", *table.notes),
    )


def matched_table(
    table: Table,
    columns: Sequence[str],
    targets: Sequence[str],
    labels: Sequence[str],
    need_targets: bool,
    skip_incomplete: bool,
    size: int | None,
    categories: Sequence[Category] = (),
    missing: GivenMissing = None,
) -> Dataset:
    """The table's columns in a model's order."""
    inputs, outputs = _match(table, columns, targets, need_targets, size)
    x = _matrix(table, inputs, np.float32)
    values = None
    if need_targets:
        as_text = bool(labels) and len(outputs) == 1 and (outputs[0].has_words or _are_words(labels))
        values = _labels(outputs[0]) if as_text else _matrix(table, outputs, np.float64)
    elif not skip_incomplete and np.isnan(x).any():
        row, index = np.argwhere(np.isnan(x))[0]
        raise MidgeError(
            f"{table.path}, line {table.lines[row]}: column {inputs[index].name!r} has no value: "
            "fill it in or remove the row"
        )
    whole = _whole_rows(table, inputs + outputs, x, values)
    y, task = None, None
    if values is not None and labels:
        y, task = match_labels(values[whole], labels), CLASSIFICATION
        if y.min() < 0:
            row = int(np.flatnonzero(whole)[y.argmin()])
            raise table.fault(outputs[0], row, f"is not one of the model's labels ({listed(labels)})")
    elif values is not None:
        y, task = values[whole].astype(np.float32), REGRESSION
    names = tuple(columns) or _names(inputs)
    return Dataset(
        x[whole], y, tuple(labels), tuple(targets), names, task, kept=whole, notes=tuple(table.notes)
    )


def labelled_table(
    table: Table,
    target: Names,
    columns: Names,
    size: int | None,
    group: str | None = None,
    missing: GivenMissing = None,
    categories: Sequence[Category] = (),
) -> tuple[Dataset, np.ndarray | None]:
    """The inputs, and their labels if a column is named so. With `size`, `columns` and `target` are a model's."""
    named = [column for column in table.columns if words(column.name) in _FLAG_NAMES]
    if size:
        inputs = _match(table, split_names(columns), split_names(target), False, size)[0]
        named += [column for column in table.columns if fold(column.name) in map(fold, split_names(target))]
    else:
        inputs, named = _find_all(table, columns), _find_all(table, target) or named
    outputs = [column for column in named if column not in inputs][-1:]
    inputs = inputs or _usual_inputs(table, outputs)
    x, values = _matrix(table, inputs, np.float32), None
    if outputs:
        values = _labels(outputs[0]) if outputs[0].has_words else _matrix(table, outputs, np.float64)
    whole = _whole_rows(table, inputs + outputs, x, values)
    used = f"used {counted(int(whole.sum()), 'row')} of {listed(_names(inputs), 16)}"
    data = Dataset(
        x[whole], None, (), _names(outputs), _names(inputs), kept=whole, notes=(used, *table.notes)
    )
    return data, None if values is None else values[whole]


def split_names(names: Names) -> list[str]:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else list(names or ())


def _names(columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)


def _are_words(labels: Sequence[str]) -> bool:
    return any(kind_of(label) != NUMBER for label in labels)


def _find_all(table: Table, names: Names) -> list[Column]:
    if not names:
        return []
    if isinstance(names, str):
        names = [names] if fold(names) in map(fold, _names(table.columns)) else names.split(",")
    spellings: list[Callable[[str], str]] = [str, fold, words]
    indexes: list[dict[str, list[Column]]] = [{} for _ in spellings]
    for spell, index in zip(spellings, indexes, strict=True):
        for column in table.columns:
            index.setdefault(spell(column.name), []).append(column)
    found = []
    for name in names:
        matches = next((i[s(name)] for s, i in zip(spellings, indexes, strict=True) if s(name) in i), None)
        if not matches:
            close = difflib.get_close_matches(name, _names(table.columns), 1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {listed(_names(table.columns), 16)}"
            raise MidgeError(f"{table.path} has no column {name!r}: {hint}")
        if len(matches) > 1:
            raise MidgeError(
                f"{table.path} has {len(matches)} columns named {name!r}: give each its own name"
            )
        found.append(matches[0])
    for column, count in Counter(found).items():
        if count > 1:
            raise MidgeError(f"the column {column.name!r} of {table.path} is chosen twice")
    return found


def _usual_target(table: Table, inputs: Sequence[Column] = ()) -> Column:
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
    if target.kind in (MISSING, DATE):
        holds = "is empty" if target.kind == MISSING else "holds dates"
        raise MidgeError(
            f"{table.path}: column {target.name!r} {holds}: name the one to predict with --target"
        )
    return target


def _usual_inputs(table: Table, targets: Sequence[Column]) -> list[Column]:
    others = [column for column in table.columns if column not in targets]
    reasons = {column: _why_not_numbers(column) for column in others}
    numeric = [column for column in others if not reasons[column]]
    # pandas and R leave the header blank above their row numbers.
    names = {c: "row" if table.has_header and c.name == unnamed(0) else c.name for c in numeric}
    orders = {c: bookkeeping(names[c], c.numbers.values, c is table.columns[0]) for c in numeric}
    if not all(orders.values()):  # a lone input is meant as one, however evenly it is spaced
        reasons |= orders
    dropped = [f"{column.name} ({reason})" for column, reason in reasons.items() if reason]
    if len(dropped) == len(others):
        detail = f"{listed(dropped)} cannot be used" if dropped else "it has no column beside the target"
        raise MidgeError(f"{table.path} has no inputs: {detail}")
    if dropped:
        table.notes.append(f"dropped {listed(dropped, 16)}; --columns chooses the inputs")
    return [column for column in others if not reasons[column]]


def _why_not_numbers(column: Column) -> str | None:
    if column.kind != NUMBER:
        return {MISSING: "empty", DATE: "dates or times"}.get(column.kind, "text")
    values, damage, _ = column.numbers
    return "mostly empty" if not damage and 2 * np.isnan(values).sum() > len(values) else None


def _holds_labels(table: Table, column: Column, task: str | None) -> bool:
    """Whether a target is text. "0" to "9" with "A" and "B" is; numbers with a stray word are damaged."""
    if not column.has_words:
        return column.kind == MISSING
    counts = Counter(text for text in column.texts() if text not in NO_LABEL)
    rows = counts.total()
    if column.kind != NUMBER:
        if task is None and rows >= 20 and len(counts) > 0.9 * rows:
            raise MidgeError(
                f"{table.path}: nearly every row has its own text in {column.name!r}: "
                "name the column to predict with --target"
            )
        return True
    rarest = min((count for text, count in counts.items() if kind_of(text) != NUMBER), default=0)
    only_words = not any(kind_of(text) == NUMBER for text in counts)
    if column.numbers.unit:
        return task == CLASSIFICATION or (len(counts) <= 20 and rows >= 2 * len(counts))
    fractions = any(kind_of(text) == NUMBER and not text.lstrip("+-").isdigit() for text in counts)
    common = rarest >= max(2, rows / len(counts) / 4) and len(counts) <= 64 and not fractions
    return only_words or common


def _labels(column: Column) -> np.ndarray:
    texts = column.texts()
    texts[[text in NO_LABEL for text in texts]] = ""
    return texts[:, None]


def _matrix(table: Table, columns: Sequence[Column], dtype: type) -> np.ndarray:
    return np.ascontiguousarray(np.array([table.numbers(column) for column in columns], dtype).T)


def _whole_rows(table: Table, columns: Sequence[Column], x: np.ndarray, y: np.ndarray | None) -> np.ndarray:
    gaps = np.isnan(x)
    if y is not None:
        gaps = np.hstack([gaps, y == "" if y.dtype == object else np.isnan(y)])
    whole = ~gaps.any(axis=1)
    where = listed([columns[i].name for i in np.flatnonzero(gaps.any(axis=0)).tolist()])
    if not whole.any():
        raise MidgeError(f"{table.path} has no complete row: cells are missing in {where}")
    if not whole.all():
        lines = table.lines[~whole].tolist()
        table.notes.append(
            f"skipped {counted(len(lines), 'row')} with a missing cell in {where}: line {listed(lines)}"
        )
    return whole


def _match(
    table: Table, columns: Sequence[str], targets: Sequence[str], need_targets: bool, size: int | None
) -> tuple[list[Column], list[Column]]:
    """A model's inputs and targets: by name if both sides have names, or else by position."""
    named = not all(map(is_unnamed, columns))
    if named and table.has_header:
        inputs = _find_all(table, columns)
        return inputs, (_find_all(table, targets) or [_usual_target(table, inputs)]) if need_targets else []

    size = len(columns) or size
    if columns and not named and targets:
        by_place = {unnamed(i): column for i, column in enumerate(table.columns)}
        by_place |= {} if table.has_header else {column.name: column for column in table.columns}
        if all(name in by_place for name in (*columns, *targets)):
            return [by_place[name] for name in columns], [by_place[name] for name in targets if need_targets]
    if not need_targets and len(table.columns) == size and all(c.kind == NUMBER for c in table.columns):
        return table.columns, []
    outputs = [c for c in table.columns if fold(c.name) in map(fold, targets)] if table.has_header else []
    if need_targets and not outputs:
        outputs = table.columns[-len(targets) :] if len(targets) > 1 else [_usual_target(table)]
    outputs = outputs or [c for c in table.columns if fold(c.name) in TARGET_NAMES]
    inputs = [column for column in table.columns if column not in outputs]
    if len(inputs) != size or any(column.kind != NUMBER for column in inputs):
        inputs = _usual_inputs(table, outputs)
    if size and not outputs and len(inputs) == size + max(len(targets), 1):
        table.notes.append(f"took {listed(_names(inputs[size:]))} for the target, not an input")
        inputs = inputs[:size]
    if size and len(inputs) != size:
        raise MidgeError(
            f"{table.path} has {counted(len(inputs), 'input column')} ({listed(_names(inputs))}) "
            f"but the model takes {size}" + (f": {listed(columns)}" if named else "")
        )
    return inputs, outputs if need_targets else []
