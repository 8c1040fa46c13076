"""Takes as files that `train` reads: FOLDER/LABEL/take_001.csv, or .wav."""

import csv
import io
import re
import tempfile
import unicodedata
import wave
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from midge.data.recordings.folders import CLUTTER
from midge.errors import MidgeError
from midge.files import NEW, write_whole

# A folder's name on every system, so that recordings can be shared.
_UNFIT = re.compile(
    r'.*[/\\:*?"<>|\x00-\x1f\x7f\ud800-\udfff].*|.*\.|(?:con|prn|aux|nul|com\d|lpt\d)', re.I | re.S
)
_MAX_LABEL_BYTES = 100


class Shelf:
    """The folder of one label's takes."""

    def __init__(self, root: Path, label: str) -> None:
        self.label = unicodedata.normalize("NFC", label.strip())
        if not self.label or _UNFIT.fullmatch(self.label) or len(self.label.encode()) > _MAX_LABEL_BYTES:
            raise MidgeError(f"the label {label[:40]!r} cannot be a folder's name: use a word, such as wave")
        if CLUTTER.fullmatch(self.label):
            raise MidgeError(f"train skips a folder named {label!r}: use another label")
        self.folder = root / self.label
        if self.folder.is_symlink():
            raise MidgeError(f"{self.folder} is a link to another place: use another label or folder")

    def prepare(self) -> None:
        """Fail now, and not after the first take."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise MidgeError(f"cannot write to {self.folder}: {error.strerror}") from error

    def add(self, content: bytes, suffix: str) -> Path:
        path = self._claim(suffix)
        try:
            write_whole(path, content, NEW)
        finally:
            if not path.stat().st_size:
                path.unlink()
        return path

    def _claim(self, suffix: str) -> Path:
        """Create the next take's file. Creating it is what keeps another recorder off that name."""
        names = (re.match(r"take_(\d{1,9})\b", path.name, re.I) for path in self.folder.iterdir())
        numbers = count(max((int(name[1]) for name in names if name), default=0) + 1)
        while True:
            path = self.folder / f"take_{next(numbers):03}{suffix}"
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                continue
            return path


def fits_wav(samples: np.ndarray) -> bool:
    """Samples are never scaled, since the model must get on the board what it was trained on."""
    return bool(np.all(samples == samples.round().clip(-32768, 32767)))


def as_wav(samples: np.ndarray, rate: float) -> bytes:
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((samples.shape[1], 2, max(round(rate), 1), len(samples), "NONE", ""))
        file.writeframes(samples.astype(np.int16).tobytes())
    return content.getvalue()


def as_csv(samples: np.ndarray, rate: float, columns: Sequence[str], lost: int) -> bytes:
    text = io.StringIO()
    text.write(f"# rate: {rate:g}\n" + (f"# lost: {lost}\n" if lost else ""))
    cells = [
        column.astype(np.int64).tolist()
        if np.all(column == column.round().clip(-(2**32), 2**32))
        else column.astype(np.float32).astype(str).tolist()
        for column in samples.T
    ]
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*cells, strict=True)])
    return text.getvalue().encode()
