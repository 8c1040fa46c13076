"""The kernels as they stand, on CPython, against the NumPy trainer and against overflow."""

from array import array
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midge import nn
from support.learning import Network, WatchedNetwork
from umidge.learn.kernels import shuffle
from umidge.learn.kernels.fixed import RANGE, WEIGHT_LIMIT, WIDEST
from umidge.learn.kernels.state import ACTIVATIONS
from umidge.learn.learner import TARGETS
from umidge.train import Dense

HOST_LAYERS = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "softmax": nn.Softmax}
EDGE = RANGE - 2**-15


def weights_of(net):
    return [np.array(net.weights(layer)) for layer in range(len(net.layers))]


def set_weights(net, draw):
    for index, layer in enumerate(net.layers):
        for output in range(layer.outputs):
            net.arrays.write(index, output, [int(weight * 2**24) for weight in draw(layer.inputs + 1)])


def reference(net, x, y, entropic):
    """The trainer's loss and gradients at the same weights."""
    layers = []
    for layer in net.layers:
        layers.append(nn.Dense(layer.inputs, layer.outputs))
        if layer.activation != "linear" and not (entropic and layer is net.layers[-1]):
            layers.append(HOST_LAYERS[layer.activation]())
    host = nn.Network(nn.Sequential(*layers), (1, 1, len(x)), dtype=np.float64)
    for layer, rows in zip(host.weighted, weights_of(net), strict=True):
        layer.weights.value[:], layer.bias.value[:] = rows[:, :-1], rows[:, -1]
    outputs, targets = host.forward(x[None], training=True), y[:, None]
    # The trainer's squared error is a mean; the device's is half a sum.
    loss, factor = (nn.CrossEntropy(), 1) if entropic else (nn.SquaredError(), len(y) / 2)
    host.backward(loss.gradient(outputs, targets) * factor)
    gradients = [np.column_stack([layer.weights.gradient, layer.bias.gradient]) for layer in host.weighted]
    return loss.values(outputs, targets)[0] * factor, gradients


@pytest.mark.parametrize("hidden", ACTIVATIONS)
@pytest.mark.parametrize(
    ("ending", "outputs", "loss"),
    [
        *((name, 3, "squared_error") for name in ACTIVATIONS),
        ("softmax", 5, "cross_entropy"),
        ("sigmoid", 1, "cross_entropy"),
    ],
)
def test_each_gradient_is_the_trainers(hidden, ending, outputs, loss):
    for seed, rate in enumerate([1.0, 0.1, 0.01]):
        random = np.random.default_rng(seed)
        layers = Dense(7, 6, hidden), Dense(6, 9, hidden), Dense(9, outputs, ending)
        net = Network(*layers, rate=rate, loss=loss, seed=seed)
        x, y = random.uniform(-1, 1, 7), random.dirichlet(np.ones(outputs + (outputs == 1)))[:outputs]
        before, (value, gradients) = weights_of(net), reference(net, x, y, loss == "cross_entropy")
        net.step(x, y)
        assert net.loss[0] == pytest.approx(value, abs=0.003, rel=0.005)
        for old, new, gradient in zip(before, weights_of(net), gradients, strict=True):
            # Products see a weight to 2**-11, and every error is a sum of such products.
            assert abs((old - new) / rate - gradient).max() < 0.01 * abs(gradient).max() + 2**-10


def test_momentum_is_the_trainers():
    net = Network(Dense(3, 4, "tanh"), Dense(4, 2), rate=0.05, momentum=0.9)
    random, expected, velocities = np.random.default_rng(0), weights_of(net), [0, 0]
    for x, y in zip(random.uniform(-1, 1, (20, 3)), random.uniform(-1, 1, (20, 2)), strict=True):
        for layer, gradient in enumerate(reference(net, x, y, False)[1]):
            velocities[layer] = nn.SGD.momentum * velocities[layer] + gradient
            expected[layer] -= 0.05 * velocities[layer]
        net.step(x, y)
    for found, wanted in zip(weights_of(net), expected, strict=True):
        assert abs(found - wanted).max() < 0.003


def test_velocities_come_to_rest():
    net = Network(Dense(2, 2), momentum=0.9)
    net.step([1, -1], [3, -3])
    net.rate = 0
    net.fit([[1, 1]], [[0, 0]], 200)
    assert not any(net.arrays.velocities)


