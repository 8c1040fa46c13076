import re
import runpy
from pathlib import Path

import pytest

from rig import bare
from support.answers import MACHINE_CODE, simulated

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-layer.md"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    source = tmp_path_factory.mktemp("layer") / "upsample.py"
    source.write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)), "utf-8"
    )
    return runpy.run_path(str(source), run_name="__main__")


def test_it_answers_as_the_floats_do(example):
    floats = example["graph"](example["x"])
    assert abs(example["model"].run(example["x"]).outputs - floats).max() < abs(floats).max() / 100


@pytest.mark.parametrize("architecture", MACHINE_CODE)
def test_as_machine_code(example, architecture):
    assert bare.answers(example["model"], architecture) == simulated(example["model"])
