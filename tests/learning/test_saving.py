"""The file of saved weights, on the device and on the host."""

import errno
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import midge
from midge.cli import main
from midge.learning.saved import read_saved
from rig import DeviceError, rp2040, unix
from support.learning import PRELUDE, Network, library, run
from umidge.checksum import _crc32_in_python
from umidge.train import Dense

VERSION_1 = Path(__file__).with_name("version1.weights")
LAYERS = "Dense(2, 3, 'tanh'), Dense(3, 2)"
# What the network that wrote version1.weights answered. Its ranges were [(0, 1023), (990, 1030)] and (250, 350).
PROBE, ANSWER = [300, 1020], [324.7793, 273.2227]


def small(**options):
    return Network(Dense(2, 3, "tanh"), Dense(3, 2), **options)


def sealed(content):
    return content + struct.pack("<I", zlib.crc32(content))


def test_version_1_opens_on_the_device_and_the_host():
    script = f"net = Network({LAYERS}); net.load('w'); print(*net.predict({PROBE}))"
    (line,) = run(unix, None, script, {"w": VERSION_1.read_bytes()})
    assert list(map(float, line.split())) == pytest.approx(ANSWER, abs=0.001)
    assert midge.import_model(VERSION_1).run(np.array([PROBE])).outputs[0] == pytest.approx(ANSWER, abs=0.1)


def test_a_loaded_network_goes_on_as_the_saved_one(tmp_path):
    path, first, second = str(tmp_path / "w"), small(seed=1, input_range=(0, 9)), small(seed=2)
    first.fit([[1, 8], [7, 2]], [[1, 0], [0, 1]], 20)
    first.save(path)
    second.load(path)
    for net in first, second:
        net.step([3, 3], [2, 2])
    assert first.arrays.weights == second.arrays.weights and os.listdir(tmp_path) == ["w"]
    second.save(path)
    assert read_saved(path).layers[1].bias.tolist() == [row[-1] for row in second.weights(-1)]


def test_damage_is_refused_and_changes_nothing(tmp_path):
    whole, path, net = VERSION_1.read_bytes(), tmp_path / "w", small()
    before = net.arrays.weights[:], net.arrays.scaling[:]
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(len(whole))]
    resealed = [sealed(whole[:-8]), sealed(whole)]
    for content in [*flipped, *(whole[:size] for size in range(len(whole))), whole + b"\0", *resealed]:
        path.write_bytes(content)
        with pytest.raises(ValueError):
            net.load(str(path))
        with pytest.raises(midge.MidgeError):
            read_saved(path)
    assert before == (net.arrays.weights, net.arrays.scaling)


@pytest.mark.parametrize("form", ["source", None])
def test_a_firmware_without_crc32_reads_and_writes_the_same_file(form):
    script = f"""
import sys
class binascii:
    pass
sys.modules["binascii"] = binascii
from umidge.train import Dense, Network
net = Network({LAYERS})
net.load("w")
net.save("copy")
print(*open("copy", "rb").read())
"""
    copy = unix.run(script, {**library(form), "w": VERSION_1.read_bytes()})
    assert bytes(map(int, copy.split())) == VERSION_1.read_bytes()


@given(st.binary(), st.integers(0, 2**32 - 1))
def test_the_checksum_in_python_is_zlibs(data, start):
    assert _crc32_in_python(data, start) == zlib.crc32(data, start)


def test_a_later_version_is_named(tmp_path):
    (path := tmp_path / "w").write_bytes(sealed(b"MdgW\3" + VERSION_1.read_bytes()[5:-4]))
    with pytest.raises(ValueError, match="newer Midge"):
        small().load(str(path))
    with pytest.raises(midge.MidgeError, match="newer Midge"):
        midge.import_model(path)


@pytest.mark.parametrize(
    "layers",
    [[Dense(2, 4, "tanh"), Dense(4, 2)], [Dense(2, 3, "relu"), Dense(3, 2)], [Dense(2, 3, "tanh")]],
)
def test_another_shape_is_refused(layers):
    with pytest.raises(ValueError, match="another shape"):
        Network(*layers).load(str(VERSION_1))


