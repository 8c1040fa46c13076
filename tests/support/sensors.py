"""The public recordings, split into folders to train and to test on, and gestures joined into one stream."""

from pathlib import Path

import numpy as np

from midge.data import read_recordings
from support import public

# The folder, which number in a file's name decides, and whether a part holds that number out.
SPLITS = {
    "st_har": ("accel/st_har", 1, lambda file, part: (file - 1) % 5 == part),
    "fsdd": ("audio/fsdd", 2, lambda take, part: take // 5 == part),
    "magic_wand": ("accel/magic_wand", 1, lambda person, part: person % 4 == part),
}


def split(name, into, part=0):
    """Two folders of links to the raw files: one to train on, and one that is held out."""
    folder, place, is_held = SPLITS[name]
    root = public.path(folder).resolve()
    for file in root.rglob("*.*"):
        side = "test" if is_held(int(file.stem.split("_")[place]), part) else "train"
        link = Path(into, name, side, file.relative_to(root))
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    return Path(into, name, "train"), Path(into, name, "test")


def wand_at_rest():
    """A wand that is held still in the hand: the takes of one file in which no axis moves by 1 m/s²."""
    takes = read_recordings(public.path("accel/magic_wand/negative/negative_04.txt")).takes
    still = [take.samples for take in takes if np.ptp(take.samples, axis=0).max() < 1]
    return np.concatenate([samples - samples.mean(0) + still[0].mean(0) for samples in still])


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


def events(answers, starts):
    """The labels that a replay gave between the start of each take and that of the next."""
    found = [[] for _ in starts]
    for pushes, label, _ in answers:
        found[max(np.searchsorted(starts, pushes) - 1, 0)].append(label)
    return found
