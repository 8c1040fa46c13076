"""Small TFLite files, as converters write them, against LiteRT's reference kernels."""

import numpy as np
import pytest

import midge
from midge.graph import Conv, Dense, Transpose
from midge.importers import read_model
from support.references import Lite
from support.tflite_models import Writer

SAME, VALID, RELU, RELU6 = 0, 1, 1, 3
GRID, OTHER = (0.05, -20), (0.08, 7)


def agrees_in_floats(writer, folder):
    path = writer.save(folder)
    imported = read_model(path)
    x = np.random.default_rng(1).normal(size=(40, *imported.shape[1:])).astype(np.float32)
    expected = Lite(path).outputs(x)
    np.testing.assert_allclose(imported.graph(x), expected, atol=1e-4)
    found = midge.import_model(path, calibrate=x, task="regression").run(x).outputs
    assert abs(found - expected).max() < 0.04 * np.ptp(expected)
    return imported.graph


def steps_apart(writer, folder):
    path = writer.save(folder)
    model, lite = midge.import_model(path), Lite(path)
    kind = np.iinfo(np.dtype(model.input_type))
    x = np.random.default_rng(1).integers(kind.min, kind.max + 1, (30, *model.graph.input_shape), kind.dtype)
    expected = lite.outputs(x)
    assert len(np.unique(expected)) > 8
    return round(abs(model.run(x).outputs - expected).max() / lite.step, 2)


def test_keras_series_with_shape_arithmetic(tmp_path):
    w = Writer([1, 12, 3])
    x = w.op("SUB", [w.input, w.floats(3)], [1, 12, 3], "Sub")
    x = w.op("PAD", [x, [[0, 0], [2, 0], [0, 0]]], [1, 14, 3])
    x = w.op("EXPAND_DIMS", [x, [-3]], [1, 1, 14, 3])
    x = w.conv(
        [x, w.floats(4, 1, 3, 3), w.floats(4)], [1, 1, 12, 4], padding=VALID, fusedActivationFunction=RELU
    )
    x = w.op("SQUEEZE", [x], [1, 12, 4], "Squeeze", squeezeDims=[-3])
    x = w.op("ADD", [w.op("MUL", [x, w.floats(4)], [1, 12, 4], "Mul"), w.floats(4)], [1, 12, 4], "Add")
    x = w.op("TRANSPOSE", [x, [0, 2, 1]], [1, 4, 12])
    shape = w.op("SHAPE", [x], [3], "Shape", dtype="i", outType=2)
    batch = w.op("STRIDED_SLICE", [shape, [0], [1], [1]], [], "StridedSlice", dtype="i", shrinkAxisMask=1)
    flat = w.op("PACK", [batch, w.constant(48)], [2], "Pack", dtype="i", valuesCount=2)
    x = w.op("RESHAPE", [x, flat], [1, 48])
    w.op("FULLY_CONNECTED", [x, w.floats(5, 48), -1], [1, 5], "FullyConnected")
    kinds = [type(node.op) for node in agrees_in_floats(w, tmp_path).nodes]
    assert (kinds.count(Conv), kinds.count(Dense), kinds.count(Transpose)) == (1, 1, 0)


def test_dilation_written_as_a_batch_of_phases(tmp_path):
    w = Writer([1, 7, 10, 2])
    x = w.op("SPACE_TO_BATCH_ND", [w.input, [2, 3], [[2, 3], [3, 5]]], [6, 6, 6, 2])
    x = w.conv([x, w.floats(4, 3, 3, 2), w.floats(4)], [6, 4, 4, 4], padding=VALID)
    x = w.op("BATCH_TO_SPACE_ND", [x, [2, 3], [[0, 1], [0, 2]]], [1, 7, 10, 4])
    w.op("RELU", [x], [1, 7, 10, 4])
    assert agrees_in_floats(w, tmp_path).nodes[0].op.window.dilation == (2, 3)


def test_dilated_series(tmp_path):
    w = Writer([1, 10, 2])
    x = w.op("SPACE_TO_BATCH_ND", [w.input, [4], [[8, 2]]], [4, 5, 2])
    x = w.op("EXPAND_DIMS", [x, [-3]], [4, 1, 5, 2])
    x = w.conv([x, w.floats(3, 1, 3, 2), w.floats(3)], [4, 1, 3, 3], padding=VALID)
    x = w.op("BATCH_TO_SPACE_ND", [w.op("RESHAPE", [x, [4, 3, 3]], [4, 3, 3]), [4], [[0, 2]]], [1, 10, 3])
    w.op("MEAN", [x, [1]], [1, 3], "Reducer")
    assert agrees_in_floats(w, tmp_path).nodes[0].op.window.dilation == (1, 4)


