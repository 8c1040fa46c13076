"""How closely imported models follow LiteRT's reference kernels, tflite-micro and onnxruntime.

A model with float activations is calibrated on one half of its inputs and judged on the other.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

import midge
from midge.importers import read_model
from support import public
from support.public_inputs import inputs_for, public_models
from support.references import Lite, onnx_outputs, with_float_weights

ROWS = 200


def _row(path, scratch):
    quantised = read_model(path).quantised
    kind, x = inputs_for(path, ROWS if quantised else 2 * ROWS)
    calibration, x = (None, x) if quantised else (x[:ROWS], x[ROWS:])
    model = midge.import_model(path, calibrate=calibration)
    lite = None
    if path.suffix == ".tflite":
        lite = Lite(path if quantised else with_float_weights(path, scratch))
    expected, found = lite.outputs(x) if lite else onnx_outputs(path, x), model.run(x).outputs
    if found.shape != expected.shape:
        expected = np.hstack([1 - expected, expected])
    layers = yardstick = "-"
    step = lite.step if quantised else None
    classes = bool(model.labels) or path.stem.startswith("mnist")
    if quantised:
        errors = np.concatenate([error.ravel() for error in lite.layer_errors(x[:20])])
        layers = f"{abs(errors).max():.0f} ({(errors != 0).mean():.2%})"
    if quantised and lite.name == "LiteRT":
        yardstick = _distance(Lite(path, OpResolverType.AUTO).outputs(x), expected, step, classes)
    ours = _distance(found, expected, step, classes)
    return path.stem, lite.name if lite else "onnxruntime", f"{len(x)}: {kind}", layers, ours, yardstick


def _distance(found, expected, step, classes):
    apart = abs(found - expected) / (step or np.ptp(expected) / 100)
    text = f"{apart.mean():.2f} / {apart.max():.1f} {'steps' if step else '% of the range'}"
    # The reference's 8-bit probabilities can tie, and then either class is its answer.
    same = expected[np.arange(len(found)), found.argmax(1)] == expected.max(1)
    return f"{text}; {same.sum()}" if classes else text


def main():
    if not public.FOLDER:
        print("Agreement needs the public models: set MIDGE_DATA.")
        return
    print("| Model | Reference | Inputs | Worst layer, steps (values that differ) ", end="")
    print("| Outputs, mean / worst; same top class | The same for LiteRT's default kernels |")
    print("|---|---|---|---|---|---|")
    for path in public_models():
        with TemporaryDirectory() as scratch:
            print("|", " | ".join(_row(path, Path(scratch))), "|", flush=True)


if __name__ == "__main__":
    main()
