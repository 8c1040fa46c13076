from dataclasses import dataclass

import numpy as np

from midge.graph import Graph
from midge.integer import Encode
from midge.simulator import Result, simulate


@dataclass(frozen=True)
class Model:
    """A network ready for a device, with what it takes to feed it and to read its answers."""

    graph: Graph  # the integer graph
    floats: Graph | None = None  # the float graph that it was made from
    labels: tuple[str, ...] = ()  # a classifier's, one an output
    targets: tuple[str, ...] = ()  # the columns that it predicts
    columns: tuple[str, ...] = ()  # the inputs' names; with a window, those of one sample
    window: int | None = None  # samples in one input
    rate: float | None = None  # samples a second
    samples: np.ndarray | None = None  # a few inputs, one a row, for a device's self-test and benchmark

    @property
    def input_type(self) -> str:
        encode = self.graph.nodes[0].op
        assert isinstance(encode, Encode)
        return encode.input_type

    def run(self, x: np.ndarray) -> Result:
        """What the device answers to each row of `x`."""
        return simulate(self.graph, x)
