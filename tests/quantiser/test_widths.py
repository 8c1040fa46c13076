import numpy as np

from midge.graph import Activation, Dense
from midge.graph.rewrite import chain
from midge.model import make_model

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 256, (500, 64), np.uint8)


def largest_weights(model):
    return [abs(node.op.weights).max() for node in model.graph.nodes if hasattr(node.op, "weights")]


def test_only_the_layer_that_needs_16_bits_gets_them():
    """The second layer takes the small differences of pairs of large values."""
    shared = RANDOM.choice([-1.0, 1.0], (64, 16)).repeat(2, 1)
    first = shared * (RANDOM.random((64, 32)) > 0.15)
    second = np.kron(RANDOM.normal(size=(16, 1)), [[1], [-1]])
    graph = chain(
        (1, 1, 64), Dense(first, np.full(32, 4000.0)), Activation("relu"), Dense(second, np.zeros(1))
    )

    def error(model):
        return np.std(model.run(X).outputs - graph(X)) / np.std(graph(X))

    chosen, bytewide = (make_model(graph, X, input_type="B", bits=bits) for bits in (None, 8))
    assert error(bytewide) > 0.03 and error(chosen) < 0.005
    costly, delicate = largest_weights(chosen)
    assert costly <= 127 < delicate and chosen.width == "8- and 16-bit"
    assert min(largest_weights(make_model(graph, X, input_type="B", bits=16))) > 127
