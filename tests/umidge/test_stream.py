"""A stream's behaviour, on real MicroPython."""

import ast
import struct
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from midge.exporter import build_module
from midge.graph import features
from midge.model import make_model
from midge.simulator import stored_values
from rig import unix
from support.replay import replay, windows
from support.streams import chain, classifier

SERIES = (
    np.random.default_rng(0).integers(-120, 120, (200, 2)) * np.tile([1, 200, 30, 3], 5).repeat(10)[:, None]
)
PRELUDE = """\
import m
from array import array

def answers(stream, pushes):
    found = []
    for x in pushes:
        stream.push(x)
        while stream.update():
            found.append(list(stream.scores))
    return found

def complaint(action):
    try:
        action()
    except ValueError as error:
        return str(error)
"""


@cache
def small(typecode="h", framed=True):
    front = [features.Statistics(6, 2)] if framed else []
    return classifier(SERIES.astype(typecode), 32, front, (4,), 3)


def run(target, model, script):
    machine, architecture = target
    output = machine.run(PRELUDE + script, {"m.mpy": build_module(model, architecture, "m").mpy})
    return [ast.literal_eval(line) for line in output.splitlines()]


def scores(model, series, hop=8):
    return model.run(windows(series, model.window, hop)).scores.tolist()


@pytest.mark.parametrize("typecode", "hf")
def test_every_form_of_push_gives_the_same_answers(target, typecode):
    series = SERIES[:72]
    script = f"rows = {series.tolist()}\nflat = sum(rows, [])\n"
    for pushes, options in [
        ("rows", ""),
        (f"[array({typecode!r}, flat[at : at + 8]) for at in range(0, 144, 8)]", "block=4"),
        ("[array('i', flat[at : at + 14]) for at in range(0, 144, 14)]", "block=4"),
        ([struct.pack(">2h", *row) for row in series], "format='>2h'"),
        ([struct.pack("<xxhxxh", *row) for row in series], "format='<2xh2xh'"),
        ([series[at : at + 5].astype("<h").tobytes() for at in range(0, 72, 5)], "format='<hh', block=5"),
    ]:
        script += f"print(answers(m.stream({options}), {pushes}))\n"
    script += """
stream = m.stream()
def stored():
    for stream.input[0], stream.input[1] in rows:
        stream.push()
        yield ()
print(answers(stream, stored()))
"""
    assert run(target, small(typecode), script) == [scores(small(typecode), series)] * 7


def test_bytes_keep_their_signs(target):
    series = np.random.default_rng(1).integers([0, -128, 0], [65536, 128, 256], (40, 3))
    model = classifier(series.astype("f"), 16, [], (3,), 2)
    pushes = [struct.pack(">HbB", *row) for row in series]
    assert run(target, model, f"print(answers(m.stream(format='>HbB'), {pushes}))") == [
        scores(model, series, 4)
    ]


@pytest.mark.parametrize("front", [features.log_spectrum(8, 4), features.Statistics(2, 4)])
def test_single_numbers_at_any_hop_with_frames_that_overlap_or_not(front):
    series = SERIES[:, :1]
    model = classifier(series.astype("h"), 31, [front], (3,), 2)
    script = "".join(
        f"print(answers(m.stream(hop={hop}), {series.ravel().tolist()}))\n" for hop in (4, 7, 12, 31)
    )
    *found, complaint = run(
        (unix, None), model, script + "print(repr(complaint(lambda: m.stream().push(40000))))"
    )
    assert found == [scores(model, series, hop) for hop in (4, 7, 12, 31)]
    assert "cannot hold 40000" in complaint


@pytest.mark.parametrize("framed", [True, False])
def test_an_overrun_is_counted_and_no_window_spans_it(target, framed):
    script = f"""
rows = {SERIES.tolist()}
stream = m.stream(backlog=10)
print(answers(stream, rows[:40]))
for row in rows[40:100]:
    stream.push(row)
print((stream.update(), stream.label, stream.lost))
print(answers(stream, rows[100:]))
"""
    model = small(framed=framed)
    # The ring has room for the backlog and for what one more answer needs.
    assert run(target, model, script) == [
        scores(model, SERIES[:40]),
        (False, None, 60 - 18),
        scores(model, SERIES[100:]),
    ]


def test_smoothing_is_a_moving_mean_and_doubt_gives_none():
    model, blocks = small(), SERIES.astype("h")
    (found,) = replay(unix, None, [(model, blocks, {"smooth": 3, "threshold": 0.6})])
    plain = np.array(scores(model, SERIES))
    padded = np.vstack([plain[:1], plain[:1], plain])
    means = np.array([answer[2] for answer in found])
    assert means == pytest.approx((padded[:-2] + padded[1:-1] + padded[2:]) / 3, abs=2.01)
    labels = [model.labels[row.argmax()] if row.max() >= 0.6 * 32768 else None for row in means]
    assert [answer[1] for answer in found] == labels
    assert None in labels and len(set(labels)) > 2


