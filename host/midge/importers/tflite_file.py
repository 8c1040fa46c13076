"""Reads a TensorFlow Lite flatbuffer."""

from functools import partial
from math import prod
from typing import Any

import numpy as np
import tflite

from midge.errors import MidgeError, require
from midge.graph import Grid
from midge.importers.builder import Builder, Constant
from midge.importers.elementwise import affine, byte_grid, dequantise
from midge.importers.imported import Imported
from midge.importers.program import MAX_OPERATIONS, Operation, Program, only, printable, typecode
from midge.importers.tflite_ops import OPERATORS, names_in, number_type

_MAX_LIST = 256  # an operator's inputs, or a tensor's axes
_OPERATOR_NAMES, _OPTION_NAMES = names_in(tflite.BuiltinOperator), names_in(tflite.BuiltinOptions)


def read_tflite(content: bytes) -> Imported:
    model = tflite.Model.GetRootAs(content)
    graph = _item(model, "Subgraphs", 0)
    require(graph.OperatorsLength() <= MAX_OPERATIONS, f"it has over {MAX_OPERATIONS} operators")
    operations = [_operation(model, graph, graph.Operators(i)) for i in range(graph.OperatorsLength())]
    first, last = only("input", _list(graph, "Inputs")), only("output", _list(graph, "Outputs"))
    tensor = _item(graph, "Tensors", first)
    kind, builder = number_type(tensor.Type()), Builder(_list(tensor, "Shape"))
    input_type = typecode(kind)
    open_axes = [size < 0 for size in _list(tensor, "ShapeSignature")[1:]]
    require(not any(open_axes), "its input's size is not fixed: export it with a fixed shape")
    x, builder.grids[0] = builder.input, _grid(graph, first)
    if kind == np.int16 and (quantisation := _quantisation(tensor)):
        x = affine(x, quantisation[0], -quantisation[0] * quantisation[1])
    constant = partial(_constant, model, graph)
    program = Program(OPERATORS, operations, first, last, constant, partial(_grid, graph))
    return program.translate(x, input_type)


def _item(table: Any, field: str, index: int) -> Any:
    """The generated readers do not check an index, and would read other bytes."""
    if not 0 <= index < getattr(table, f"{field}Length")():
        raise IndexError(field)
    return getattr(table, field)(index)


def _list(table: Any, field: str) -> list[int]:
    length = getattr(table, f"{field}Length")()
    if length > _MAX_LIST:
        raise IndexError(field)
    return getattr(table, f"{field}AsNumpy")().tolist() if length else []


def _operation(model: Any, graph: Any, operator: Any) -> Operation:
    code = _item(model, "OperatorCodes", operator.OpcodeIndex())
    name = _OPERATOR_NAMES.get(code.BuiltinCode(), f"number {code.BuiltinCode()}")
    if name == "CUSTOM":
        name = f"custom {printable(code.CustomCode())}"
    options: Any = None
    if name == "CAST":  # Its own options are often left empty.
        options = number_type(_item(graph, "Tensors", operator.Outputs(0)).Type())
    elif name in OPERATORS.functions and (table := operator.BuiltinOptions()):
        options = getattr(tflite, _OPTION_NAMES[operator.BuiltinOptionsType()])()
        options.Init(table.Bytes, table.Pos)
    inputs = [None if index < 0 else index for index in _list(operator, "Inputs")]
    return Operation(name, inputs, _list(operator, "Outputs"), options)


def _quantisation(tensor: Any) -> tuple[np.ndarray, np.ndarray, int] | None:
    found = tensor.Quantization()
    if found is None or not found.ScaleLength() or number_type(tensor.Type()).kind == "f":
        return None
    zero_points = found.ZeroPointAsNumpy() if found.ZeroPointLength() else np.zeros(1, int)
    return found.ScaleAsNumpy(), zero_points, found.QuantizedDimension()


def _grid(graph: Any, index: int) -> Grid | None:
    """The grid of an 8-bit tensor. Wider ones are calibrated again, like floats."""
    tensor = _item(graph, "Tensors", index)
    kind, quantisation = number_type(tensor.Type()), _quantisation(tensor)
    if quantisation is None or kind.itemsize > 1:
        return None
    scales, zero_points, _ = quantisation
    require(len(scales) == 1, "activations with a scale for each channel are not supported")
    return byte_grid(scales[0], zero_points[0], signed=kind == np.int8)


def _constant(model: Any, graph: Any, index: int, builder: Builder) -> Constant:
    tensor = _item(graph, "Tensors", index)
    buffer, shape = _item(model, "Buffers", tensor.Buffer()), _list(tensor, "Shape")
    require(tensor.Sparsity() is None, "sparse weights are not supported")
    builder.charge(shape)
    if buffer.DataLength():
        content = buffer.DataAsNumpy()
    elif buffer.Offset() > 1:  # Newer converters put large buffers after the flatbuffer.
        content = np.frombuffer(model._tab.Bytes, np.uint8, buffer.Size(), buffer.Offset())
    elif prod(shape):
        raise MidgeError("it reads a tensor that has no value")
    else:
        content = np.zeros(0, np.uint8)
    array = content.view(number_type(tensor.Type())).reshape(shape)
    quantisation = _quantisation(tensor)
    return dequantise(array, *quantisation) if quantisation else Constant(array)
