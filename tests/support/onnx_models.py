"""Writes small ONNX files from ONNX's text syntax."""

import numpy as np
import onnx


def write_onnx(folder, shape, body, opset=18, kind="float", result="float", **constants):
    """The input is x and the output y. A tuple makes random weights of that shape, and a list int64."""
    sizes = ",".join(map(str, shape))
    header = f'<ir_version: 9, opset_import: ["": {opset}]> g ({kind}[{sizes}] x) => ({result}[] y)'
    model, random = onnx.parser.parse_model(f"{header} {{ {body} }}"), np.random.default_rng(0)
    for name, value in constants.items():
        if isinstance(value, tuple):
            value = random.normal(0, 0.4, value).astype(np.float32)
        array = np.float32(value) if isinstance(value, float) else np.asarray(value)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"
