"""The input stage: which raw values a model accepts, and how finely it reads them."""

from dataclasses import replace

import numpy as np

from midge.graph import Affine, Graph, Grid, features
from midge.integer import Encode
from midge.quantiser.builder import Value
from midge.quantiser.tensor import BYTE_TOP, Tensor
from midge.simulator import step

_BYTE_ORIGINS = {"B": 0, "b": -128}
_MEASUREMENT_TOP = 2047  # Sums of such inputs times byte weights still fit the fastest kernel.


def takes_stored_bytes(graph: Graph, input_type: str) -> bool:
    """Whether raw inputs are an imported file's own integers, which its input grid turns into real values."""
    return graph.input_grid is not None and input_type in _BYTE_ORIGINS


def real_inputs(graph: Graph, x: np.ndarray, input_type: str) -> np.ndarray:
    """Raw inputs as the float graph takes them."""
    if graph.input_grid is None or not takes_stored_bytes(graph, input_type):
        return x
    return (x.astype(np.float32) - _BYTE_ORIGINS[input_type] - graph.input_grid.zero) * graph.input_grid.scale


def stored_units(graph: Graph, input_type: str) -> str | None:
    """What `real_inputs` does, as a formula for the user, if it does anything."""
    if graph.input_grid is None or not takes_stored_bytes(graph, input_type):
        return None
    return (
        f"real = (input{-_BYTE_ORIGINS[input_type] - graph.input_grid.zero:+}) * {graph.input_grid.scale:.7g}"
    )


def encode_stored_bytes(grid: Grid, channels: int, input_type: str) -> tuple[Encode, Tensor]:
    origin = np.full(channels, _BYTE_ORIGINS[input_type])
    encode = Encode(input_type, np.zeros_like(origin), origin, origin + BYTE_TOP, origin)
    return encode, Tensor.on(grid, channels)


def trained_range(graph: Graph, x: np.ndarray, input_type: str, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's least and greatest input, less any outlier that would cost the rest their precision."""
    x = x.reshape(len(x), -1, graph.input_shape[2])
    scale, shift = _scaling(graph)
    # Features read raw units, so a lack of scaling says nothing of how alike the channels are.
    by_channel = isinstance(graph.nodes[0].op, features.Framed | features.Centre)
    scaled_alike = not (by_channel or np.ptp(scale) or np.ptp(shift))
    least, most = x.min((0, 1)).astype(np.float64), x.max((0, 1)).astype(np.float64)
    span = most.max() - least.min()
    colour_image = graph.input_shape[0] > 1 and (most - least).min() >= 64
    if input_type == "B" and span >= 224 and (scaled_alike or colour_image):
        return np.zeros_like(least), np.full_like(most, BYTE_TOP)
    # A few columns are separate measurements, even if they happen to be of a size.
    if scaled_alike and x[0].size >= 16 and np.median(most - least) >= span / 4:
        x = x.reshape(len(x), -1, 1)
    low, high = _without_outliers(x.min(1), x.max(1), 2 if bits == 8 else 16)
    return np.broadcast_to(low, least.shape), np.broadcast_to(high, most.shape)


def input_top(value: Value, sample: np.ndarray, low: np.ndarray, high: np.ndarray) -> int:
    """The largest stored input. A byte suits pixels and counts, but loses a sensor's faint signals."""
    counts = (high - low).max() <= BYTE_TOP and not (sample % 1).any()
    if value.top > BYTE_TOP or counts or value.shape[0] > 1:
        return value.top
    return min(replace(value, bits=16).top, _MEASUREMENT_TOP)


def encode_range(
    graph: Graph, value: Value, low: np.ndarray, high: np.ndarray, top: int, input_type: str
) -> tuple[Encode, Tensor]:
    """The finest encoding of low..high. Before a padded layer, all channels store its zero as one number."""
    padded = value.demand.padded
    scale, shift = _scaling(graph)
    pad = -shift / np.where(scale, scale, 1) if padded else low
    identity = input_type == "B" and not low.any() and (high == BYTE_TOP).all()
    # Whole numbers need no finer steps, but a narrow column left so would take all the weights' precision.
    as_given = not np.ptp(high - low) and (not (pad % 1).any() or identity and value.bits == 8)
    below, above = (pad - low).clip(0), (high - pad).clip(0)
    for span in (below + above, 2 * np.maximum(below, above)):
        size = np.maximum(np.maximum(abs(low), abs(high)), abs(pad))
        # The second limit is float32's own precision, and gives a constant column a scale.
        step_size = np.maximum(span / (top - 2), size / 2**22)
        exponent = np.floor(-np.log2(np.where(step_size, step_size, 1 / top))).clip(-120, 120)
        if input_type != "f":
            exponent = np.where(span <= top, exponent.clip(0), exponent).clip(-16, 0 if as_given else 12)
        first, last, centre = (_level(end, exponent) for end in (low, high, pad))
        zero = int((centre - first).max().clip(0))
        origin = first if identity and as_given else centre - zero
        if (last - origin).max() <= top:
            break
    encode = Encode(input_type, exponent.astype(np.int64), first, last, origin)
    reached = max(int((last - origin).max()), zero, 1)
    return encode, Tensor(2.0**-exponent, origin * 2.0**-exponent, 0, reached, 0, reached)


def with_common_zero(encode: Encode, tensor: Tensor, x: np.ndarray) -> Tensor:
    """Name the background level of the inputs, if they have one, as the value that sums skip."""
    counts = np.bincount(step(encode, x[:: len(x) // 64 + 1]).ravel())
    return replace(tensor, zero=int(counts.argmax())) if counts.max() > counts.sum() / 4 else tensor


def _level(x: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    return np.copysign(np.floor(abs(x) * 2.0**exponent + 0.5), x).astype(np.int64)


def _scaling(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """The scale and shift that the graph first applies to its input."""
    first, ones = graph.nodes[0].op, np.ones(graph.input_shape[2])
    return (first.scale * ones, first.shift * ones) if isinstance(first, Affine) else (ones, 0 * ones)


def _without_outliers(lows: np.ndarray, highs: np.ndarray, spans: int) -> tuple[np.ndarray, np.ndarray]:
    """The range of the rows, cut off `spans` times the range of the inner 98% beyond that."""
    rare = max(1, len(lows) // 100) if len(lows) >= 20 else 0
    inner_low = np.partition(lows, rare, axis=0)[rare].astype(np.float64)
    inner_high = np.partition(highs, -1 - rare, axis=0)[-1 - rare].astype(np.float64)
    # A column that nearly always holds one value, such as a rare flag, has no scale to judge by.
    margin = np.where(inner_high > inner_low, (inner_high - inner_low) * spans, np.inf)
    return np.maximum(lows.min(0), inner_low - margin), np.minimum(highs.max(0), inner_high + margin)
