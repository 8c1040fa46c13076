"""What `flash` keeps on an ESP32: its files, and the variant of its firmware."""

from contextlib import ExitStack

import pytest

from midge.device import repl
from midge.device.flashing import official
from support import esp32_board
from support.esp32_board import MB, esp_image

ESP32, S3 = "ESP32_GENERIC", "ESP32_GENERIC_S3"
SPIRAM, OCTAL = (
    "Generic ESP32 module with SPIRAM with ESP32",
    "Generic ESP32S3 module with Octal-SPIRAM with ESP32S3",
)
SAVE = "(lambda file: (file.write('mine'), file.close()))(open({!r}, 'w'))"


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Gives a board, and the command that flashes it."""

    def start(name, size, psram=0, file="notes.txt", **layout):
        image = esp_image(name, **layout)
        chip = stack.enter_context(esp32_board.serve(tmp_path, monkeypatch, name, size, image, psram))
        if file:
            chip.evaluate(SAVE.format(file))
        return chip, ["flash", "--board", name, "--port", chip.url]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def image(tmp_path):
    def save(name, **layout):
        (tmp_path / "image.bin").write_bytes(esp_image(name, **layout))
        return tmp_path / "image.bin"

    return save


@pytest.mark.parametrize(
    ("name", "size", "old", "new", "readable"),
    [
        (ESP32, 4 * MB, {"vfs": 2 * MB}, {}, True),
        (ESP32, 16 * MB, {"vfs": 2 * MB}, {}, False),
        (ESP32, 8 * MB, {}, {"vfs": 2 * MB}, False),
        (S3, 8 * MB, {"vfs": 6 * MB}, {}, True),
        (S3, 16 * MB, {"vfs": 6 * MB}, {}, False),
        (S3, 16 * MB, {"application_size": 0x2F0000}, {"application_size": 0x2F0000}, True),
        (S3, 8 * MB, {"application_size": 0x2F0000, "vfs": 2 * MB}, {"vfs": 2 * MB}, False),
    ],
)
def test_an_image_is_written_only_if_it_reads_the_files(
    plug_in, image, midge_cli, refusal, name, size, old, new, readable
):
    chip, flash = plug_in(name, size, **old)
    if readable:
        midge_cli(*flash, image(name, **new))
    else:
        complaint = refusal(*flash, image(name, **new), "--yes")
        assert "files would be lost" in complaint and "--erase" not in complaint and not chip.writes
        chip.write(esp_image(name, **new))  # littlefs itself is the judge.
    assert ("notes.txt" in chip.evaluate("os.listdir('/')")) == readable


def test_another_layout_is_formatted_where_there_is_nothing_to_lose(plug_in, image, midge_cli, refusal):
    chip, flash = plug_in(ESP32, 8 * MB, file="boot.py", vfs=2 * MB)
    assert "files would be lost" in refusal(*flash, image(ESP32))
    midge_cli(*flash, image(ESP32, vfs=4 * MB), "--erase")
    midge_cli(*flash, image(ESP32))
    assert chip.evaluate("os.statvfs('/')[2]") * 4096 == 6 * MB


def test_files_that_older_firmware_reads_are_never_given_up(
    plug_in, image, midge_cli, refusal, xor_file, monkeypatch
):
    chip, flash = plug_in(ESP32, 8 * MB, vfs=2 * MB)
    with monkeypatch.context() as silent:
        silent.setattr("midge.commands.flash.look", lambda *_: None)
        after_the_write = refusal(*flash, image(ESP32), "--yes")
    again, deploy = refusal(*flash, image(ESP32)), refusal("deploy", xor_file, "--port", chip.url)
    for complaint in after_the_write, again, deploy:
        assert "firmware that it had before" in complaint and "--erase" not in complaint
    midge_cli(*flash, image(ESP32, vfs=2 * MB))
    assert "notes.txt" in chip.evaluate("os.listdir('/')")


def test_a_filesystem_that_cannot_be_listed_does_not_stop_an_erase(plug_in, image, midge_cli, refusal):
    chip, flash = plug_in(ESP32, 4 * MB, file=None)
    chip.evaluate("os.remove('boot.py'), os.mkdir('boot.py')")
    assert "cannot see any files" in refusal(*flash, image(ESP32))
    midge_cli(*flash, image(ESP32), "--erase")
    assert chip.evaluate("open('boot.py').read(1)") == "#"


def test_a_board_that_does_not_answer_is_asked_about(refusal, image, stranger, monkeypatch):
    monkeypatch.setattr(repl, "ANSWER_SECONDS", 0.2)
    with stranger() as url:
        complaint = refusal("flash", image(ESP32), "--board", ESP32, "--port", url)
    assert "cannot see any files" in complaint and "--yes" in complaint and "--erase" not in complaint


@pytest.mark.parametrize(
    ("name", "machine", "options", "wanted"),
    [
        (ESP32, SPIRAM, [], "ESP32_GENERIC-SPIRAM"),
        (S3, OCTAL, ["--erase"], "ESP32_GENERIC_S3-SPIRAM_OCT"),
        (S3, "Generic ESP32S3 module with ESP32S3", [], S3),
        (ESP32, SPIRAM, ["--variant", "none"], ESP32),
        (ESP32, "TinyPICO with ESP32-PICO-D4", ["--variant", "spiram"], "ESP32_GENERIC-SPIRAM"),
    ],
)
def test_the_official_image_is_of_the_boards_variant(
    plug_in, image, midge_cli, name, machine, options, wanted
):
    chip, flash = plug_in(name, 4 * MB, psram=4 * MB, machine=machine)
    file = image(name, machine="new")
    file.rename(file.with_name(f"{wanted}-{official.RELEASE}.bin"))
    midge_cli(*flash, *options, "--mirror", file.parent.as_uri())
    assert chip.machine == "new"


@pytest.mark.parametrize("machine", [SPIRAM, "TinyPICO with ESP32-PICO-D4"])
def test_psram_is_not_turned_off_unasked(plug_in, image, midge_cli, refusal, machine):
    chip, flash = plug_in(ESP32, 4 * MB, psram=4 * MB, machine=machine)
    assert "--variant" in refusal(*flash, image(ESP32)) and not chip.writes
    midge_cli(*flash, image(ESP32, machine=machine))
    midge_cli(*flash, image(ESP32), "--variant", "none")
    assert chip.writes == 2