def test_half_precision_weights_on_each_step_of_a_series(tmp_path):
    w = Writer([1, 5, 3])
    weights = w.op("DEQUANTIZE", [w.constant(w.random.normal(size=(4, 3)).astype(np.float16))], [4, 3])
    x = w.op("FULLY_CONNECTED", [w.input, weights, -1], [1, 5, 4], "FullyConnected", keepNumDims=True)
    x = w.op("BATCH_MATMUL", [x, w.floats(2, 4)], [1, 5, 2], "BatchMatMul", adjY=True)
    w.op("SOFTMAX", [x], [1, 5, 2], "Softmax", beta=0.5)
    agrees_in_floats(w, tmp_path)
    assert not read_model(w.save(tmp_path)).probabilities


def window(size, stride, padding):
    return {
        "filterHeight": size,
        "filterWidth": size,
        "strideH": stride,
        "strideW": stride,
        "padding": padding,
    }


def requantised(w):
    return w.op("QUANTIZE", [w.input], IMAGE, grid=OTHER)


def int8_constant(w, *shape):
    return w.constant(w.random.integers(-127, 128, shape, np.int8), (0.01, 0))


IMAGE, HALF = [1, 7, 6, 4], [1, 4, 3, 4]
INT8_LAYERS = {
    "dilated convolution": lambda w: w.conv(
        [w.input, *w.int8_weights((5, 3, 2, 4), 0.05)],
        [1, 7, 6, 5],
        grid=OTHER,
        dilationHFactor=2,
        dilationWFactor=3,
        fusedActivationFunction=RELU6,
    ),
    "grouped convolution": lambda w: w.conv(
        [w.input, *w.int8_weights((4, 3, 3, 2), 0.05)], IMAGE, grid=OTHER
    ),
    "padded convolution": lambda w: w.conv(
        [w.op("PAD", [w.input, [[0, 0], [2, 0], [0, 2], [0, 0]]], [1, 9, 8, 4], grid=GRID)]
        + [*w.int8_weights((4, 3, 3, 4), 0.05)],
        IMAGE,
        grid=OTHER,
        padding=VALID,
    ),
    "depth multiplier": lambda w: w.op(
        "DEPTHWISE_CONV_2D",
        [w.input, *w.int8_weights((1, 3, 3, 12), 0.05, axis=3)],
        [1, 4, 3, 12],
        "DepthwiseConv2D",
        OTHER,
        strideH=2,
        strideW=2,
        depthMultiplier=3,
    ),
    "dense by channel": lambda w: w.op(
        "FULLY_CONNECTED", [w.input, *w.int8_weights((9, 168), 0.05)], [1, 9], "FullyConnected", (0.2, 3)
    ),
    "max pool": lambda w: w.op("MAX_POOL_2D", [w.input], HALF, "Pool2D", GRID, **window(3, 2, SAME)),
    "average pool": lambda w: w.op("AVERAGE_POOL_2D", [w.input], HALF, "Pool2D", GRID, **window(3, 2, SAME)),
    "mean": lambda w: w.op("MEAN", [w.input, [1, 2]], [1, 1, 1, 4], "Reducer", (0.02, 5), keepDims=True),
    "mean of columns": lambda w: w.op("MEAN", [w.input, [2]], [1, 7, 4], "Reducer", OTHER),
    "maximum of rows": lambda w: w.op("REDUCE_MAX", [w.input, [1]], [1, 6, 4], "Reducer", GRID),
    "relu6": lambda w: w.op("RELU6", [w.input], IMAGE, grid=(6 / 255, -128)),
    "leaky relu": lambda w: w.op("LEAKY_RELU", [w.input], IMAGE, "LeakyRelu", OTHER, alpha=0.2),
    "prelu": lambda w: w.op("PRELU", [w.input, int8_constant(w, 1, 1, 4)], IMAGE, grid=OTHER),
    "sigmoid": lambda w: w.op("LOGISTIC", [w.input], IMAGE, grid=(1 / 256, -128)),
    "elu": lambda w: w.op("ELU", [w.input], IMAGE, grid=(0.03, -90)),
    "hard swish": lambda w: w.op("HARD_SWISH", [w.input], IMAGE, grid=(0.03, -110)),
    "swish": lambda w: w.op(
        "MUL", [w.input, w.op("LOGISTIC", [w.input], IMAGE, grid=(1 / 256, -128))], IMAGE, "Mul", (0.03, -110)
    ),
    "tanh": lambda w: w.op("TANH", [w.input], IMAGE, grid=(1 / 128, 0)),
    "softmax": lambda w: w.op("SOFTMAX", [w.input], IMAGE, "Softmax", (1 / 256, -128), beta=0.7),
    "multiply": lambda w: w.op("MUL", [w.input, int8_constant(w, 4)], IMAGE, "Mul", OTHER),
    "add a constant": lambda w: w.op("ADD", [w.input, int8_constant(w, 7, 6, 4)], IMAGE, "Add", OTHER),
    "multiply and clip": lambda w: w.op(
        "MUL", [w.input, int8_constant(w, 4)], IMAGE, "Mul", OTHER, fusedActivationFunction=RELU
    ),
    "subtract": lambda w: w.op(
        "SUB", [w.input, w.op("TANH", [w.input], IMAGE, grid=(1 / 128, 0))], IMAGE, "Sub", OTHER
    ),
    "join channels": lambda w: w.op(
        "CONCATENATION", [w.input] * 2, [1, 7, 6, 8], "Concatenation", GRID, axis=3
    ),
    "join rows": lambda w: w.op("CONCATENATION", [w.input] * 2, [1, 14, 6, 4], "Concatenation", GRID, axis=1),
    "crop": lambda w: w.op("SLICE", [w.input, [0, 1, 2, 1], [1, 4, -1, 2]], [1, 4, 4, 2], grid=GRID),
    "requantise": requantised,
    "to uint8": lambda w: w.op("QUANTIZE", [w.input], IMAGE, grid=(0.05, 108), dtype="B"),
}


