"""Nothing is lost: what a command may replace, and what becomes of its outputs when a stream fails."""

import os
import subprocess
import sys

import numpy as np
import pytest

import midge
from midge import MidgeError
from midge.cli import main
from midge.device.flashing import uf2
from midge.device.flashing.image import BUILT_IMAGE, frozen_note
from midge.exporter.link import cross_compile
from midge.files import MODEL, require_writable, write_whole
from rig import unix
from support import tasks

TRAIN = "train xor.csv --hidden 3 --epochs 5"
EXPORT = "export xor.npz --board unix -o out"
FIRMWARE = "firmware xor.npz --board RPI_PICO -o"


def image(program):
    return uf2.pack(0xE48BFF56, {0x10000000: program})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "xor.csv").write_text("a,b,y\n0,0,нет\n0,1,はい\n1,0,はい\n1,1,нет\n", "utf-8")
    tasks.xor().model.save("xor.npz")
    return tmp_path


@pytest.fixture
def refusal(folder, capsys):
    """Runs a command that must fail before it has said or changed anything."""

    def run(command):
        before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        capsys.readouterr()
        status, printed = main(command.split()), capsys.readouterr()
        assert (status, printed.out, printed.err.count("\n")) == (1, "", 1), printed
        assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before
        return printed.err

    return run


@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} -o test.npz",
        f"{TRAIN} -o link",
        f"{TRAIN} -o day1.csv",
        f"{TRAIN} -o new.npz --report day1.csv",
        f"{TRAIN} -o new.npz --report xor.npz",
        f"{TRAIN} -o index.npz --report",
        "train xor.csv --anomaly -o test.npz",
        "import xor.csv -o test.npz",
        f"{EXPORT} --name foo",
        "export --board unix -o out",
        f"{FIRMWARE} official.uf2",
    ],
)
def test_what_midge_did_not_write_is_kept(folder, refusal, command):
    np.savez("test.npz", header=np.arange(3), x=np.eye(3), y=np.arange(3))
    (folder / "link").symlink_to("test.npz")
    (folder / "day1.csv").write_text("a,b\n1,2\n")
    (folder / "index.html").write_text("<!DOCTYPE html>\n<title>Mine</title>")
    (folder / "official.uf2").write_bytes(image(bytes(4096)))
    (folder / "out/umidge").mkdir(parents=True)
    for name in "foo", "umidge/train":
        (folder / f"out/{name}.mpy").write_bytes(cross_compile("checksum = columns = scores = 0", "foo.py"))
    assert "was not written by" in refusal(command)


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize(
    ("command", "output"),
    [(f"{TRAIN} -o m.npz", "m.npz"), (EXPORT, "out/xor.mpy"), (EXPORT, "out/manifest.py")],
)
def test_its_own_output_is_replaced_unless_it_is_read_only(folder, refusal, command, output, linked):
    assert main(command.split()) == 0
    file = folder / output
    if linked:
        file = file.rename(folder / "elsewhere")
        (folder / output).symlink_to(file)
    file.chmod(0o444)
    assert "is read-only" in refusal(command)
    file.chmod(0o600)
    before = file.stat()
    assert main(command.split()) == 0
    assert file.stat().st_ino != before.st_ino and file.stat().st_mode == before.st_mode
    assert (folder / output).is_symlink() == linked


@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} -o m.npz --report",
        f"{EXPORT} --trainable",
        "export xor.npz --board ESP32_GENERIC -o out",
        "export --board unix -o out",
    ],
)
def test_each_kind_of_output_is_recognised(command):
    assert main(command.split()) == main(command.split()) == 0


def test_a_built_image_is_recognised_when_its_note_spans_two_blocks(folder):
    (folder / "built.uf2").write_bytes(image(bytes(250) + frozen_note("xor", 1).encode()))
    write_whole("built.uf2", b"new", BUILT_IMAGE)
    assert (folder / "built.uf2").read_bytes() == b"new"


def test_a_manifest_that_was_edited_is_kept(folder, refusal):
    assert main(EXPORT.split()) == 0
    with (folder / "out/manifest.py").open("a") as file:
        file.write("module('sensor.py')\n")
    assert "not written by midge export as it stands" in refusal(f"{EXPORT} --name other")


@pytest.mark.parametrize("length", [0, 300])
def test_an_empty_file_or_a_model_cut_short_is_replaced(folder, length):
    (folder / "m.npz").write_bytes((folder / "xor.npz").read_bytes()[:length])
    midge.load("xor.npz").save("m.npz")
    assert (folder / "m.npz").read_bytes() == (folder / "xor.npz").read_bytes()


def test_a_file_that_appears_during_the_work_is_kept(folder):
    with pytest.raises(MidgeError, match="not written by Midge as a model"):
        midge.train("xor.csv", "m.npz", epochs=5, log=lambda _: (folder / "m.npz").write_text("mine"))
    assert (folder / "m.npz").read_text() == "mine"


def test_what_is_no_plain_file_is_refused(folder):
    os.mkfifo("pipe")
    os.symlink("loop", "loop")
    causes = {"pipe": "not a file", "loop": "links", ".": "a folder", "xor.csv/m": "not a folder"}
    for path, cause in causes.items():
        with pytest.raises(MidgeError, match=cause):
            require_writable(path, MODEL)


def test_all_bytes_are_in_the_file_when_it_is_synced(monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_size))
    write_whole("n" * 255, b"short", MODEL)
    assert synced == [5]


def midge_process(command, **options):
    return subprocess.run([sys.executable, "-m", "midge", *command.split()], timeout=100, **options)


@pytest.mark.parametrize(
    ("command", "status", "outputs"),
    [
        (f"{TRAIN} -o m.npz --report", 0, ["m.npz", "m.html"]),
        ("deploy xor.npz --port unix", 0, ["xor.mpy"]),
        ("predict xor.npz xor.csv", 0, []),
        ("info missing.npz", 1, []),
        ("--help", 0, []),
    ],
)
def test_a_closed_pipe_skips_no_output(folder, command, status, outputs):
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"MICROPYTHON": str(unix.prepare()), "MICROPYPATH": str(folder)}
    with open(writer, "wb") as pipe:
        assert midge_process(command, stdout=pipe, stderr=pipe, env=environment).returncode == status
    assert all((folder / name).exists() for name in outputs)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_no_closed_pipe():
    with open("/dev/full", "wb") as full:
        done = midge_process("predict xor.npz xor.csv", stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and done.stderr.endswith("midge: [Errno 28] No space left on device\n")


def test_a_code_page_gets_escapes_for_the_letters_that_it_lacks():
    options = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "capture_output": True, "check": True}
    for command in f"{TRAIN} -o m.npz", "eval m.npz xor.csv", "info m.npz --board unix":
        assert rb"\u306f\u3044" in midge_process(command, **options).stdout
    assert "はい".encode() in midge_process("predict m.npz xor.csv", **options).stdout
