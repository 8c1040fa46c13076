"""The recordings in a folder, and the label that each one's place or name gives it."""

import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from midge.data import limits
from midge.errors import MidgeError, counted, listed

SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dat", ".npy", ".wav")
SPLITS = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})

CLUTTER = re.compile(r"\..*|~\$.*|__MACOSX|(?i:thumbs\.db|desktop\.ini|(?:readme|licen[cs]e)(?:\..*)?)")


def labelled_files(root: Path, notes: list[str]) -> list[tuple[Path, str]]:
    if not root.is_dir():
        return [(root, _labels_from_names([root.stem])[0])]
    found = list(islice(_walk(root, 0), limits.MAX_FILES + 1))
    limits.check_limit(root, len(found), limits.MAX_FILES, "files")
    files = [path for path in found if path.suffix.lower() in SUFFIXES]
    if not files:
        raise MidgeError(f"{root} holds no recordings: they end in {', '.join(SUFFIXES)}")
    # An unpacked archive often wraps the folder in another.
    base = Path(os.path.commonpath([path.parent for path in files]))
    nested = [path for path in files if path.parent != base]
    if nested:
        files, labels = nested, [path.relative_to(base).parts[0] for path in nested]
        if len(set(labels)) > 1 and {label.lower() for label in labels} <= SPLITS:
            raise MidgeError(
                f"{base} holds the sets {listed(sorted(set(labels)))}, not labels: name one of them"
            )
    else:
        labels = _labels_from_names([path.stem for path in files])
        if base != root and (len(set(labels)) == 1 or all(label.isdecimal() for label in labels)):
            labels = (
                labels
                if len(set(labels)) < len(labels) and len(set(labels)) > 1
                else [base.name] * len(files)
            )
    used = set(files)
    others = [path.relative_to(root) for path in found if path not in used]
    if others:
        notes.append(
            f"ignored {counted(len(others), 'file')} of another type or with no label: {listed(others)}"
        )
    return [(path, unicodedata.normalize("NFC", label)) for path, label in zip(files, labels, strict=True)]


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    limits.check_limit(folder, depth, limits.MAX_FOLDER_DEPTH, "levels of folders above it")
    for path in sorted(folder.iterdir()):
        if CLUTTER.fullmatch(path.name):
            continue
        if path.is_dir():
            yield from _walk(path, depth + 1)
        elif path.is_file():
            yield path


def _labels_from_names(stems: list[str]) -> list[str]:
    """Each name up to its first number: upper_cut, walking_04_26Hz, punch (2), yes.3fa1, 7_george_12."""
    numbered = [re.fullmatch(r"(\d+)[-_ ]+(\D+)", stem) for stem in stems]
    if all(numbered):  # 001_walk, 002_run, 003_walk
        numbers, names = ([match[group] for match in numbered if match] for group in (1, 2))
        if len(set(numbers)) == len(stems):
            return names
    labels = [re.split(r"[-_ ]+\(?\d|\.", stem)[0] or stem for stem in stems]
    labels = [match[1] if (match := re.match(r"(\d+)[-_ ]", label)) else label for label in labels]
    bare = [label.rstrip("0123456789") for label in labels]  # punch1, punch2, flex1
    is_counted = len(set(labels)) == len(labels) and all(bare) and 1 < len(set(bare)) < len(bare)
    return bare if is_counted else labels
