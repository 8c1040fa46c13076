"""ONNX's operators. Each takes the builder, its attributes and its inputs. Images are channels first."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from midge import graph
from midge.errors import require
from midge.graph import Window
from midge.importers import elementwise, layers, moves, onnx_codes, program
from midge.importers.builder import Builder, Computed, Constant, Operand
from midge.importers.elementwise import activate, affine, clip
from midge.importers.moves import constant, integers
from midge.ops.pool import Pool

Options = dict[str, Any]


def _setting(options: Options, name: str, operand: Operand | None) -> list[int]:
    """A list that was an attribute in old opsets, and is an input in new ones."""
    return list(options.get(name, [])) if operand is None else integers(operand)


def _windowed(
    options: Options, x: Computed, size: Any, layer: Callable[[Computed, Window], Computed]
) -> Computed:
    """Apply a layer to a channels-first image or series. A series is an image of one row."""
    axes = x.array.ndim - 2
    require(axes in (1, 2) and len(size) == axes, "only one or two spatial axes are supported")

    def pair(values: Any, fill: int) -> tuple[int, int]:
        rows, columns = [fill] * (2 - axes) + list(values or [fill] * axes)
        return rows, columns

    image = moves.expand(moves.move_axis(x, 1, -1), [1] * (2 - axes))
    pads = options.get("pads", [])
    (top, left), (bottom, right) = pair(pads[:axes], 0), pair(pads[axes:], 0)
    stride, dilation = pair(options.get("strides"), 1), pair(options.get("dilations"), 1)
    window = Window(pair(size, 1), stride, (top, bottom, left, right), dilation)
    automatic = options.get("auto_pad", b"")
    if automatic.startswith(b"SAME"):
        window = layers.same_padding(image, window, extra_first=automatic == b"SAME_LOWER")
    elif options.get("ceil_mode"):
        bottom += _overhang(image.array.shape[1], top, bottom, window.extent[0], stride[0])
        right += _overhang(image.array.shape[2], left, right, window.extent[1], stride[1])
        counted = options.get("count_include_pad") and any(window.padding)
        require(not counted or window.padding == (top, bottom, left, right), "ceil_mode with counted padding")
        options["count_include_pad"] = counted
        window = replace(window, padding=(top, bottom, left, right))
    result = layer(image, window)
    return moves.move_axis(result if axes == 2 else moves.squeeze(result, [1]), -1, 1)


def _overhang(size: int, before: int, after: int, extent: int, stride: int) -> int:
    """The padding that a last, partial window adds. One that would start past the input is left out."""
    room = size + before + after - extent
    extra = -room % stride
    return extra if room + extra < size + before else 0


def _convolve(
    _: Builder, options: Options, x: Computed, weights: Constant, bias: Operand | None = None
) -> Computed:
    size = weights.array.shape[2:]
    planar = (
        moves.transpose(moves.expand(weights, [2] * (2 - len(size))), [2, 3, 1, 0])
        if len(size) < 3
        else weights
    )
    return _windowed(options, x, size, lambda image, window: layers.convolve(image, planar, bias, window))


def _pool(kind: type[Pool], _: Builder, options: Options, x: Computed) -> Computed:
    def layer(image: Computed, window: Window) -> Computed:
        return layers.pool(image, kind, window, bool(options.get("count_include_pad")))

    return _windowed(options, x, options["kernel_shape"], layer)


def _global(kind: type[Pool], _: Builder, options: Options, x: Computed) -> Computed:
    return layers.reduce(x, kind, range(2, x.array.ndim), keep=True)


def _reduce(
    kind: type[Pool], _: Builder, options: Options, x: Computed, axes: Operand | None = None
) -> Computed:
    default = [] if options.get("noop_with_empty_axes") else range(x.array.ndim)
    return layers.reduce(x, kind, _setting(options, "axes", axes) or default, options.get("keepdims", 1))


def _product(_: Builder, options: Options, x: Constant, axes: Operand | None = None) -> Constant:
    over = tuple(_setting(options, "axes", axes)) or None
    return Constant(np.asarray(x.array.prod(over, keepdims=bool(options.get("keepdims", 1)))))


def _gemm(builder: Builder, options: Options, a: Any, b: Any, c: Operand | None = None) -> Computed:
    a = moves.transpose(a, None) if options.get("transA") else a
    product = layers.matrix_product(a, moves.transpose(b, None) if options.get("transB") else b)
    shift = 0 if c is None else constant(c).array * options.get("beta", 1)
    return affine(product, options.get("alpha", 1), shift)


def _normalise(_: Builder, options: Options, x: Computed, *statistics: Constant) -> Computed:
    require(not options.get("training_mode"), "it was exported in training mode")
    gain, shift, mean, variance = (s.array.reshape(-1, *[1] * (x.array.ndim - 2)) for s in statistics)
    scale = gain / np.sqrt(variance.astype(float) + options.get("epsilon", 1e-5))
    return affine(x, scale, shift - mean * scale)


def _clip(
    _: Builder, options: Options, x: Computed, low: Operand | None = None, high: Operand | None = None
) -> Computed:
    return clip(
        x,
        options.get("min", -np.inf) if low is None else constant(low).array.item(),
        options.get("max", np.inf) if high is None else constant(high).array.item(),
    )


def _hard_sigmoid(_: Builder, options: Options, x: Computed) -> Computed:
    return clip(affine(x, options.get("alpha", 0.2), options.get("beta", 0.5)), 0, 1)


def _selu(_: Builder, options: Options, x: Computed) -> Computed:
    return affine(activate(x, "elu", options.get("alpha", 1.6732632)), options.get("gamma", 1.050701), 0)


def _flatten(_: Builder, options: Options, x: Any) -> Any:
    return moves.reshape(x, (prod(x.array.shape[: options.get("axis", 1)]), -1))


def _softmax(builder: Builder, options: Options, x: Computed) -> Computed:
    if options["opset"] >= 13:
        return layers.softmax(x, options.get("axis", -1))
    return moves.reshape(layers.softmax(_flatten(builder, options, x), -1), x.array.shape)


def _reshape(_: Builder, options: Options, x: Any, shape: Operand) -> Operand:
    return moves.reshape(x, [size or x.array.shape[axis] for axis, size in enumerate(integers(shape))])


def _slice(_: Builder, options: Options, x: Any, *limits: Operand | None) -> Operand:
    given = zip(("starts", "ends", "axes", "steps"), (*limits, None, None, None, None), strict=False)
    starts, ends, axes, steps = (_setting(options, name, operand) for name, operand in given)
    parts = [slice(None)] * x.array.ndim
    for i, axis in enumerate(axes or range(len(starts))):
        parts[axis] = slice(starts[i], ends[i], steps[i] if steps else 1)
    return moves.cut(x, parts)


def _pad(
    builder: Builder, options: Options, x: Any, pads: Any = None, fill: Any = None, axes: Any = None
) -> Operand:
    require(options.get("mode", b"constant") == b"constant", "only padding with zeros is supported")
    widths = [[0, 0]] * x.array.ndim
    pairs = np.reshape(_setting(options, "pads", pads), (2, -1)).T.tolist()
    for axis, pair in zip(_setting(options, "axes", axes) or range(len(widths)), pairs, strict=True):
        widths[axis] = pair
    return moves.pad(builder, x, widths, fill or Constant(np.array(options.get("value", 0))))


def _constant(builder: Builder, options: Options) -> Constant:
    if "value" in options:
        return options["value"](builder)
    (value,) = (options[name] for name in options if name.startswith(("value_float", "value_int")))
    return Constant(np.array(value))


def _filled(builder: Builder, options: Options, shape: Operand) -> Constant:
    value = options["value"](builder) if "value" in options else Constant(np.zeros(1, np.float32))
    return moves.broadcast(builder, moves.reshape(value, ()), integers(shape))


def _cast(_: Builder, options: Options, x: Operand) -> Operand:
    if isinstance(x, Computed) and x.codes is not None:
        x = onnx_codes.as_numbers(x)
    return elementwise.cast(x, tensor_dtype_to_np_dtype(options["to"]))


def _binary(function: Callable[..., Operand]) -> Callable[..., Operand]:
    return lambda builder, options, a, b: function(builder, a, b)


def _folding(function: np.ufunc) -> Callable[..., Operand]:
    return lambda builder, options, *inputs: elementwise.fold(builder, function, *inputs)


# These mean the same for a quantised tensor's integers as for its real values.
_MOVES: dict[str, Callable[..., Any]] = {
    "Identity": lambda _, options, x: x,
    "Dropout": lambda _, options, x, *rest: x,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Transpose": lambda _, options, x: moves.transpose(x, options.get("perm")),
    "Squeeze": lambda _, options, x, axes=None: moves.squeeze(x, _setting(options, "axes", axes)),
    "Unsqueeze": lambda _, options, x, axes=None: moves.expand(x, _setting(options, "axes", axes)),
    "Slice": _slice,
    "Gather": lambda builder, options, x, picks: moves.gather(builder, x, picks, options.get("axis", 0)),
    "Expand": lambda builder, options, x, shape: moves.broadcast(builder, x, integers(shape)),
    "Shape": lambda _, o, x: moves.cut(moves.shape_of(x), [slice(o.get("start"), o.get("end"))]),
}
_IN_REAL_UNITS: dict[str, Callable[..., Any]] = {
    "Conv": _convolve,
    "Gemm": _gemm,
    "MatMul": lambda _, options, a, b: layers.matrix_product(a, b),
    "AveragePool": partial(_pool, graph.AveragePool),
    "GlobalAveragePool": partial(_global, graph.AveragePool),
    "GlobalMaxPool": partial(_global, graph.MaxPool),
    "ReduceMean": partial(_reduce, graph.AveragePool),
    "ReduceMax": partial(_reduce, graph.MaxPool),
    "ReduceProd": _product,
    "BatchNormalization": _normalise,
    "Relu": lambda _, options, x: clip(x, 0),
    "Clip": _clip,
    "Max": lambda builder, options, a, b: elementwise.bound(builder, np.maximum, a, b),
    "Min": lambda builder, options, a, b: elementwise.bound(builder, np.minimum, a, b),
    "LeakyRelu": lambda _, options, x: activate(x, "leaky_relu", options.get("alpha", 0.01)),
    "PRelu": lambda _, options, x, slopes: elementwise.parametric_relu(x, slopes),
    "Elu": lambda _, options, x: activate(x, "elu", options.get("alpha", 1)),
    "Selu": _selu,
    "HardSwish": lambda _, options, x: activate(x, "hard_swish"),
    "Sigmoid": lambda _, options, x: activate(x, "sigmoid"),
    "swish": lambda _, options, x: activate(x, "swish"),
    "HardSigmoid": _hard_sigmoid,
    "Tanh": lambda _, options, x: activate(x, "tanh"),
    "Softmax": _softmax,
    "LogSoftmax": lambda builder, options, x: program.Ending("log-softmax", _softmax(builder, options, x)),
    "Log": lambda _, options, x: program.logarithm(x),
    "Add": _binary(elementwise.add),
    "Sub": _binary(elementwise.subtract),
    "Mul": _binary(elementwise.multiply),
    "Div": _binary(elementwise.divide),
    "Sqrt": _folding(np.sqrt),
    "Reciprocal": _folding(np.reciprocal),
    "Concat": lambda _, options, *parts: layers.concatenate(parts, options["axis"]),
    "Pad": _pad,
    "Constant": _constant,
    "ConstantOfShape": _filled,
}

OPERATORS = program.Operators(
    _MOVES
    | {name: onnx_codes.in_real_units(function) for name, function in _IN_REAL_UNITS.items()}
    | {
        "MaxPool": onnx_codes.keeping_codes(partial(_pool, graph.MaxPool)),
        "ArgMax": lambda _, options, x: program.argmax(x, options.get("axis", 0)),
        "Cast": _cast,
        "QuantizeLinear": onnx_codes.quantise,
        "DequantizeLinear": onnx_codes.dequantise,
    },
    constant_from=dict.fromkeys(["Conv", "Div", "Gather", "BatchNormalization"], 1)
    | dict.fromkeys(["ReduceProd", "Sqrt", "Reciprocal"], 0),
    one_constant=frozenset({"Mul", "MatMul", "Gemm", "Max", "Min"}),
    shapes=frozenset({"Shape"}),
    after_ending=frozenset(
        {"ArgMax", "Cast", "QuantizeLinear", "DequantizeLinear", "Identity"}
        | {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}
    ),
    swish=("Mul", "Sigmoid"),
)
