"""Small ONNX files, as PyTorch and tf2onnx write them, against onnxruntime."""

from math import prod

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime import quantization

import midge
from midge.graph import Transpose
from midge.importers import read_model
from support.onnx_models import write_onnx
from support.references import onnx_outputs


def noise(imported, rows=40):
    return np.random.default_rng(1).normal(size=(rows, *imported.shape[1:])).astype(np.float32)


def agrees(path, quantised=True):
    imported = read_model(path)
    x = noise(imported)
    expected = onnx_outputs(path, x)
    np.testing.assert_allclose(imported.graph(x), expected, atol=1e-4, rtol=1e-4)
    if quantised:
        found = midge.import_model(path, calibrate=x, task="regression").run(x).outputs
        assert abs(found - expected).max() < 0.05 * np.ptp(expected)
    return imported.graph


POSITIVE = np.linspace(0.5, 2, 4, dtype=np.float32)
LENET = """
    a = Conv<pads=[1,1,1,1]>(x, w, b) c = BatchNormalization(a, gain, b, b, variance) d = Relu(c)
    e = MaxPool<kernel_shape=[2,2], strides=[2,2]>(d)
    s = Shape(e) n = Gather(s, zero) u = Unsqueeze(n, first) flat = Concat<axis=0>(u, rest)
    f = Reshape(e, flat) y = Gemm<transB=1>(f, v, bias)"""
