from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from midge.graph import Graph
from midge.integer import INPUT_TYPES, Encode
from midge.model.model import Model
from midge.quantiser import prune, quantise

_SAMPLES = 8


def make_model(
    graph: Graph,
    x: np.ndarray | None,
    *,
    input_type: str,
    labels: Sequence[str] = (),
    y: np.ndarray | None = None,
    bits: int | None = None,
    **fields: Any,
) -> Model:
    """Quantise a float graph into a model. Labels make it a classifier; `fields` are Model's others."""
    integers = prune(quantise(graph, x, input_type=input_type, classifier=bool(labels), bits=bits, y=y))
    if fields.get("samples") is None:
        fields["samples"] = _samples(integers, x)
    model = Model(integers, labels=tuple(labels), **{"floats": graph, **fields})
    model.check()
    return model


def _samples(graph: Graph, x: np.ndarray | None) -> np.ndarray:
    """A few rows from all over the data or, with no data, noise across the range of the inputs."""
    encode = graph.nodes[0].op
    assert isinstance(encode, Encode)
    if x is None:
        levels = np.random.default_rng(0).integers(
            encode.low, encode.high + 1, (_SAMPLES, *graph.input_shape)
        )
        x = levels * 2.0**-encode.exponent
    rows = np.linspace(0, len(x) - 1, min(len(x), _SAMPLES)).astype(int)
    return np.asarray(x)[rows].reshape(-1, prod(graph.input_shape)).astype(INPUT_TYPES[encode.input_type])
