"""Reads an ONNX file."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import external_data_helper, helper, numpy_helper

from midge.errors import MidgeError, require
from midge.importers.builder import Builder, Constant
from midge.importers.imported import Imported
from midge.importers.onnx_ops import OPERATORS
from midge.importers.program import (
    MAX_FILE_BYTES,
    MAX_OPERATIONS,
    Operation,
    Program,
    only,
    printable,
    typecode,
)

_OWN_DOMAINS = ("", "ai.onnx")
_OLDEST_OPSET = 7  # Before it, arithmetic did not broadcast as NumPy does.


def read_onnx(content: bytes, folder: Path) -> Imported:
    model = onnx.ModelProto.FromString(content)
    graph = model.graph
    opset = max(entry.version for entry in model.opset_import if entry.domain in _OWN_DOMAINS)
    require(opset >= _OLDEST_OPSET, f"its opset is {opset}: export it with {_OLDEST_OPSET} or later")
    require(len(graph.node) <= MAX_OPERATIONS, f"it has over {MAX_OPERATIONS} operators")
    stored = {tensor.name: tensor for tensor in graph.initializer}
    first = only("input", [x for x in graph.input if x.name not in stored])
    last = only("output", graph.output)
    described = first.type.tensor_type
    kind = helper.tensor_dtype_to_np_dtype(described.elem_type)
    input_type = typecode(kind)
    sizes = [axis.dim_value for axis in described.shape.dim]
    require(
        sizes and min(sizes[1:], default=1) > 0, "its input's size is not fixed: export it with a fixed shape"
    )
    builder = Builder([max(sizes[0], 1), *sizes[1:]])
    operations = [_operation(node, opset, folder) for node in graph.node]
    program = Program(
        OPERATORS,
        operations,
        first.name,
        last.name,
        lambda name, builder: _constant(stored[name], folder, builder),
    )
    return program.translate(replace(builder.input, codes=kind if kind.itemsize == 1 else None), input_type)


def _operation(node: onnx.NodeProto, opset: int, folder: Path) -> Operation:
    name = printable(node.op_type if node.domain in _OWN_DOMAINS else f"{node.domain}.{node.op_type}")
    options: dict[str, Any] = {"opset": opset}
    for attribute in node.attribute:
        value = helper.get_attribute_value(attribute)
        options[attribute.name] = (
            partial(_constant, value, folder) if isinstance(value, onnx.TensorProto) else value
        )
    return Operation(name, [key or None for key in node.input], list(node.output), options)


def _constant(tensor: onnx.TensorProto, folder: Path, builder: Builder) -> Constant:
    builder.charge(tensor.dims)
    if external_data_helper.uses_external_data(tensor):
        location = external_data_helper.ExternalDataInfo(tensor).location
        beside = f"its weights' file {printable(location)}"
        try:
            require(
                (folder / location).stat().st_size <= MAX_FILE_BYTES, f"{beside} is too large for any board"
            )
            tensor = onnx.TensorProto.FromString(tensor.SerializeToString())
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (OSError, onnx.checker.ValidationError) as error:
            raise MidgeError(f"{beside} must be in the same folder") from error
        tensor.data_location = onnx.TensorProto.DEFAULT
    array = numpy_helper.to_array(tensor)
    require(array.dtype.kind in "fiub", f"{array.dtype} tensors are not supported")
    return Constant(array.astype(np.float32) if array.dtype == np.float16 else array)
