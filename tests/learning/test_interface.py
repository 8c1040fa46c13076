"""What `Network` takes and refuses, on real MicroPython."""

import pytest

from rig import armhf, rp2040, unix
from support.learning import run

FORMS = pytest.mark.parametrize(("machine", "form"), [(unix, "source"), (unix, None), (armhf, "armv6m")])
REFUSALS = {
    "Network(Dense(2, 3), Dense(4, 1))": "gives 3 values, but Dense(4, 1, 'linear') takes 4",
    "Network()": "one or more Dense",
    "Dense(0, 1)": "whole sizes",
    "Dense(2.5, 1)": "whole sizes",
    "Dense(1, 1, 'swish')": "not one of",
    "Dense(1, 1, 'softmax')": "use sigmoid",
    "Network(Dense(1, 1), loss='hinge')": "not squared_error",
    "Network(Dense(1, 1), loss='cross_entropy')": "needs a last layer",
    "Network(Dense(1, 1), rate=-1)": "rate",
    "Network(Dense(1, 1), rate=float('nan'))": "rate",
    "Network(Dense(1, 1), momentum=1)": "momentum",
    "Network(Dense(1, 1), input_range=(5, 5))": "must rise",
    "Network(Dense(1, 1), input_range=(0, float('inf')))": "must rise",
    "Network(Dense(1, 1), input_range=1023)": "is (low, high)",
    "Network(Dense(1, 1), input_range=(1, 2, 3))": "is (low, high)",
    "Network(Dense(1, 1), input_range=(1e6, 1e6 + 1))": "too narrow",
    "Network(Dense(3, 1), input_range=[(0, 1), (0, 2)])": "2 pairs for 3",
    "Network(Dense(1, 1, 'relu'), output_range=(0, 9))": "linear last layer",
    "net.step(array('f', [0, 32]), y)": "input 1 is not a number between -32 and 32",
    "net.step(array('f', [-1e30, 0]), y)": "input 0",
    "net.step(array('f', [float('nan'), 0]), y)": "input 0",
    "net.predict([float('inf'), 0])": "input 0",
    "net.classify(array('H', [1, 1023]))": "input 1",
    "Network(Dense(2, 1)).step(x, 500)": "target 0 is not a number between -32 and 32: see output_range",
    "net.step(x, 25)": "target 0 is not a probability, which is all that sigmoid gives",
    "Network(Dense(2, 1, 'tanh')).step(x, -2)": "target 0 is not between -1 and 1",
    "net.step(array('f', [1]), y)": "expected 2 values, not 1",
    "net.step(x, x)": "expected 1 values, not 2",
    "net.fit(XS, YS[1:])": "4 inputs but 3 targets",
    "net.fit([], [])": "from 1 to",
    "net.fit(XS, YS, -1)": "epochs",
    "net.fit(XS, YS, 1.5)": "epochs",
    "Network(Dense(2, 2, 'softmax')).step(x, [2, 0])": "target 0 is not a probability",
    "Network(Dense(2, 2, 'softmax')).step(x, 2)": "a class is a whole number below 2",
    "Network(Dense(2, 2, 'softmax')).step(x, -1)": "a class is a whole number below 2",
}


@FORMS
def test_refusals_name_their_cause_and_change_nothing(machine, form):
    script = f"""
net, x, y = xor(1), XS[1], YS[1]
before = net.weights(0), net.weights(1)
for statement in {list(REFUSALS)}:
    try:
        eval(statement)
        print("accepted")
    except ValueError as error:
        print(error)
print(before == (net.weights(0), net.weights(1)))
"""
    *messages, unchanged = run(machine, form, script)
    for message, (statement, cause) in zip(messages, REFUSALS.items(), strict=True):
        assert cause in message, statement
    assert unchanged == "True"


def test_a_network_too_large_for_the_ram_is_refused():
    script = """
try:
    Network(Dense(784, 128, "relu"), Dense(128, 10, "softmax"))
except MemoryError as error:
    print(error)
print(xor(1).classify(XS[0]) in (0, 1))
"""
    message, usable = run(rp2040, "armv6m", script)
    assert "too large for the RAM" in message and usable == "True"


@FORMS
def test_every_kind_of_sequence_learns_alike(machine, form):
    script = """
for convert, y in (
    (lambda x: array("f", x), array("f", [0, 1, 0])),
    (list, 1),
    (tuple, (0, 1.0, 0)),
    (bytes, bytearray([0, 1, 0])),
    (lambda x: array("i", x), array("i", [0, 1, 0])),
    (lambda x: array("d", x), array("H", [0, 1, 0])),
):
    net, x = Network(Dense(2, 3, "softmax"), input_range=(0, 255)), convert([200, 3])
    net.fit([x], [y], epochs=40)
    net.step(x, y)
    print(net.classify(x), list(x) == [200, 3], net.weights(0))
"""
    lines = run(machine, form, script)
    assert len(lines) == 6 and len(set(lines)) == 1 and lines[0].startswith("1 True")


def test_raw_units_go_in_and_come_out():
    script = """
ranges = [(0, 65535), (990, 1030), (-0.002, 0.002)]
net = Network(Dense(3, 1), input_range=ranges, output_range=(250, 350), rate=0.1)
def truth(x):
    return 280 + x[0] / 2000 + (x[1] - 1000) / 2 + x[2] * 5000
xs = [array("f", [a, b, c]) for a in ranges[0] for b in ranges[1] for c in ranges[2]]
net.fit(xs, [truth(x) for x in xs], epochs=100)
x = [12345, 1013.25, 0.001]
print(net.predict(x)[0] - truth(x), net.scores[0] * net.scales[0] - truth(x), net.loss[0])
"""
    error, scored, loss = map(float, run(armhf, "armv6m", script)[0].split())
    assert abs(error) < 0.1 and abs(scored) < 0.1 and loss < 1e-5


@FORMS
def test_an_answer_at_the_limit_is_flagged_and_the_input_cannot_be_replaced(machine, form):
    script = """
net = Network(Dense(1, 1), rate=0.3)
net.fit([[-1], [1]], [-10, 10], 50)
for x in 2, 5, -2:
    print(round(net.predict([x])[0]), locked(lambda: net.clipped))
try:
    net.input = XS[0]
except AttributeError:
    print("refused")
"""
    assert run(machine, form, script) == ["20 False", "32 True", "-20 False", "refused"]
