"""A network that diverges raises, and one that only touches a limit does not."""

import numpy as np
import pytest

from rig import armhf, rp2040, rv32, unix
from support import tasks
from support.learning import Network, run, run_trainable
from umidge.train import Dense

X = np.random.default_rng(0).uniform(-1, 1, (40, 3)).astype("f")
Y = X @ [1, -0.5, 0.3] + X[:, 0] ** 2
WRECK = """
def attempt(call):
    try:
        call()
        print("accepted")
    except ValueError as error:
        print(error)

def wreck(net, x, learn):
    net.save("w")
    good, answer = open("w", "rb").read(), list(net.predict(x))
    rate, net.rate = net.rate, 1000
    for call in learn, learn, lambda: net.predict(x), lambda: net.save("w"):
        attempt(call)
    net.load("w")
    net.rate = rate
    print(open("w", "rb").read() == good, list(net.predict(x)) == answer)
    attempt(learn)
"""


def assert_raised_and_recovered(lines):
    *messages, kept, resumed = lines
    assert len(messages) == 4 and all("diverged" in line and "lower" in line for line in messages), lines
    assert (kept, resumed) == ("True True", "accepted")


@pytest.mark.parametrize("learn", ["net.fit(xs, ys, 2)", "[net.step(x, y) for x, y in zip(xs, ys)]"])
@pytest.mark.parametrize(
    ("machine", "form"), [(unix, "source"), (unix, None), (armhf, "armv6m"), (rv32, "rv32imc")]
)
def test_it_raises_and_spares_the_saved_weights(machine, form, learn):
    script = f"""{WRECK}
net, xs, ys = Network(Dense(3, 4, "tanh"), Dense(4, 1)), rows("x", 3), {Y.tolist()}
wreck(net, xs[0], lambda: {learn})
"""
    assert_raised_and_recovered(run(machine, form, script, {"x": X.tobytes()}))


@pytest.mark.parametrize("task", ["sine", "digits"])
@pytest.mark.parametrize(("machine", "form"), [(unix, None), (rp2040, "armv6m")])
def test_a_trainable_model_raises_too(task, machine, form):
    model, x, y = getattr(tasks, task)()
    ys = np.random.default_rng(0).permutation(y)[:120].ravel().tolist()
    script = f"{WRECK}wreck(model, xs[0], lambda: model.fit(xs, {ys}, 3))"
    assert_raised_and_recovered(run_trainable(model, script, machine, form, xs=x[:120]))


def test_a_network_is_not_saved_between_its_first_wild_step_and_the_verdict(tmp_path):
    net = Network(Dense(1, 1))
    net.fit([[20]], [1], 2)
    with pytest.raises(ValueError, match="not saved"):
        net.save(str(tmp_path / "w"))
    assert not list(tmp_path.iterdir())


def floats_diverge(x, rate):
    weights, rows = np.zeros(4), np.column_stack([x, np.ones(len(x))])
    with np.errstate(all="ignore"):
        for row, target in zip(np.tile(rows, (20, 1)), np.tile(Y, 20), strict=True):
            weights -= rate * (row @ weights - target) * row
    return not abs(weights).max() < 1e6


@pytest.mark.parametrize("size", [1, 5, 30])
@pytest.mark.parametrize("rate", [1e-4, 1e-3, 0.05, 0.4, 3, 1000])
def test_it_raises_where_floats_diverge(size, rate):
    net = Network(Dense(3, 1), rate=rate)
    if floats_diverge(size * X, rate):
        with pytest.raises(ValueError, match="diverged"):
            net.fit(size * X, Y.tolist(), 20)
    else:
        net.fit(size * X, Y.tolist(), 20)
        assert net.loss[0] < (3 if rate == 1e-4 else 1)


@pytest.mark.parametrize(
    ("x", "y"), [(31 * X, Y), (X, np.minimum(31 + 4 * X[:, 0], 31.99))], ids=["inputs", "targets"]
)
def test_learning_that_touches_a_limit_goes_on(x, y, tmp_path):
    net = Network(Dense(3, 8, "relu"), Dense(8, 1), rate=3e-4 if x is not X else 3e-3, seed=1)
    touched = False
    for row, target in zip(np.tile(x, (25, 1)), np.tile(y, 25).tolist(), strict=True):
        net.step(row, target)
        touched |= net.clipped
    net.save(str(tmp_path / "w"))
    assert touched and net.loss[0] < 1
