import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import midge
from rig import bare
from support.answers import MACHINE_CODE, simulated
from support.onnx_models import write_onnx
from support.references import Lite, onnx_outputs
from support.tflite_models import Writer

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/adding-a-layer.md").read_text("utf-8"), re.DOTALL)

CHECK = f"""
from midge.importers import read_model
from rig import bare
from support.answers import simulated

found = dict(floats=graph(x), device=model.run(x).outputs)
for kind in ("onnx", "tflite"):
    imported = read_model("model." + kind).graph
    found[kind] = imported(x)
    found[kind + "_device"] = make_model(imported, x, input_type="B").run(x).outputs
np.savez("found", x=x, **found)
model.save("model.npz")
for architecture in {MACHINE_CODE}:
    assert bare.answers(model, architecture) == simulated(model), architecture
"""


def python_in(copy, code):
    path = [copy / "host", copy / "firmware", ROOT / "tests", os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=copy, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """Midge, with the page's two files and two lines added, after it has run the page's example."""
    copy = tmp_path_factory.mktemp("layer")
    for folder in ("host", "firmware"):
        shutil.copytree(ROOT / folder, copy / folder)
    *edits, example = BLOCKS
    assert len(edits) == 4
    for block in edits:
        name, table, code = re.fullmatch(r"# ([\w/.]+)(?:, in (\w+))?\n(.*)", block, re.DOTALL).groups()
        assert (copy / name).exists() == bool(table)
        if table:
            before, opening, after = re.split(rf"(\n{table}: .*\n)", (copy / name).read_text("utf-8"))
            code = before + opening + code + after
        (copy / name).write_text(code, "utf-8")

    write_onnx(copy, (1, 3, 4, 6), "y = SpaceToDepth<blocksize=2>(x)")
    writer = Writer((1, 4, 6, 3))
    writer.op("SPACE_TO_DEPTH", [writer.input], (1, 2, 3, 12), "SpaceToDepth", blockSize=2)
    writer.save(copy)
    python_in(copy, example + CHECK)
    return copy


def test_the_page_s_layer_answers_as_the_floats_do(copy):
    found = np.load(copy / "found.npz")
    assert abs(found["device"] - found["floats"]).max() < abs(found["floats"]).max() / 100


def tflite_outputs(path, x):
    return Lite(path).outputs(x)


@pytest.mark.parametrize("kind, reference", [("onnx", onnx_outputs), ("tflite", tflite_outputs)])
def test_each_importer_reads_it_as_its_own_runtime_does(copy, kind, reference):
    found = np.load(copy / "found.npz")
    expected = reference(copy / f"model.{kind}", found["x"].astype(np.float32))
    assert np.array_equal(found[kind], expected) and np.array_equal(found[f"{kind}_device"], expected)


def test_its_file_opens_with_nothing_imported(copy):
    printed = python_in(copy, "import midge; print(midge.load('model.npz').graph.nodes[1].op)")
    assert printed.strip() == "SpaceToDepth(block=2)"


@pytest.fixture(scope="module")
def released():
    return runpy.run_path(str(Path(__file__).with_name("upsample.py")), run_name="__main__")


def test_the_released_example_answers_as_the_floats_do(released, tmp_path):
    released["model"].save(tmp_path / "model.npz")
    floats, found = released["graph"](released["x"]), midge.load(tmp_path / "model.npz").run(released["x"])
    assert abs(found.outputs - floats).max() < abs(floats).max() / 100


@pytest.mark.parametrize("architecture", MACHINE_CODE)
def test_the_released_example_as_machine_code(released, architecture):
    assert bare.answers(released["model"], architecture) == simulated(released["model"])
