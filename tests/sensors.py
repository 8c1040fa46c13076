"""The public recordings, split into folders to train and to test on, and gestures joined into one stream."""

import os
from pathlib import Path

import numpy as np


def _number(file, place):
    return int(file.stem.split("_")[place])


SPLITS = {
    "st_har": ("accel/st_har", lambda file: _number(file, 1) % 5 == 1),  # every fifth file of a label
    "fsdd": ("audio/fsdd", lambda file: _number(file, 2) < 5),
    "magic_wand": ("accel/magic_wand", lambda file: _number(file, 1) % 4 == 0),  # four of the 17 people
}


def split(name, into, is_held=None):
    """Two folders of links to the raw files: one to train on, and one that is held out."""
    folder, usual = SPLITS[name]
    root = Path(os.environ["MIDGE_DATA"], folder).resolve()
    for file in root.rglob("*.*"):
        link = Path(into, name, "test" if (is_held or usual)(file) else "train", file.relative_to(root))
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    return Path(into, name, "train"), Path(into, name, "test")


def with_rests(takes, rest, length):
    """The takes in a row, with `length` samples between them: the tremor of `rest`, on a slow turn from
    one take's last pose to the next one's first. Returns the series and where each take begins."""
    tremor = np.resize(rest - rest.mean(0), (len(takes) + 1, length, rest.shape[1]))
    ends = [takes[0][0], *(take[-1] for take in takes)]
    beginnings = [*(take[0] for take in takes), takes[-1][-1]]
    gaps = [np.linspace(*poses, length) for poses in zip(ends, beginnings, strict=True)] + tremor
    parts = [gaps[0], *(part for pair in zip(takes, gaps[1:], strict=True) for part in pair)]
    starts = np.cumsum([len(part) for part in parts])[:-1:2]
    return np.concatenate(parts).astype(np.float32), starts
