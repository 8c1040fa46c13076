"""Which columns of a table are the inputs and the targets of a model that exists."""

from collections.abc import Sequence

from midge.data.categories import source_columns
from midge.data.cells import NUMBER
from midge.data.names import TARGET_NAMES
from midge.data.reading import Reading
from midge.data.tables.choosing import find_all, names_of, usual_inputs, usual_target
from midge.data.tables.column import Column
from midge.data.tables.order import are_distinct_and_whole
from midge.data.tables.table import Table, is_unnamed, unnamed
from midge.data.targets import fold, match_labels
from midge.errors import MidgeError, counted, listed


def match_columns(table: Table, reading: Reading) -> tuple[list[Column], list[Column]]:
    """A model's inputs and targets: by name if both sides have names, or else by position."""
    columns, targets = source_columns(reading.input_names, reading.categories), reading.target_names
    labels, need_targets, with_text = reading.labels, reading.need_targets, bool(reading.categories)
    named = not all(map(is_unnamed, columns))
    if named and table.has_header:
        inputs = find_all(table, columns)
        return inputs, (find_all(table, targets) or [usual_target(table, inputs)]) if need_targets else []

    size = len(columns) or reading.size
    if columns and not named and targets:
        by_place = {unnamed(i): column for i, column in enumerate(table.columns)}
        by_place |= {} if table.has_header else {column.name: column for column in table.columns}
        if all(name in by_place for name in (*columns, *targets)):
            inputs, outputs = ([by_place[name] for name in names] for names in (columns, targets))
            if not need_targets:
                _refuse_shift(table, inputs, outputs, labels)
            return inputs, outputs if need_targets else []

    def fit(inputs: list[Column]) -> bool:
        return len(inputs) == size and (with_text or all(column.kind == NUMBER for column in inputs))

    if not need_targets and fit(table.columns):
        return table.columns, []
    outputs = [c for c in table.columns if fold(c.name) in map(fold, targets)] if table.has_header else []
    if need_targets and not outputs:
        outputs = table.columns[-len(targets) :] if len(targets) > 1 else [usual_target(table)]
    outputs = outputs or [c for c in table.columns if fold(c.name) in TARGET_NAMES]
    inputs = [column for column in table.columns if column not in outputs]
    if not fit(inputs):
        inputs = usual_inputs(table, outputs, with_text=with_text).inputs
    if size and not outputs and len(inputs) == size + max(len(targets), 1):
        inputs, outputs = inputs[:size], inputs[size:]
        _refuse_shift(table, inputs, outputs, labels)
        table.notes.append(f"took {listed(names_of(outputs))} for the target, not an input")
    if size and len(inputs) != size:
        raise MidgeError(
            f"{table.path} has {counted(len(inputs), 'input column')} ({listed(names_of(inputs))}) "
            f"but the model takes {size}" + (f": {listed(columns)}" if named else "")
        )
    return inputs, outputs if need_targets else []


def _refuse_shift(table: Table, inputs: list[Column], spare: list[Column], labels: Sequence[str]) -> None:
    """The `spare` columns may be the targets. Or they are inputs, pushed along by an id in front."""
    first = inputs[0]
    if first is not table.columns[0] or any(column.kind != NUMBER for column in spare):
        return
    if labels and len(spare) == 1:
        filled = spare[0].labels[spare[0].labels != ""]
        is_doubtful = bool((match_labels(filled[:, None], labels) < 0).any())
    else:
        is_doubtful = first.kind == NUMBER and are_distinct_and_whole(first.numbers.values)
    if is_doubtful:
        raise MidgeError(
            f"{table.path} has {len(table.columns)} columns but the model takes {len(inputs)}, and "
            f"{first.name} or {spare[-1].name} could be the spare one: remove it, or add a header"
        )