def test_an_anomaly_is_a_score_above_the_threshold():
    x = windows(SERIES[:, :1].astype("h"), 16, 4)
    model = make_model(chain((1, 16, 1), features.Statistics(16, 16, ("std",))), x, input_type="h", window=16)
    outputs = np.ldexp(model.run(x).scores[:, 0], model.graph.nodes[-1].op.exponent)
    model = replace(model, threshold=float(np.sort(outputs)[30]))
    script = f"""
stream = m.stream()
print((m.threshold, m.load().threshold))
for x in {SERIES[:, 0].tolist()}:
    stream.push(x)
    if stream.update():
        print((stream.label, stream.score))
"""
    thresholds, *found = run((unix, None), model, script)
    assert thresholds == pytest.approx((model.threshold,) * 2)
    assert found == [
        ("anomaly" if score > model.threshold else None, pytest.approx(score)) for score in outputs
    ]


@pytest.mark.parametrize("typecode", "hf")
def test_one_gesture_is_one_event(target, typecode):
    rng = np.random.default_rng(2)
    # Rest, then bursts: a flick, ones that follow closely, one with a pause inside, and one of three windows.
    series, bursts = (
        rng.integers(-9, 10, (600, 2)),
        [(70, 72), (120, 140), (156, 176), (230, 254), (300, 396)],
    )
    for start, end in bursts:
        series[start:end] += rng.choice([-900, 900], (end - start, 2)) + rng.integers(
            -400, 400, (end - start, 2)
        )
    series[240:244] = 0
    model = replace(small(typecode), trigger=100.0)
    (found,) = replay(*target, [(model, series.astype(typecode), {"trigger": True})])
    assert len(found) == len(bursts)
    for (pushes, _, answer), (start, end) in zip(found, bursts, strict=True):
        centred = (start + min(end, start + 32)) // 2 - 16
        assert answer in scores(model, series[centred - 3 : centred + 35], 1)
        assert pushes <= centred + 32 + 6


def test_a_nan_is_refused_and_the_stream_recovers():
    script = f"""
rows = {SERIES.tolist()}
stream = m.stream()
print(repr(complaint(lambda: answers(stream, rows[:35] + [[0, float("nan")]] + rows[36:40]))))
print(answers(stream, rows[40:]))
"""
    complaint, found = run((unix, None), small("f"), script)
    every = scores(small("f"), SERIES[36:], 2)
    assert complaint == "an input is NaN" and found in [every[start::4] for start in range(4)]


@pytest.mark.parametrize("layer", [0, 1, 2], ids=["input", "features", "network"])
def test_a_window_is_clipped_for_as_long_as_it_holds_the_cause(target, layer):
    series = np.random.default_rng(3).integers(-100, 100, (150, 2)).astype("h")
    model = classifier(series, 33, [features.Statistics(6, 2)], (4,), 3)
    series //= 2
    nodes = list(model.graph.nodes)
    for index, node in enumerate(nodes):
        if by := getattr(node.op, "rescale", None):
            flags = {"flags_low": False, "flags_high": index == max(layer, 1)}
            if index == layer:
                ordinary = stored_values(model.graph, windows(series, 33, 1))[index + 1]
                flags["high"] = int(ordinary.max())
            nodes[index] = replace(node, op=replace(node.op, rescale=replace(by, **flags)))
    series[[50, 103], [0, 1]] = nodes[0].op.high / 2.0 ** nodes[0].op.exponent if layer else 30_000
    model = replace(model, graph=replace(model.graph, nodes=tuple(nodes)))
    script = f"""
for hop in 2, 6, 7:
    stream, found = m.stream(hop=hop), []
    for row in {series.tolist()}:
        stream.push(row)
        while stream.update():
            found.append(stream.clipped)
    print(found)
"""
    expected = [model.run(windows(series, 33, hop)).clipped.tolist() for hop in (2, 6, 7)]
    assert run(target, model, script) == expected
    assert "TF" in "".join(str(clipped)[0] for clipped in expected[0])


def test_the_input_cannot_be_replaced(target):
    script = """
stream = m.stream()
before = stream.input
try:
    stream.input = array("h", [1, 2])
except AttributeError as error:
    print((str(error), stream.input is before))
"""
    assert run(target, small(), script) == [("cannot be replaced: store in it", True)]


def test_bad_input_is_named(target):
    causes = {
        "m.stream(hop=33)": "hop is 1 to 32",
        "m.stream(smooth=0)": "smooth is at least 1",
        "m.stream(threshold=80)": "from 0 to 1",
        "m.stream(trigger=True)": "give a number",
        "m.stream(trigger=5, smooth=2)": "no use for",
        **{f"m.stream(format={f!r})": "format is" for f in ("", "2h", "<3h", "<2H", "<2i", "<hh2")},
        "m.stream().push([1, 2, 3])": "a sample has 2 values, but 3",
        "m.stream().push(1)": "a sample has 2 values",
        "m.stream().push([1, 40000])": "cannot hold 40000",
        "m.stream().push(array('f', [1, 0.5]))": "cannot hold 0.5",
        "m.stream(format='<2h').push(b'12345')": "a sample has 4 values, but 5",
        "m.stream().push(b'1234')": "need a format",
        "m.stream(format='<2h').push(array('h', [1, 2, 3, 4]))": "takes bytes",
    }
    found = run(target, small(), "".join(f"print(repr(complaint(lambda: {action})))\n" for action in causes))
    assert [cause for cause, said in zip(causes.values(), found, strict=True) if cause not in str(said)] == []
