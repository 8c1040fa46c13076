"""Whatever the bytes, a reader gives finite numbers or a one-line MidgeError."""

import io
import os
import random

import numpy as np
import openpyxl
import pytest
import soundfile

from midge.data import read_inputs, read_recordings, read_training
from midge.data.tables import table
from midge.errors import MidgeError

ROUNDS = int(os.environ.get("MIDGE_FUZZ_ROUNDS", 150))
PIECES = [
    *(piece.encode() for piece in ',;\t "\n\r#-.:e0(\0٣²é\u2028'),
    *(
        b"nan",
        b"1e999",
        b"9" * 50,
        b"-,-,-",
        b"\n\n",
        b"\xff",
        b"1,234",
        b"x:",
        b"# rate: 0\n",
        b"Total",
        b"label",
    ),
]


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(file):
    book = openpyxl.Workbook()
    for row in ["a", "b", "y"], [1, 2.5, "p"], [3, 4, "q"]:
        book.active.append(row)
    book.save(file)


SEEDS = {
    "xor.csv": b"a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n",
    "french.csv": b"Titre\nid;a;b;y\n1;1,5;2 kg;p\n2;;3 kg;q\n3;2,5;4 kg;p\n4;0,1;1 kg;q\n",
    "dump.txt": b"# rate: 50\nt,a,b\n" + b"".join(b"%d,%.2f,-2.50\n" % (i, i % 3) for i in range(9)),
    "tiny.txt": b"1,2\n3,4",
    "book.xlsx": saved(workbook),
    "arrays.npz": saved(lambda file: np.savez(file, x=np.eye(4, 2), y=[0, 1, 0, 1])),
    "array.npy": saved(lambda file: np.save(file, np.eye(6, 2))),
    "sound.wav": saved(lambda file: soundfile.write(file, np.zeros(20), 8000, format="WAV")),
}
MODEL = dict(columns=("a", "b"), targets=("y",), labels=("0", "1"))
READERS = [
    lambda path: read_training(path).x,
    lambda path: read_training(path, window=2).x,
    lambda path: read_inputs(path).x,
    lambda path: read_inputs(path, need_targets=True, **MODEL).x,
    lambda path: read_inputs(path, window=4, rate=1000, **MODEL).x,
    lambda path: read_recordings(path).takes[0].samples,
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SEEDS)
def test_damaged_files(tmp_path, monkeypatch, name):
    chance, path, refusals = random.Random(name), tmp_path / name, []
    for _ in range(ROUNDS):
        content = bytearray(SEEDS[name])
        for _ in range(chance.randint(1, 5)):
            start = chance.randrange(len(content) + 1)
            piece = chance.choice([*PIECES, b"", b"", b"", chance.randbytes(1)])
            content[start : start + chance.choice([0, 1, 1, len(piece), len(piece), 9, 999])] = piece
        path.write_bytes(content)
        monkeypatch.setattr(table, "QUICK_LINES", chance.choice([0, 200]))
        for read in READERS:
            try:
                x = read(path)
            except MidgeError as error:
                refusals.append(str(error))
            else:
                assert x.size and np.isfinite(x).all(), content
    assert refusals and not [message for message in refusals if "\n" in message]
