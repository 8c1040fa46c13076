import os
import pty
import re
import struct
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from hypothesis import given
from hypothesis import strategies as st

import midge
from midge import MidgeError
from midge.device import repl
from midge.device.flashing import esp32, official, rp2, uf2
from midge.device.flashing.image import read_image
from rig import firmware, rp2040
from support.esp32_board import esp_image, esp_program

FLASH, RP2040, RP2350 = 0x10000000, 0xE48BFF56, 0xE48BFF59


@pytest.fixture(scope="module")
def pico_uf2():
    """Real firmware, wrapped by MicroPython's own tool."""
    return firmware.rp2040().with_suffix(".uf2")


@pytest.fixture
def mount(tmp_path):
    def make(name="RPI-RP2", board_id="RPI-RP2"):
        drive = tmp_path / "media" / name
        drive.mkdir(parents=True)
        (drive / "INFO_UF2.TXT").write_text(f"UF2 Bootloader v3.0\nBoard-ID: {board_id}\n")
        return drive

    return make


@pytest.fixture
def saved(tmp_path):
    def save(content, name="image"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return save


def test_our_uf2_reads_back_with_micropythons_tool(saved, tmp_path):
    program = firmware.rp2040().read_bytes()
    ours = saved(uf2.pack(RP2040, {FLASH: program}), "ours.uf2")
    tool = rp2040.tree() / "tools/uf2conv.py"
    subprocess.run([sys.executable, tool, "--convert", "--output", tmp_path / "back.bin", ours], check=True)
    assert (tmp_path / "back.bin").read_bytes().rstrip(b"\xff") == program.rstrip(b"\xff")


def test_real_firmware_tells_where_its_files_are(pico_uf2):
    image = read_image(pico_uf2.read_bytes(), "image")
    assert (image.chip, image.filesystem, image.filesystem_size) == ("RP2040", FLASH + 0xA0000, 352 * 4096)


def test_the_erratum_block_before_an_rp2350_image_is_passed_over():
    first = uf2.pack(0xE48BFF57, {0x10FFFF00: b"\xef" * 256})[-512:]
    image = read_image(first + uf2.pack(RP2350, {FLASH: bytes(4096)}), "image")
    assert (image.chip, image.end) == ("RP2350", FLASH + 4096)


WHOLE = [uf2.pack(RP2040, {FLASH: bytes(8192)}), esp_image("ESP32_GENERIC")]


@given(st.sampled_from(WHOLE), st.floats(0, 0.998), st.sampled_from([1, 512]))
def test_an_image_cut_short_is_refused(content, share, unit):
    read_image(content, "image")
    with pytest.raises(MidgeError, match="not a (whole )?firmware image"):
        read_image(content[: int(len(content) * share) // unit * unit], "image")


@pytest.mark.parametrize(
    ("content", "name", "complaint"),
    [
        (WHOLE[0], "RPI_PICO2", "is for RP2040, but RPI_PICO2 has RP2350"),
        (WHOLE[0], "ESP32_GENERIC", "is for RP2040"),
        (WHOLE[1], "RPI_PICO", "is for ESP32,"),
        (esp_image("ESP32_GENERIC_S3"), "ESP32_GENERIC_C3", "is for ESP32-S3"),
        (esp_program("ESP32_GENERIC"), "ESP32_GENERIC", "no partition table"),
        (esp_image("ESP32_GENERIC", 0x2F0000), "ESP32_GENERIC", "files would be lost.*--erase"),
        (uf2.pack(RP2040, {FLASH + 0xA0000: bytes(256)}), "RPI_PICO", "files would be lost.*--erase"),
        (b"<html>Not found</html>", "RPI_PICO", "not a firmware image"),
    ],
    ids=range(8),
)
def test_unsuitable_images_are_refused_before_any_write(refusal, mount, saved, content, name, complaint):
    drive = mount()
    assert re.search(complaint, refusal("flash", saved(content), "--board", name))
    assert [file.name for file in drive.iterdir()] == ["INFO_UF2.TXT"]


def test_a_pico_image_would_lose_a_pico_ws_files(refusal, pico_uf2):
    assert "files would be lost" in refusal("flash", pico_uf2, "--board", "RPI_PICO_W")


def test_the_bootloaders_drive_is_found_and_checked(midge_cli, refusal, mount, pico_uf2):
    assert "hold BOOTSEL" in refusal("flash", pico_uf2, "--board", "RPI_PICO")
    other = mount("RP2350", "RP2350")
    assert "has RP2350" in refusal("flash", pico_uf2, "--board", "RPI_PICO")
    drive = mount()
    assert "several boards" in refusal("flash", pico_uf2, "--board", "RPI_PICO")
    assert "unchecked" in midge_cli("flash", pico_uf2, "--board", "RPI_PICO", "--drive", drive, "--yes")
    assert (drive / "firmware.uf2").read_bytes() == pico_uf2.read_bytes()
    assert not (other / "firmware.uf2").exists()


@pytest.mark.parametrize("erase", [False, True])
def test_files_are_erased_only_when_asked(midge_cli, mount, pico_uf2, erase):
    drive = mount()
    midge_cli("flash", pico_uf2, "--board", "RPI_PICO", "--erase" if erase else "--yes")
    with rp2040.serve({"notes.txt": b"mine"}) as pico:
        flash = bytearray(pico.snapshot())
        for address, page in struct.iter_unpack("<12xI16x256s224x", (drive / "firmware.uf2").read_bytes()):
            flash[address - FLASH : address - FLASH + 256] = page
        pico.reboot(bytes(flash))
        assert pico.run("import os; print(os.listdir())").strip() == ("[]" if erase else "['notes.txt']")


def test_a_board_in_its_bootloader_is_not_written_to_unless_someone_agrees(refusal, mount, pico_uf2):
    drive = mount()
    assert re.search(
        "cannot see any files.*Pi Pico .*--yes", refusal("flash", pico_uf2, "--board", "RPI_PICO")
    )
    command = [sys.executable, "-m", "midge", "flash", pico_uf2, "--board", "RPI_PICO", "--drive", drive]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n")
    assert subprocess.run(command, stdin=terminal, stderr=terminal, timeout=60).returncode == 1
    assert b"Go on? [y/N]" in os.read(keyboard, 4096) and not (drive / "firmware.uf2").exists()
    os.close(keyboard)
    os.close(terminal)
    midge.flash(pico_uf2, board="RPI_PICO", ask=lambda question: True)
    assert (drive / "firmware.uf2").exists()


def test_a_running_board_is_questioned_before_it_enters_the_bootloader(refusal, saved, monkeypatch):
    left_with = []
    monkeypatch.setattr(repl.ReplConnection, "leave", lambda _, source: left_with.append(source))
    monkeypatch.setattr(rp2, "MOUNT_SECONDS", 0)
    with rp2040.serve({"notes.txt": b"mine"}) as pico:
        flash = partial(refusal, "flash", "--port", pico.url, "--board")
        assert "with RP2040, but" in flash("RPI_PICO2", saved(uf2.pack(RP2350, {FLASH: bytes(256)})))
        assert "files would be lost" in flash("RPI_PICO_W", saved(WHOLE[0]))
        assert not left_with
        assert "drive has not appeared" in flash("RPI_PICO", saved(WHOLE[0]))
        assert left_with == ["import machine; machine.bootloader()"]


def test_official_firmware_is_downloaded_or_named(midge_cli, refusal, mount, pico_uf2, saved, tmp_path):
    drive, name = mount(), "RPI_PICO-20260824-v1.29.0.uf2"
    assert f"get {official.DOWNLOADS}/{name}" in refusal("flash", "--board", "rpi_pico")
    saved(pico_uf2.read_bytes(), name)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        mirror = f"http://127.0.0.1:{server.server_port}"
        midge_cli("flash", "--board", "RPI_PICO", "--mirror", mirror, "--yes")
        missing = refusal("flash", "--board", "ESP32_GENERIC_C6", "--mirror", mirror)
        server.shutdown()
    assert (drive / "firmware.uf2").read_bytes() == pico_uf2.read_bytes()
    assert "midge flash ESP32_GENERIC_C6-20260824-v1.29.0.bin --board ESP32_GENERIC_C6" in missing


@pytest.mark.parametrize(
    ("name", "erase", "chip", "address"),
    [
        ("ESP32_GENERIC", False, "esp32", "0x1000"),
        ("ESP32_GENERIC_S3", True, "esp32s3", "0x0"),
        ("ESP32_GENERIC_C3", False, "esp32c3", "0x0"),
    ],
)
def test_esptool_is_given_the_chip_and_its_address(midge_cli, saved, monkeypatch, name, erase, chip, address):
    calls = []

    def record(command, **_):
        calls.append([*command[3:-1], command[-1].read_bytes()])
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(esp32.subprocess, "run", record)
    image, port = saved(esp_image(name)), str(saved(b"", "not a port"))
    midge_cli("flash", image, "--board", name, "--port", port, "--erase" if erase else "--yes")
    options = ["--chip", chip, "--port", port, "--baud", "460800", "write-flash", *["--erase-all"] * erase]
    assert calls == [[*options, address, image.read_bytes()]]


def test_real_esptool_takes_the_command_and_its_failure_is_one_line(
    refusal, saved, stranger, monkeypatch, tmp_path
):
    monkeypatch.setenv("ESPTOOL_CFGFILE", str(saved(b"[esptool]\nconnect_attempts = 1\n", "esptool.cfg")))
    flash = partial(refusal, "flash", saved(WHOLE[1]), "--board", "ESP32_GENERIC", "--erase", "--port")
    monkeypatch.setattr(repl, "ANSWER_SECONDS", 0.2)
    with stranger() as url:
        assert re.search(r"\(Failed to connect to ESP32.*hold BOOT", flash(url))
    assert "no board at" in flash(tmp_path / "ttyUSB0")
