"""8 bits where accuracy allows, and 16 where it does not."""

from math import prod

import numpy as np

from midge.errors import require
from midge.graph import Graph, every_class
from midge.integer import INPUT_TYPES, prove
from midge.quantiser.calibration import calibration_rows
from midge.quantiser.convert import convert
from midge.quantiser.encode import real_inputs
from midge.simulator import simulate


def quantise(
    graph: Graph,
    x: np.ndarray | None,
    *,
    input_type: str,
    classifier: bool,
    bits: int | None = None,
    y: np.ndarray | None = None,
) -> Graph:
    """The integer form of a float graph, proved free of overflow.

    `x` is raw calibration inputs, one a row, or None where a file fixed every grid. `y` is their class
    indices or targets: with it, rounding is judged against the network's own error.
    """
    require(bits in (None, 8, 16), f"numbers are stored in 8 or 16 bits, not {bits}")
    require(
        input_type in INPUT_TYPES, f"the input type is one of {', '.join(INPUT_TYPES)}, not {input_type!r}"
    )
    require(graph.nodes, "the network has no layers")
    rows = None
    if x is not None:
        x, size = np.asarray(x), prod(graph.input_shape)
        require(len(x), "there are no calibration inputs")
        require(x[0].size == size, f"the network takes {size} values an input, but the data has {x[0].size}")
        require(np.isfinite(x).all(), "the calibration inputs hold NaN or infinity")
        rows = calibration_rows(graph, x)

    result = convert(graph, x, rows, input_type, classifier, bits or 8)
    prove(result)
    if bits or x is None or graph.input_grid:
        return result
    expected = graph(real_inputs(graph, x[rows], input_type), batch=32 if graph.macs > 1e6 else 256)
    found = simulate(result, x[rows]).outputs
    truth = None if y is None else np.asarray(y)[rows]
    if (_classes_kept if classifier else _values_kept)(expected, found, truth):
        return result
    return quantise(graph, x, input_type=input_type, classifier=classifier, bits=16)


def _classes_kept(expected: np.ndarray, found: np.ndarray, truth: np.ndarray | None) -> bool:
    expected = every_class(expected)
    moved = abs(found - expected).max(1) / max(1, abs(expected).max())
    if moved.mean() > 0.03:
        return False
    before, after = expected.argmax(1), found.argmax(1)
    changed = (before != after).mean()
    if truth is None or truth.shape != before.shape:
        # Few rows lie near a boundary, so few change label even where rounding is coarse.
        return bool(changed <= 0.01 and (moved > 0.1).mean() < 0.005)
    lost = (before == truth).mean() - (after == truth).mean()
    return bool(changed <= 0.005 or changed <= 0.02 and lost <= 0.003)


def _values_kept(expected: np.ndarray, found: np.ndarray, truth: np.ndarray | None) -> bool:
    expected = expected.astype(np.float64)
    noise = ((found - expected) ** 2).mean(0)
    if truth is None:
        return bool(
            noise.sum() <= 0.01**2 * expected.var(0).sum() and (noise <= 0.05**2 * expected.var(0)).all()
        )
    # Independent errors add as squares, so this raises each target's RMSE by at most 1%.
    return bool((noise <= 0.02 * ((truth.reshape(expected.shape) - expected) ** 2).mean(0)).all())
