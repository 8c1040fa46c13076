"""TensorFlow Lite's operators. Each takes the builder, its options table and its inputs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from tflite import ActivationFunctionType, Padding, TensorType

from midge import graph
from midge.errors import require
from midge.graph import Grid, Window
from midge.importers import elementwise, layers, moves, program
from midge.importers.builder import Builder, Computed, Constant, Operand
from midge.importers.elementwise import activate, affine, clip
from midge.importers.moves import integers
from midge.ops.pool import Pool

_NUMBER_TYPES = {"float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64"}
_FUSED: dict[int, Callable[[Any], Any]] = {
    ActivationFunctionType.NONE: lambda x: x,
    ActivationFunctionType.RELU: lambda x: clip(x, 0),
    ActivationFunctionType.RELU_N1_TO_1: lambda x: clip(x, -1, 1),
    ActivationFunctionType.RELU6: lambda x: clip(x, 0, 6),
    ActivationFunctionType.TANH: lambda x: activate(x, "tanh"),
}


def names_in(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if isinstance(number, int)}


def number_type(code: int) -> np.dtype:
    name = names_in(TensorType)[code].lower()
    require(name in _NUMBER_TYPES, f"{name} tensors are not supported")
    return np.dtype(name)


def _fused(options: Any, x: Operand) -> Operand:
    return x if options is None else _FUSED[options.FusedActivationFunction()](x)


def _window(options: Any, x: Computed, size: tuple[int, int], dilation: tuple[int, int] = (1, 1)) -> Window:
    window = Window(size, (options.StrideH(), options.StrideW()), dilation=dilation)
    return layers.same_padding(x, window) if options.Padding() == Padding.SAME else window


def _convolve(
    order: list[int], _: Builder, options: Any, x: Computed, weights: Constant, bias: Operand | None = None
) -> Operand:
    weights = moves.transpose(weights, order)
    size = weights.array.shape[0], weights.array.shape[1]
    window = _window(options, x, size, (options.DilationHFactor(), options.DilationWFactor()))
    return _fused(options, layers.convolve(x, weights, bias, window))


def _dense(_: Builder, options: Any, x: Computed, weights: Constant, bias: Operand | None = None) -> Operand:
    require(options is None or not options.WeightsFormat(), "shuffled weights are not supported")
    if options is None or not options.KeepNumDims():
        x = moves.reshape(x, (-1, weights.array.shape[1]))
    return _fused(options, layers.dense(x, moves.transpose(weights, None), bias))


def _matrix_product(_: Builder, options: Any, a: Any, b: Any) -> Computed:
    a = moves.move_axis(a, -1, -2) if options.AdjX() else a
    return layers.matrix_product(a, moves.move_axis(b, -1, -2) if options.AdjY() else b)


def _pool(kind: type[Pool], _: Builder, options: Any, x: Computed) -> Operand:
    window = _window(options, x, (options.FilterHeight(), options.FilterWidth()))
    return _fused(options, layers.pool(x, kind, window))


def _reduce(kind: type[Pool], _: Builder, options: Any, x: Computed, axes: Operand) -> Computed:
    return layers.reduce(x, kind, integers(axes), options is not None and options.KeepDims())


def _product(_: Builder, options: Any, x: Constant, axes: Operand) -> Constant:
    return Constant(np.asarray(x.array.prod(tuple(integers(axes)), keepdims=options.KeepDims())))


def _softmax(_: Builder, options: Any, x: Computed) -> Computed:
    beta = options.Beta()
    require(0 < beta < 1e6, "its beta is invalid")
    if beta != 1:
        x = affine(x, beta, 0, x.grid and Grid(x.grid.scale * beta, x.grid.zero))
    return layers.softmax(x, -1)


def _arithmetic(
    function: Callable[..., Operand], builder: Builder, options: Any, *inputs: Operand
) -> Operand:
    return _fused(options, function(builder, *inputs))


def _reshape(_: Builder, options: Any, x: Any, shape: Operand | None = None) -> Operand:
    if shape is not None and shape.array.ndim == 1:
        return moves.reshape(x, integers(shape))
    return moves.reshape(x, options.NewShapeAsNumpy())


def _squeeze(_: Builder, options: Any, x: Any) -> Operand:
    return moves.squeeze(x, options.SqueezeDimsAsNumpy()[:64].tolist() if options.SqueezeDimsLength() else [])


def _strided_slice(_: Builder, options: Any, x: Any, *limits: Operand) -> Operand:
    require(not options.Offset(), "ends given as offsets are not supported")
    parts: list[Any] = []
    for axis, (begin, end, stride) in enumerate(zip(*map(integers, limits), strict=True)):
        bit = 1 << axis
        start, stop = None if options.BeginMask() & bit else begin, None if options.EndMask() & bit else end
        if options.EllipsisMask() & bit:
            parts.append(...)
        elif options.NewAxisMask() & bit:
            parts.append(None)
        else:
            parts.append(start or 0 if options.ShrinkAxisMask() & bit else slice(start, stop, stride))
    return moves.cut(x, parts)


def _slice(_: Builder, options: Any, x: Any, begins: Operand, sizes: Operand) -> Operand:
    pairs = zip(integers(begins), integers(sizes), strict=True)
    return moves.cut(x, [slice(begin, None if size < 0 else begin + size) for begin, size in pairs])


def _pairs(x: Operand) -> list[list[int]]:
    return np.reshape(integers(x), (-1, 2)).tolist()


def _pad(builder: Builder, _: Any, x: Any, widths: Operand, fill: Operand | None = None) -> Operand:
    return moves.pad(builder, x, _pairs(widths), fill)


def _space_to_batch(builder: Builder, _: Any, x: Computed, block: Operand, padding: Operand) -> Computed:
    widths = [[0, 0], *_pairs(padding), [0, 0]]
    return moves.space_to_batch(moves.pad(builder, x, widths), integers(block))


def _batch_to_space(_: Builder, options: Any, x: Computed, block: Operand, crops: Operand) -> Computed:
    kept = [slice(before, -after or None) for before, after in [[0, 0], *_pairs(crops)]]
    return moves.cut(moves.batch_to_space(x, integers(block)), kept)


def _pack(_: Builder, options: Any, *parts: Any) -> Operand:
    return layers.concatenate([moves.expand(part, [options.Axis()]) for part in parts], options.Axis())


def _gather(builder: Builder, options: Any, x: Any, indices: Operand) -> Operand:
    require(not options.BatchDims(), "batched indices are not supported")
    return moves.gather(builder, x, indices, options.Axis())


def _cast(_: Builder, to: np.dtype, x: Operand) -> Operand:
    require(isinstance(x, Constant) or not x.grid, "a cast of a quantised tensor is not supported")
    return elementwise.cast(x, to)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "CONV_2D": partial(_convolve, [1, 2, 3, 0]),
    "DEPTHWISE_CONV_2D": partial(_convolve, [1, 2, 0, 3]),
    "FULLY_CONNECTED": _dense,
    "BATCH_MATMUL": _matrix_product,
    "MAX_POOL_2D": partial(_pool, graph.MaxPool),
    "AVERAGE_POOL_2D": partial(_pool, graph.AveragePool),
    "MEAN": partial(_reduce, graph.AveragePool),
    "REDUCE_MAX": partial(_reduce, graph.MaxPool),
    "REDUCE_PROD": _product,
    "RELU": lambda _, options, x: clip(x, 0),
    "RELU6": lambda _, options, x: clip(x, 0, 6),
    "RELU_N1_TO_1": lambda _, options, x: clip(x, -1, 1),
    "RELU_0_TO_1": lambda _, options, x: clip(x, 0, 1),
    "MAXIMUM": lambda builder, options, a, b: elementwise.bound(builder, np.maximum, a, b),
    "MINIMUM": lambda builder, options, a, b: elementwise.bound(builder, np.minimum, a, b),
    "LEAKY_RELU": lambda _, options, x: activate(x, "leaky_relu", options.Alpha()),
    "PRELU": lambda _, options, x, slopes: elementwise.parametric_relu(x, slopes),
    "ELU": lambda _, options, x: activate(x, "elu", 1),
    "HARD_SWISH": lambda _, options, x: activate(x, "hard_swish"),
    "LOGISTIC": lambda _, options, x: activate(x, "sigmoid"),
    "swish": lambda _, options, x: _fused(options, activate(x, "swish")),
    "TANH": lambda _, options, x: activate(x, "tanh"),
    "SOFTMAX": _softmax,
    "LOG_SOFTMAX": lambda _, options, x: program.log_softmax(x, -1),
    "LOG": lambda _, options, x: program.logarithm(x),
    "ARG_MAX": lambda _, options, x, axis: program.argmax(x, integers(axis)[0]),
    "ADD": partial(_arithmetic, elementwise.add),
    "SUB": partial(_arithmetic, elementwise.subtract),
    "MUL": partial(_arithmetic, elementwise.multiply),
    "DIV": partial(_arithmetic, elementwise.divide),
    "CONCATENATION": lambda _, options, *parts: _fused(options, layers.concatenate(parts, options.Axis())),
    "PACK": _pack,
    "RESHAPE": _reshape,
    "SQUEEZE": _squeeze,
    "EXPAND_DIMS": lambda _, options, x, axis: moves.expand(x, integers(axis)),
    "TRANSPOSE": lambda _, options, x, order: moves.transpose(x, integers(order)),
    "PAD": _pad,
    "PADV2": _pad,
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "STRIDED_SLICE": _strided_slice,
    "SLICE": _slice,
    "GATHER": _gather,
    "SHAPE": lambda _, options, x: moves.shape_of(x),
    # Every tensor is read in real units, and rounded to the grid that the file gives it.
    "QUANTIZE": lambda _, options, x: x,
    "DEQUANTIZE": lambda _, options, x: x,
    "CAST": _cast,
}

OPERATORS = program.Operators(
    _FUNCTIONS,
    constant_from=dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "DIV", "GATHER"], 1)
    | {"REDUCE_PROD": 0},
    one_constant=frozenset({"MUL", "BATCH_MATMUL", "MAXIMUM", "MINIMUM"}),
    shapes=frozenset({"SHAPE"}),
    after_ending=frozenset(
        {"ARG_MAX", "CAST", "DEQUANTIZE", "QUANTIZE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS"}
    ),
    swish=("MUL", "LOGISTIC"),
)
