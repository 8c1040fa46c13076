"""The add-a-layer example of Midge 0.1.0, as a user would have copied it. It must keep running."""
# fmt: off
# ruff: noqa

from umidge.kernels import Ints


def upsample(x: Ints, y: Ints, height: int, width: int, channels: int, factor: int) -> None:
    for row in range(height * factor):
        source = row // factor * width * channels
        for column in range(width):
            for channel in range(channels):
                value = x[source + column * channels + channel]
                for copy in range(factor):
                    y[((row * width + column) * factor + copy) * channels + channel] = value

from dataclasses import dataclass

import numpy as np

from midge.graph import Op


@dataclass(frozen=True)
class Upsample(Op):
    factor: int

    def shape(self, x):
        return x[0] * self.factor, x[1] * self.factor, x[2]

    def forward(self, x):
        return x.repeat(self.factor, axis=1).repeat(self.factor, axis=2)

from midge import planner
from midge.integer import proof
from midge.quantiser import layers


@layers.lower.register
def _quantise(op: Upsample, builder, result, x):
    return builder.add(op, x.tensor, x.tensor)


@proof.largest.register
def _prove(op: Upsample, tops, shape, output):
    return tops[0]


@planner.lower.register
def _plan(op: Upsample, layer):
    (x,), y = layer.inputs, layer.output()
    layer.call(upsample, x.view, y, *x.shape, op.factor)
    return y

from midge.graph import Conv, Graph, Node, Window
from midge.model import make_model

random = np.random.default_rng(0)
smooth = Conv(random.normal(size=(3, 3, 3, 2)), Window((3, 3)), np.zeros(2))
graph = Graph((4, 5, 3), (Node(Upsample(2), (0,)), Node(smooth, (1,))))
x = random.integers(0, 256, (100, 60), np.uint8)
model = make_model(graph, x, input_type="B")
