"""What a program on the board sees of a model."""

from ast import literal_eval
from dataclasses import replace

import numpy as np
import pytest

from midge.data.categories import Category
from midge.exporter import build_module
from rig import rp2040
from support import tasks

ATTEMPT = """
def attempt(call):
    try:
        print(call())
    except Exception as error:
        print(type(error).__name__)
"""


def attempts(run, model, setup, *calls):
    script = f"{ATTEMPT}import m\nmodel = m.load()\n{setup}\n" + "".join(
        f"attempt(lambda: {c})\n" for c in calls
    )
    return run(script, m=model)


def test_xor(run):
    model = tasks.xor()[0]
    script = """
import m
model = m.load()
for row in (0, 0), (0, 1), (1, 0), (1, 1):
    model.input[0], model.input[1] = row
    label = model.labels[model.classify()]
    print((label, list(model.predict()), [s * k for s, k in zip(model.scores, model.scales)], model.clipped))
"""
    found = [literal_eval(line) for line in run(script, m=model)]
    expected = model.run(np.array([[0, 0], [0, 1], [1, 0], [1, 1]])).outputs
    assert [row[0] for row in found] == ["0", "1", "1", "0"]
    for (_, outputs, scaled, clipped), wanted in zip(found, expected, strict=True):
        assert outputs == scaled == pytest.approx(wanted, rel=1e-6) and not clipped
        assert sum(outputs) == pytest.approx(1)


def test_any_sequence_of_numbers_is_converted_to_floats(run):
    given = [
        "[1, 0]",
        "(1.0, False)",
        "b'\\1\\0'",
        "range(1, -1, -1)",
        "memoryview(array('f', [9, 1, 0]))[1:]",
    ]
    given += [f"array({typecode!r}, [1, 0])" for typecode in "bBhHiIf"]
    model = tasks.xor()[0]
    found = attempts(
        run, model, "", *(f"model.classify([0, 0]) or model.classify({x}) and model.scores[1]" for x in given)
    )
    assert found == [str(model.run(np.array([[1, 0]])).scores[0, 1])] * len(given)


def test_any_sequence_of_whole_numbers_is_converted_to_bytes(run):
    model, x, _ = tasks.digits()
    given = [
        "row",
        "bytes(row)",
        "bytearray(row)",
        "memoryview(bytes([9] + row))[1:]",
        "[float(v) for v in row]",
    ]
    given += [f"array({typecode!r}, row)" for typecode in "bBhHif"]
    calls = (f"[model.classify(bytes(64)), model.classify({x}), list(model.scores)][2]" for x in given)
    found = attempts(run, model, f"row = {x[3].tolist()}", *calls)
    assert found == [str(model.run(x[3:4]).scores[0].tolist())] * len(given)


def test_what_bytes_cannot_hold_is_refused(run):
    refusals = {
        "[256] * 64": "ValueError",
        "[-1] * 64": "ValueError",
        "[0.5] * 64": "ValueError",
        "[1 << 40] * 64": "ValueError",
        "[float('nan')] * 64": "ValueError",
        "array('b', [-1] * 64)": "ValueError",
        "array('h', [0] * 32)": "ValueError",  # as many bytes as the right array
        "bytes(63)": "ValueError",
        "array('B', [0] * 65)": "ValueError",
        "'a' * 64": "TypeError",
        "[None] * 64": "TypeError",
        "7": "TypeError",
        "0.5": "TypeError",
        "bytes(64), bytes(64)": "TypeError",
    }
    found = attempts(run, tasks.digits()[0], "", *(f"model.classify({x})" for x in refusals))
    assert found == list(refusals.values())


def test_infinity_saturates_and_nan_raises(run):
    model = tasks.xor()[0]
    calls = [
        f"(model.classify(array('f', {x})), model.clipped)" for x in ("[inf, -inf]", "[0, nan]", "[1, 0]")
    ]
    found = attempts(run, model, "inf, nan = float('inf'), float('nan')", *calls, "model.predict([-nan, 0])")
    assert found == ["(1, True)", "ValueError", "(1, False)", "ValueError"]


def test_an_argument_is_left_as_it_was_and_may_be_named(run):
    setup = "x, whole = array('f', [1, 0]), array('i', [1, 0])"
    calls = "model.classify(x=x)", "model.classify(whole)", "list(x), list(whole)", "model.classify(y=x)"
    found = attempts(run, tasks.xor()[0], setup, *(f"({call})" for call in calls))
    assert found == ["1", "1", "([1.0, 0.0], [1, 0])", "TypeError"]


def test_the_input_cannot_be_replaced_or_resized(run):
    calls = "setattr(model, 'input', array('f', [1, 0]))", "model.input.append(0)", "model.classify()"
    assert attempts(run, tasks.xor()[0], "", *calls) == ["AttributeError", "None", "ValueError"]


def test_two_loads_share_nothing(run):
    calls = "model.classify([1, 0])", "other.classify([0, 0])", "model.scores[1] > other.scores[1]"
    assert attempts(run, tasks.xor()[0], "other = m.load()", *calls) == ["1", "0", "True"]


@pytest.mark.parametrize("count", [2, 40])
def test_names_stay_text(run, count):
    names = ("');print(1)#\n", 'größe \\ """ 温度 🙂', *map(str, range(count - 2)))
    for columns in names, (names[0].strip(), *names[1:]):
        model = replace(tasks.xor()[0], labels=names[:2], columns=columns)
        script = "import m\nfor names in m.load().labels, m.columns: print([list(name.encode()) for name in names])"
        found = [tuple(bytes(name).decode() for name in literal_eval(line)) for line in run(script, m=model)]
        assert found == [names[:2], columns]


def test_categories_give_each_value_its_place_and_stay_text(run):
    mode = Category("mo'de", ('e"co\n', "größe"))
    model = replace(tasks.xor()[0], columns=mode.inputs[::-1], categories=(mode,))
    script = f"import m\nprint(m.categories == {ascii({mode.column: dict(zip(mode.values, (1, 0), strict=True))})})"
    assert run(script, m=model) == ["True"]


def test_bytecode_works_again_after_an_exception_inside_it():
    model, x, _ = tasks.digits()
    script = f"""
import m
model = m.load()
x = bytes({x[0].tolist()})
scores = model.scores[:]
model.scores[:] = scores[:0]
try:
    model.classify(x)
except IndexError:  # where Ctrl-C would raise
    model.scores.extend(scores)
    print(model.classify(x))
"""
    found = rp2040.run(script, {"m.mpy": build_module(model, None, "m").mpy})
    assert int(found) == model.run(x[:1]).classes[0]
