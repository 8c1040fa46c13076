"""What holds for every family, and for the way in which they are found."""

import subprocess
import sys
from pathlib import Path

import pytest

import umidge.kernels
from midge import graph, integer, ops
from support.feature_graphs import random_feature_model
from support.graphs import random_model

KERNELS = Path(umidge.kernels.__file__).parent
FAMILIES = sorted(path.stem for path in Path(ops.__file__).parent.glob("[a-z]*.py"))


def test_each_is_named_like_its_kernels():
    assert FAMILIES and all((KERNELS / f"{family}.py").exists() for family in FAMILIES)


def test_an_operator_that_does_not_exist_is_no_attribute():
    assert not hasattr(graph, "Lookup") and not hasattr(integer, "Dense")


def test_any_module_can_be_the_first_to_be_imported():
    names = [f"ops.{family}" for family in FAMILIES]
    names += ["graph", "graph.features", "integer.proof", "simulator", "quantiser.layers", "planner"]
    code = f"""
import importlib, sys
for name in {names}:
    for loaded in [each for each in sys.modules if each.startswith("midge.")]:
        del sys.modules[loaded]
    sys.modules.pop("midge", None)
    importlib.import_module("midge." + name)
    from midge import graph, integer
    assert graph.Conv.in_integers is integer.Conv and graph.features.Centre is graph.Centre
    assert "midge.targets" not in sys.modules, "running a model on the host would wait for the compiler"
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("make", [random_model, random_feature_model])
def test_no_simulation_calls_a_kernel(make):
    models, files = [make(seed) for seed in range(30)], set()
    sys.setprofile(lambda frame, event, argument: files.add(frame.f_code.co_filename))
    try:
        for model in models:
            model.run(model.samples)
    finally:
        sys.setprofile(None)
    folders = {Path(file).parent for file in files}
    assert Path(ops.__file__).parent in folders and KERNELS not in folders