def test_updates_of_a_millionth_add_up():
    net = Network(Dense(1, 1), rate=1e-6)
    before, error = np.array(net.weights(0)), net.predict([1])[0] - 2
    net.fit([[1]], [2], 1000)
    assert before - net.weights(0) == pytest.approx(np.full((1, 2), error * 1e-3), rel=0.03)


def test_two_sigmoids_have_a_cross_entropy_each():
    net = Network(Dense(1, 2, "sigmoid"), loss="cross_entropy")
    first, second = net.predict([1])
    assert net.step([1], [1, 0])[0] == pytest.approx(-np.log(first * (1 - second)), abs=0.002)


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_weights_saturate(momentum):
    net, trail = WatchedNetwork(Dense(1, 1), rate=0.2, momentum=momentum), []
    for _ in range(300):  # Only a weight of 34 would fit these.
        net.step([1 / 2], 17)
        net.step([-1 / 2], -17)
        trail.append(net.weights(0)[0][0])
        assert max(map(abs, net.arrays.weights)) <= WEIGHT_LIMIT
    assert min(trail[5:]) > 0 and max(trail) == pytest.approx(RANGE, abs=0.001)


@settings(max_examples=250, deadline=None, derandomize=True)
@given(
    sizes=st.lists(st.integers(2, 9), min_size=2, max_size=4),
    activations=st.lists(st.sampled_from(ACTIVATIONS), min_size=3, max_size=3),
    rate=st.sampled_from([0, 1e-7, 0.001, 0.499, 1, 30, 1000]),
    momentum=st.sampled_from([0, 0, 0.5, 0.999]),
    entropic=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_no_number_passes_31_bits(sizes, activations, rate, momentum, entropic, seed):
    layers = [Dense(*pair, name) for pair, name in zip(pairwise(sizes), activations, strict=False)]
    entropic &= layers[-1].activation in ("sigmoid", "softmax")
    loss = "cross_entropy" if entropic else "squared_error"
    net, random = (
        WatchedNetwork(*layers, rate=rate, momentum=momentum, loss=loss),
        np.random.default_rng(seed),
    )

    def extreme(size):
        choices = [EDGE], [-EDGE], [EDGE, -EDGE], [0, 0, EDGE, -EDGE], [1e-4, 0], random.uniform(-1, 1, 9)
        return random.choice(choices[random.integers(len(choices))], size)

    set_weights(net, extreme)
    for _ in range(5):
        y = extreme(sizes[-1])
        net.step(extreme(sizes[0]), y.clip(0, 1) if layers[-1].activation in TARGETS else y)
        assert max(map(abs, net.arrays.weights)) <= WEIGHT_LIMIT
        assert np.isfinite(net.predict(extreme(sizes[0]))).all()


@pytest.mark.parametrize("shape", [(WIDEST, 1, 1), (1, 1, WIDEST)])
def test_the_widest_layers_stay_within_31_bits(shape):
    net = WatchedNetwork(Dense(*shape[:2]), Dense(*shape[1:]), rate=1000)
    set_weights(net, lambda size: [EDGE] * size)
    net.step([EDGE] * shape[0], [-EDGE] * shape[2])
    assert net.weights(1)[0][0] < EDGE - 1


def order_of(count, state):
    order = array("i", [state, count] + [0] * (1 + shuffle.ROUNDS))
    return lambda: tuple(shuffle.draw(order) for _ in range(count))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 8, 9, 100, 1437, 4096])
def test_an_epoch_has_each_example_once(count):
    epoch = order_of(count, 12345)
    orders = [epoch() for _ in range(3)]
    assert all(sorted(order) == list(range(count)) for order in orders)
    assert count < 8 or len(set(orders)) == 3


def test_orders_are_well_mixed():
    epoch = order_of(4, 12345)
    counts = Counter(epoch() for _ in range(2400))
    assert len(counts) == 24 and min(counts.values()) > 50
    # Examples sorted into ten classes: a tenth of neighbours should share one.
    epoch = order_of(200, 54321)
    alike = [np.mean(np.diff(np.array(epoch()) // 20) == 0) for _ in range(100)]
    assert 0.08 < np.mean(alike) < 0.12 and max(alike) < 0.25
