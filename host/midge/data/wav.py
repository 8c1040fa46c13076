from pathlib import Path

import numpy as np

from midge.data import limits
from midge.data.takes import Unreadable

UNKNOWN_SIZE = 0x7FFF0000  # and above: left in the header by programs that write to a pipe


def read_wav(path: Path) -> tuple[np.ndarray, float]:
    """Samples as int16 (time, channels), whatever the file's depth, and their rate."""
    import soundfile

    limits.check_size(path, limits.MAX_TEXT_BYTES)
    with path.open("rb") as file:
        _check_whole(file.read(4096), path.stat().st_size)
    try:
        with soundfile.SoundFile(path) as sound:
            limits.check_limit(path, sound.frames * sound.channels, limits.MAX_SAMPLES, "samples")
            samples, rate = sound.read(dtype="float32", always_2d=True), sound.samplerate
    except (soundfile.SoundFileError, ValueError) as error:
        raise Unreadable("is damaged or not a WAV file") from error
    if not len(samples) or not np.isfinite(samples).all():
        raise Unreadable("holds NaN or infinity" if len(samples) else "has no samples")
    return np.rint(samples.clip(-1, 32767 / 32768) * 32768).astype(np.int16), float(rate)


def _check_whole(head: bytes, size: int) -> None:
    """libsndfile reads a truncated file without complaint."""
    offset = 12
    while head.startswith(b"RIFF") and offset + 8 <= len(head):
        length = int.from_bytes(head[offset + 4 : offset + 8], "little")
        if head[offset : offset + 4] == b"data" and size - offset - 8 < length < UNKNOWN_SIZE:
            raise Unreadable("is cut short")
        offset += 8 + length + length % 2