LENET_WEIGHTS = {"w": (4, 1, 3, 3), "b": (4,), "gain": (4,), "variance": POSITIVE, "v": (5, 64), "bias": (5,)}
LENET_WEIGHTS |= {"zero": 0, "first": [0], "rest": [-1]}
MODELS = {
    "series": (
        [1, 3, 20],
        """a = Conv<dilations=[2], pads=[4,4]>(x, w) c = Slice(a, start, end, time) d = LeakyRelu(c)
        e = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1], count_include_pad=1>(d)
        f = ReduceMean<keepdims=0>(e, time) g = MatMul(f, v) h = Add(g, b) y = Softmax(h)""",
        {"w": (4, 3, 3), "start": [0], "end": [-4], "time": [2], "v": (4, 3), "b": (3,)},
    ),
    "channels last": (
        ["N", 6, 5, 3],
        """a = Transpose<perm=[0,3,1,2]>(x) c = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(a, w)
        d = Clip(c, low, high) e = Transpose<perm=[0,2,3,1]>(d) f = Flatten(e) y = MatMul(f, v)""",
        {"w": (4, 3, 3, 2), "low": 0.0, "high": 6.0, "v": (36, 2)},
    ),
    "branches": (
        [1, 2, 6, 6],
        """m = Sub(x, mean) n = Div(m, spread) a = Conv<group=2, pads=[1,1,1,1]>(n, w)
        c = Concat<axis=1>(x, a) d = Conv<group=2>(c, u) e = Sub(d, a)
        f = GlobalAveragePool(e) g = GlobalMaxPool(e) y = Add(f, g)""",
        {"mean": (2, 1, 1), "spread": POSITIVE[:2, None, None], "w": (4, 1, 3, 3), "u": (4, 3, 1, 1)},
    ),
    "channel shuffle": (
        [1, 6, 4, 3],
        """a = Conv(x, w) c = Reshape(a, split) d = Transpose<perm=[0,2,1,3,4]>(c) e = Reshape(d, whole)
        f = Conv(e, w) y = Add(f, x)""",
        {"w": (6, 6, 1, 1), "split": [1, 2, 3, 4, 3], "whole": [0, -1, 4, 3]},
    ),
    "zeros before pooling": (
        [1, 2, 5, 5],
        """a = Pad(x, widths) c = MaxPool<kernel_shape=[3,3], strides=[2,2]>(a)
        d = AveragePool<kernel_shape=[3,3], strides=[2,2]>(a) y = Concat<axis=3>(c, d)""",
        {"widths": [0, 0, 1, 2, 0, 0, 1, 0]},
    ),
    "padded channels": (
        [1, 2, 4, 4],
        "a = Conv(x, w) c = Pad(a, widths) d = Conv(c, u) y = Add(d, c)",
        {"w": (2, 2, 1, 1), "widths": [0, 0, 0, 0, 0, 2, 0, 0], "u": (4, 4, 1, 1)},
    ),
    "activations": (
        [1, 4],
        """a = Gemm<alpha=0.5, beta=2.0>(x, w, b) c = PRelu(a, b) d = Tanh(c) e = Sub(b, d) f = HardSigmoid(e)
        g = Max(f, low) h = Dropout(g) y = Sigmoid(h)""",
        {"w": (4, 4), "b": (4,), "low": 0.4},
    ),
    "smooth activations": (
        [1, 4],
        """a = MatMul(x, w) c = Elu<alpha=0.7>(a) d = MatMul(c, w) s = Sigmoid(d) e = Mul(s, d)
        f = Selu(e) g = HardSwish(x) y = Add(f, g)""",
        {"w": (4, 4)},
    ),
    "weights on the left": ([1, 4, 3], "a = MatMul(w, x) y = Softmax<axis=1>(a)", {"w": (2, 4)}),
    "one probability": (
        [1, 4],
        "a = MatMul(x, w) c = Softmax(a) y = Gather<axis=1>(c, second)",
        {"w": (4, 3), "second": 1},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_float_model(name, tmp_path):
    shape, body, constants = MODELS[name]
    agrees(write_onnx(tmp_path, shape, body, **constants))


def test_channels_first_flatten_moves_nothing(tmp_path):
    graph = agrees(write_onnx(tmp_path, ["N", 1, 8, 8], LENET, **LENET_WEIGHTS))
    assert not any(isinstance(node.op, Transpose) for node in graph.nodes)


def test_old_opset_takes_attributes(tmp_path):
    body = """a = Pad<pads=[0,0,1,0,0,1]>(x) c = Conv(a, w) d = Clip<min=-1.0>(c)
        e = Slice<starts=[1], ends=[5], axes=[2]>(d) f = Unsqueeze<axes=[3]>(e) y = Softmax(f)"""
    agrees(write_onnx(tmp_path, [1, 2, 6], body, opset=9, w=(3, 2, 3)))


@settings(max_examples=60)
@given(st.data())
def test_any_window(tmp_path_factory, data):
    def pair(low, high):
        return data.draw(st.lists(st.integers(low, high), min_size=2, max_size=2))

    size = pair(1, 3)
    pads = [data.draw(st.integers(0, extent - 1)) for extent in size * 2]
    window = f"kernel_shape={size}, strides={pair(1, 3)}, pads={pads}"
    layers = [
        f"Conv<{window}, dilations={pair(1, 2)}, group=2>(x, w)",
        f"MaxPool<{window}, ceil_mode={pair(0, 1)[0]}>(x)",
        f"AveragePool<{window}, ceil_mode=1>(x)",
        f"AveragePool<{window}, count_include_pad=1>(x)",
    ]
    body, weights = f"y = {data.draw(st.sampled_from(layers))}", (4, 2, *size)
    agrees(write_onnx(tmp_path_factory.mktemp("window"), [1, 4, *pair(5, 8)], body, 19, w=weights), False)


@settings(max_examples=60)
@given(st.data())
def test_any_rearrangement_between_layers(tmp_path_factory, data):
    shape, lines, constants = [1, *data.draw(st.permutations([2, 3, 4]))], ["v0 = Identity(x)"], {}
    first, count = list(shape), data.draw(st.integers(1, 6))
    for i in range(count):
        kind = data.draw(
            st.sampled_from(["Transpose", "Reshape", "Pad", "Slice", "Conv", "Mul", "Add", "Tanh"])
        )
        axis, arguments = data.draw(st.integers(1, 3)), f"(v{i}, c{i})"
        if kind == "Transpose":
            order = [0, *data.draw(st.permutations([1, 2, 3]))]
            shape, arguments = [shape[axis] for axis in order], f"<perm={order}>(v{i})"
        elif kind == "Reshape":
            constants[f"c{i}"] = shape = [1, *data.draw(st.permutations(shape[1:]))]
        elif kind == "Pad":
            constants[f"c{i}"] = [int(a == axis) for a in range(4)] + [0] * 4
            shape = [size + (a == axis) for a, size in enumerate(shape)]
        elif kind == "Slice" and shape[axis] > 2:
            constants |= {f"c{i}": [1], f"e{i}": [99], f"a{i}": [axis]}
            shape, arguments = (
                [size - (a == axis) for a, size in enumerate(shape)],
                f"(v{i}, c{i}, e{i}, a{i})",
            )
        elif kind == "Conv":
            constants[f"c{i}"], arguments = (shape[1], shape[1], 2, 2), f"<pads=[1,0,0,1]>{arguments}"
        elif kind in ("Mul", "Add"):
            constants[f"c{i}"] = tuple(size if data.draw(st.booleans()) else 1 for size in shape)
        else:
            kind, arguments = "Tanh", f"(v{i})"
        lines.append(f"v{i + 1} = {kind}{arguments}")
    lines.append(
        data.draw(st.sampled_from([f"y = Identity(v{count})", f"f = Flatten(v{count}) y = MatMul(f, w)"]))
    )
    agrees(
        write_onnx(tmp_path_factory.mktemp("moves"), first, " ".join(lines), w=(prod(shape), 3), **constants)
    )


@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_qdq_keeps_its_quantisation(tmp_path, activations, per_channel):
    body = """a = Conv<pads=[1,1,1,1]>(x, w, b) c = Relu(a) d = Conv<group=4, pads=[1,1,1,1]>(c, u, b)
        e = Add(c, d) f = MaxPool<kernel_shape=[2,2], strides=[2,2]>(e) g = Concat<axis=1>(f, f)
        h = Flatten(g) y = Gemm<transB=1>(h, v, b)"""
    floats = write_onnx(tmp_path, [1, 3, 6, 6], body, w=(4, 3, 3, 3), b=(4,), u=(4, 1, 3, 3), v=(4, 72))
    x, path = noise(read_model(floats), 100), tmp_path / "qdq.onnx"

    class Rows(quantization.CalibrationDataReader):
        rows = ({"x": row[None]} for row in x)

        def get_next(self):
            return next(self.rows, None)

    kind = quantization.QuantType[activations]
    quantization.quantize_static(floats, path, Rows(), per_channel=per_channel, activation_type=kind)
    expected = onnx_outputs(path, x)
    steps = abs(midge.import_model(path).run(x).outputs - expected) / np.diff(np.unique(expected)).min()
    assert steps.max() < 2.01 and steps.mean() < 0.3


def test_integer_input_and_weights_quantised_in_the_graph(tmp_path):
    body = """a = DequantizeLinear(x, s, z) q = QuantizeLinear(w, steps, zeros)
        v = DequantizeLinear(q, steps, zeros) c = MatMul(a, v)
        d = QuantizeLinear(c, s, z) y = DequantizeLinear(d, s, z)"""
    grids = {"s": 0.05, "z": np.int8(-3), "steps": POSITIVE / 100, "zeros": np.zeros(4, np.int8)}
    path = write_onnx(tmp_path, [1, 5], body, kind="int8", w=(5, 4), **grids)
    model, x = midge.import_model(path), np.random.default_rng(0).integers(-128, 128, (50, 5), np.int8)
    assert model.input_type == "b"
    assert abs(model.run(x).outputs - onnx_outputs(path, x)).max() < 0.0501


@pytest.mark.parametrize("ending", ["y = LogSoftmax(a)", "p = Softmax(a) y = Log(p)"])
def test_log_softmax_gives_probabilities(tmp_path, ending):
    path = write_onnx(tmp_path, [1, 4], f"a = MatMul(x, w) {ending}", w=(4, 3))
    x = noise(read_model(path))
    model = midge.import_model(path, calibrate=x)
    assert model.labels == ("0", "1", "2")
    np.testing.assert_allclose(model.run(x).outputs, np.exp(onnx_outputs(path, x)), atol=0.02)


def test_argmax_becomes_classify(tmp_path):
    path = write_onnx(tmp_path, [1, 4], "a = MatMul(x, w) y = ArgMax<axis=1>(a)", result="int64", w=(4, 3))
    x = noise(read_model(path))
    assert (midge.import_model(path, calibrate=x).run(x).classes == onnx_outputs(path, x)[:, 0]).all()


def test_weights_in_a_second_file(tmp_path):
    path = write_onnx(tmp_path, [1, 4], "y = MatMul(x, w)", w=(4, 3))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data", size_threshold=0)
    agrees(path)
    (tmp_path / "model.onnx.data").unlink()
    with pytest.raises(midge.MidgeError, match="model.onnx.data must be in the same folder"):
        read_model(path)