@pytest.mark.parametrize("name", INT8_LAYERS)
def test_int8_layer_is_within_one_step(name, tmp_path):
    w = Writer(IMAGE, GRID)
    INT8_LAYERS[name](w)
    assert steps_apart(w, tmp_path) <= 1


@pytest.mark.parametrize("scale", [0.002, 0.013, 0.025, 0.05, 0.11])
@pytest.mark.parametrize("rows", [2, 3, 49])
def test_a_mean_onto_any_grid_is_within_one_step(scale, rows, tmp_path):
    w = Writer([1, rows, 1, 64], GRID)
    mean = w.op("MEAN", [w.input, [1, 2]], [1, 64], "Reducer", (scale, -30))
    w.op("ADD", [mean, mean], [1, 64], "Add", (2 * scale, -30))  # A last layer would get spare bits.
    assert steps_apart(w, tmp_path) <= 1


def test_uint8_weights_with_a_zero_point(tmp_path):
    w = Writer(IMAGE, (0.05, 100), "B")
    weights = w.constant(w.random.integers(0, 256, (4, 3, 3, 4), np.uint8), (0.002, 90))
    bias = w.constant(np.array([300, -200, 0, 50], np.int32), (0.0001, 0))
    w.conv([w.input, weights, bias], IMAGE, grid=(0.1, 120), dtype="B")
    assert steps_apart(w, tmp_path) <= 1


def test_float_ends_around_int8_layers_need_no_calibration(tmp_path):
    w = Writer([1, 6])
    x = w.op("QUANTIZE", [w.input], [1, 6], grid=GRID)
    x = w.op("FULLY_CONNECTED", [x, *w.int8_weights((3, 6), 0.05)], [1, 3], "FullyConnected", (0.02, 0))
    w.op("DEQUANTIZE", [x], [1, 3])
    path, x = w.save(tmp_path), w.random.normal(0, 3, (200, 6)).astype(np.float32)
    model = midge.import_model(path)
    assert model.input_type == "f"
    assert abs(model.run(x).outputs - Lite(path).outputs(x)).max() <= 0.0201


def test_argmax_becomes_classify(tmp_path):
    w = Writer([1, 6], GRID)
    x = w.op("FULLY_CONNECTED", [w.input, *w.int8_weights((5, 6), 0.05)], [1, 5], "FullyConnected", (0.02, 0))
    w.op("ARG_MAX", [x, [1]], [1], "ArgMax", dtype="i", outputType=2)
    path, x = w.save(tmp_path), w.random.integers(-128, 128, (100, 6), np.int8)
    assert (midge.import_model(path).run(x).classes == Lite(path).outputs(x)[:, 0]).all()


def test_uint8_pixels_cast_and_scaled(tmp_path):
    w = Writer([1, 4, 4, 1], dtype="B")
    x = w.op(
        "MUL", [w.op("CAST", [w.input], [1, 4, 4, 1]), w.constant(np.float32([1 / 255]))], [1, 4, 4, 1], "Mul"
    )
    w.op("FULLY_CONNECTED", [x, w.floats(3, 16), w.floats(3)], [1, 3], "FullyConnected")
    path, x = w.save(tmp_path), w.random.integers(0, 256, (100, 16), np.uint8)
    model = midge.import_model(path, calibrate=x)
    assert model.input_type == "B"
    np.testing.assert_allclose(model.run(x).outputs, Lite(path).outputs(x), atol=0.03)


def test_real_values_for_an_int8_input_get_the_formula(tmp_path):
    w = Writer([1, 2], GRID)
    w.op("RELU", [w.input], [1, 2], grid=GRID)
    model, notes = midge.import_model(w.save(tmp_path)), []
    for row in [0.5, 1], [0, 200]:
        with pytest.raises(midge.MidgeError, match=r"real = \(input\+20\) \* 0.05.*--input-type f"):
            midge.predict(model, [row])
    assert midge.predict(model, [[0, 20]], log=notes.append).outputs[0] == pytest.approx([1, 2], abs=1e-3)
    assert "its file's int8" in notes[0]
