"""Midge as users get it: installed outside the checkout, with the device package and board data inside."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from rig import unix

ROOT = Path(__file__).parents[1]
TABLE = "import xor; m = xor.load(); print([m.classify([a, b]) for a in (0, 1) for b in (0, 1)])"


def call(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_midge_trains_exports_and_deploys(source, tmp_path):
    uv, clone, venv = find_uv_bin(), tmp_path / "clone", tmp_path / "venv"
    # A repository of the files as they stand, so that uncommitted work is tested too.
    for name in ("boards", "firmware", "host"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    if source == "wheel":
        call(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, clone)
        (wanted,) = tmp_path.glob("midge-*.whl")
    else:
        git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Test"]):
            call(*git, *step)
        wanted = f"git+{clone.as_uri()}"
    call(uv, "venv", "--python", sys.executable, venv)
    call(uv, "pip", "install", "--python", venv, wanted)
    shutil.rmtree(clone)

    environment = {"HOME": str(tmp_path), "PATH": os.defpath, "MICROPYTHON": str(unix.prepare())}
    outside = {"cwd": tmp_path, "env": environment}
    (tmp_path / "xor.csv").write_text("a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
    midge = venv / "bin/midge"
    call(midge, "train", "xor.csv", "--hidden", "3", "-o", "xor.npz", **outside)
    call(midge, "export", "xor.npz", "--board", "RPI_PICO_W", "-o", "out", **outside)
    assert "freeze_mpy" in (tmp_path / "out/manifest.py").read_text()
    assert "self-test passed" in call(midge, "deploy", "xor.npz", "--port", "unix", **outside)
    assert call(unix.prepare(), "-c", TABLE, **outside) == "[0, 1, 1, 0]"
