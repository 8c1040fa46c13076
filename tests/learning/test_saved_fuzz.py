"""Whatever a file of saved weights holds, even under a right checksum, a reader loads it or refuses it."""

import random
import struct
import time
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest

import midge
from rig import armhf
from support.learning import PRELUDE, library
from umidge.learn.saving import HEADER, LAYER

WHOLE = Path(__file__).with_name("version1.weights").read_bytes()[:-4]
LABEL_BYTES = struct.calcsize(HEADER) - 4
LABELS = struct.calcsize(HEADER) + 2 * struct.calcsize(LAYER)
NUMBERS = [0, 1, 99, 101, 0xFFFF, 1 << 30, (1 << 31) - 1, -1, -99, -1 << 31]
TEXTS = [
    b"5",
    b"null",
    b'"ab"',
    b"[1]",
    b"[[]]",
    b'{"a":1}',
    b'["a"]',
    b'["a","b","c"]',
    b'["\xff"]',
    b"[" * 300,
]


def damaged(count):
    chance = random.Random(0)
    for _ in range(count):
        content = bytearray(WHOLE)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(4, len(content) - 4, 2)
            content[at : at + 4] = chance.choice(
                [struct.pack("<i", chance.choice(NUMBERS)), chance.randbytes(4)]
            )
        if chance.random() < 0.15:
            text = chance.choice(TEXTS)
            content[LABELS : LABELS + len("[]")] = text
            struct.pack_into("<I", content, LABEL_BYTES, len(text))
        yield bytes(content) + struct.pack("<I", zlib.crc32(content))


@pytest.mark.parametrize("architecture", [None, "armv6m"])
def test_on_the_device(architecture):
    script = """
for name in range(400):
    net = Network(Dense(2, 3, "tanh"), Dense(3, 2))
    before = bytes(net.arrays.weights), bytes(net.arrays.scaling)
    try:
        net.load(str(name))
    except ValueError:
        print("refused" if before == (bytes(net.arrays.weights), bytes(net.arrays.scaling)) else "changed")
        continue
    try:
        net.step([300, 1020], [300, 300])
    except ValueError:  # outside the ranges that the file states
        pass
    print("loaded" if all(type(label) is str for label in net.labels) else "mislabelled")
"""
    files = {str(name): content for name, content in enumerate(damaged(400))}
    found = armhf.run(PRELUDE + script, files | library(architecture), heap="200K", timeout=60)
    assert set(found.split()) == {"loaded", "refused"}


@pytest.mark.filterwarnings("error")
def test_on_the_host(tmp_path):
    path, refusals, count = tmp_path / "w", [], 150
    tracemalloc.start()
    try:
        for content in damaged(count):
            path.write_bytes(content)
            start = time.process_time()
            try:
                assert np.isfinite(midge.import_model(path).run(np.array([[300, 1020]])).outputs).all()
            except midge.MidgeError as error:
                refusals.append(str(error))
            assert time.process_time() - start < 5
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    assert 0 < len(refusals) < count and not [message for message in refusals if "\n" in message]
