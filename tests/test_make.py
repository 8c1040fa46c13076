"""The Makefile's choice of Python, in a folder of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Runs the program after -c as Python 3.9 would answer it.
OLD_PYTHON = f"""#!{sys.executable}
import sys
sys.version_info = (3, 9, 6)
exec(sys.argv[2])
"""
# This Python, but with a pip that only makes what it is asked to install.
QUICK_PYTHON = f"""#!/bin/sh
{sys.executable} "$@" $([ "$2" = venv ] && echo --without-pip) || exit
if [ "$2" = venv ]; then printf '#!/bin/sh\\ntouch .venv/bin/$3' >.venv/bin/pip; chmod +x .venv/bin/pip; fi
"""


def test_a_python_that_is_too_old_is_named_and_leaves_nothing_stale(tmp_path):
    for name in "Makefile", "pyproject.toml":
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "boards").mkdir()
    (old := tmp_path / "old").write_text(OLD_PYTHON)
    (quick := tmp_path / "python3").write_text(QUICK_PYTHON)
    for program in old, quick:
        program.chmod(0o755)

    def make(*words):
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        return subprocess.run(["make", *words], cwd=tmp_path, env=environment, capture_output=True, text=True)

    done = make("demo", f"PYTHON={old}")
    assert done.returncode and "is Python 3.9, and Midge needs 3.11 or later" in done.stderr
    assert not (tmp_path / ".venv").exists()

    # A .venv of the old Python, whose python3 comes first on the Makefile's PATH.
    (stale := tmp_path / ".venv/bin").mkdir(parents=True)
    for name in "python", "python3", "uv", "../midge.stamp":
        shutil.copy(old, stale / name)
    assert "--editable" in make("--dry-run", "demo").stdout
    done = make(".venv/bin/uv")
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / ".venv/midge.stamp").exists()
    assert "Making .venv" not in make("--dry-run", "demo").stdout
