"""The suite's own rules: what a test may import, and what becomes of tests that read the public data."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
NEEDS_DATA = f"{TESTS}/targets/test_speed.py::test_a_public_model[kws_int8-rv32]"


def test_only_benchmarks_import_benchmarks():
    others = [path for path in TESTS.rglob("*.py") if path.parent != TESTS / "bench"]
    pattern = re.compile(r"^\s*(from|import) (tests\.)?bench\b", re.MULTILINE)
    assert others and [path for path in others if pattern.search(path.read_text("utf-8"))] == []


def test_no_folder_of_tests_is_a_package():
    """`tests` is on the path, where a package would hide the real `umidge`."""
    assert {path.parent.name for path in TESTS.glob("*/__init__.py")} == {"rig", "support"}


def run(data, *options):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--color=no", NEEDS_DATA, *options]
    return subprocess.run(command, env=os.environ | {"MIDGE_DATA": data}, capture_output=True, text=True)


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_run_without_the_public_data_ends_by_saying_so(workers):
    done = run("", "-n", workers)
    assert done.returncode == 0 and done.stdout.count("without the public data") == 1, done.stdout
    assert re.search("without the public data.* 1 skipped.*MIDGE_DATA", done.stdout.splitlines()[-1])


def test_a_missing_model_fails(tmp_path):
    done = run(str(tmp_path))
    assert done.returncode == 1 and f"there is no {tmp_path}/models/mlperf/kws_int8.tflite" in done.stdout