def test_a_cut_inside_a_rename_on_fat_leaves_the_new_weights(tmp_path, monkeypatch):
    (tmp_path / "w.new").write_bytes(VERSION_1.read_bytes())
    net, path = small(), str(tmp_path / "w")
    net.load(path)
    assert list(net.predict(PROBE)) == pytest.approx(ANSWER, abs=0.001)

    def failing(*arguments):
        yield b"MdgW"
        raise OSError(errno.EIO)

    # The next save must not start by overwriting the only copy.
    monkeypatch.setattr("umidge.learn.saving._parts", failing)
    with pytest.raises(OSError):
        small().save(path)
    assert (tmp_path / "w").read_bytes() == VERSION_1.read_bytes()


def test_a_full_filesystem_keeps_the_old_file():
    script = """
import os
net = Network(Dense(64, 64), seed=1)
net.save("w")
old = net.weights(0)[0]
while (free := os.statvfs("/")[3]) > 2:
    with open("filler%d" % free, "wb") as file:
        for _ in range(max(free // 2, 1)):
            file.write(bytes(4000))
try:
    Network(Dense(64, 64), seed=2).save("w")
except OSError:
    print("refused")
net.load("w")
print(net.weights(0)[0] == old, *sorted(name for name in os.listdir() if name[0] == "w"))
"""
    assert run(rp2040, "armv6m", script) == ["refused", "True w"]


@pytest.mark.parametrize("torn", [False, True])
def test_a_power_cut_at_any_flash_write_leaves_the_old_weights_or_the_new(torn):
    build = "from setup import *; net = Network(Dense(30, 8), seed={}); "
    check = build.format(0) + "net.load('w'); print(sum(net.arrays.weights))"
    with rp2040.serve({**library("armv6m"), "setup.py": PRELUDE.encode()}) as board:
        board.run(build.format(1) + "net.save('w')")
        old, flash, writes = board.run(check), board.snapshot(), board.flash_writes
        board.run(build.format(2) + "net.save('w')")
        new, writes, found = board.run(check), board.flash_writes - writes, []
        for write in range(1, writes + 1):
            board.reboot(flash)
            board.cut_power(write, torn=torn)
            with pytest.raises(DeviceError):
                board.run(build.format(2) + "net.save('w')")
            board.reboot()
            found.append(board.run(check))
        board.run(build.format(2) + "net.save('w')")
        assert board.run(check) == new != old
    assert writes > 4 and old in found and set(found) <= {old, new}


@pytest.mark.parametrize(
    ("layers", "options"),
    [
        ([Dense(4, 8, "relu"), Dense(8, 3, "softmax")], {"input_range": (0, 1000)}),
        ([Dense(4, 5, "tanh"), Dense(5, 4, "softmax"), Dense(4, 3, "sigmoid")], {"input_range": (0, 100)}),
        (
            [Dense(4, 6, "relu"), Dense(6, 3)],
            {"input_range": (400, 600), "output_range": (0, 2), "rate": 0.01},
        ),
    ],
)
def test_the_host_reads_it_back_as_a_model(tmp_path, layers, options):
    x = np.random.default_rng(0).uniform(0, 1000, (100, 4)).astype("f")
    net, path = Network(*layers, **options), str(tmp_path / "w")
    net.fit(x, x[:, :3].argmax(1).tolist(), 4)
    net.save(path)
    assert not main(["import", path, "-o", str(tmp_path / "m.npz")])
    model, wanted = midge.load(tmp_path / "m.npz"), np.array([list(net.predict(row)) for row in x])
    assert model.labels == (("0", "1", "2") if layers[-1].activation == "softmax" else ())
    assert abs(model.run(x).outputs - wanted).max() < 0.02
    assert abs(midge.import_model(path, calibrate=x, bits=16).run(x).outputs - wanted).max() < 0.02
