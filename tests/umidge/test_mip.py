"""firmware/package.json. Run this file as a program to write that afresh."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

FIRMWARE = Path(__file__).parents[2] / "firmware"
PACKAGE = FIRMWARE / "package.json"


def sources():
    """Inference kernels only run compiled, so a board needs just those that the rest imports."""
    package = FIRMWARE / "umidge"
    needed = [file for file in package.rglob("*.py") if file.parent != package / "kernels"]
    for file in needed:
        for name in re.findall(r"(?m)^from umidge\.kernels\.?(\w*) import", file.read_text()):
            if (kernel := package / "kernels" / f"{name or '__init__'}.py") not in needed:
                needed.append(kernel)
    return sorted(file.relative_to(FIRMWARE).as_posix() for file in needed)


def package_text():
    version = tomllib.loads((FIRMWARE.parent / "pyproject.toml").read_text())["project"]["version"]
    urls = ",\n".join(f"    {json.dumps([source, source])}" for source in sources())
    return f'{{\n  "version": "{version}",\n  "urls": [\n{urls}\n  ]\n}}\n'


def test_the_package_lists_every_file_that_a_board_imports():
    assert PACKAGE.read_text() == package_text(), "run: python tests/umidge/test_mip.py"


def test_mip_installs_a_package_whose_every_module_imports():
    from rig import unix

    modules = [source.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for source in sources()]
    with unix.serve() as board:
        install = ["connect", board.url, "mip", "install", "--target", ".", str(PACKAGE)]
        subprocess.run([sys.executable, "-m", "mpremote", *install], check=True, capture_output=True)
        installed = {source: (board.folder / source).read_bytes() for source in sources()}
    assert unix.run(f"import {', '.join(modules)}; print('imported')", installed).strip() == "imported"


if __name__ == "__main__":
    PACKAGE.write_text(package_text())
