"""A folder or file of recordings, as takes with the same channels and rate."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from midge.data import limits
from midge.data.arrays import read_npy
from midge.data.dataset import as_inputs
from midge.data.dumps import Dump, read_dump
from midge.data.folders import labelled_files
from midge.data.roles import words
from midge.data.table import is_unnamed, unnamed
from midge.data.takes import Recordings, Take, Unreadable
from midge.data.wav import read_wav
from midge.errors import MidgeError, counted, listed, opening

SAME_RATE = 0.02  # measured rates differ a little from take to take
MAX_RATE_RATIO = 50

_RATE_IN_NAME = re.compile(r"(?<![\d.])(\d{1,6}(?:\.\d+)?) ?(k?)hz(?![a-z])", re.I)


def read_recordings(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    rate: float | None = None,
    encoding: str | None = None,
) -> Recordings:
    """Every take under `path`: the channels named by `columns` or all, at `rate` or the commonest one."""
    with opening(path) as root:
        notes: list[str] = []
        files = labelled_files(root, notes)
        dumps = _read_all(root, [file for file, _ in files], columns, notes)
    for label in sorted({label for _, label in files} - {label for file, label in files if file in dumps}):
        notes.append(f"no recording of {label!r} could be read")
    names = _match_channels(dumps, columns, notes)
    rate = _match_rates(root, dumps, rate, notes)
    types = {take.dtype for dump in dumps.values() for take in dump.takes}
    dtype = types.pop() if len(types) == 1 else np.dtype(np.float32)
    takes = tuple(
        Take(samples.astype(dtype, copy=False), label, file, dumps[file].delimited, number)
        for file, label in files
        if file in dumps
        for number, samples in enumerate(dumps[file].takes, 1)
    )
    return Recordings(takes, names, rate, tuple(notes), any(dump.audio for dump in dumps.values()))


def _read_all(root: Path, files: list[Path], columns: Sequence[str], notes: list[str]) -> dict[Path, Dump]:
    dumps, skipped, damaged, size = {}, [], [], 0
    for file in files:
        name = file.name if file == root else file.relative_to(root)
        try:
            dumps[file] = dump = _read_one(file, columns)
        except Unreadable as error:
            skipped.append(f"{name} {error}")
            continue
        damaged += [f"{name} line {line}" for line in dump.damaged]
        size += sum(take.size for take in dump.takes)
        limits.check_limit(root, size, limits.MAX_SAMPLES, "samples")
    if not dumps:
        raise MidgeError(f"no recording can be read from {root}: {listed(skipped, 3)}")
    if skipped:
        notes.append(f"skipped {counted(len(skipped), 'file')}: {listed(skipped, 20)}")
    if damaged:
        notes.append(f"skipped {counted(len(damaged), 'merged, cut or damaged line')}: {listed(damaged, 20)}")
    if dropped := list(dict.fromkeys(name for dump in dumps.values() for name in dump.dropped)):
        notes.append(f"dropped {listed(dropped)} (times, counters, labels or text)")
    return dumps


def _read_one(file: Path, columns: Sequence[str]) -> Dump:
    if file.suffix.lower() == ".wav":
        samples, rate = read_wav(file)
        return Dump([samples], [], rate, audio=True)
    dump = (
        _read_array(file)
        if file.suffix.lower() == ".npy"
        else read_dump(file, frozenset(map(words, columns)))
    )
    # "26Hz" after a label is the rate; a name that starts so, like 50Hz.csv, is a label.
    named = _RATE_IN_NAME.search(file.stem, 1)
    if dump.rate is None and named:
        dump.rate = float(named[1]) * (1000 if named[2] else 1) or None
    return dump


def _read_array(file: Path) -> Dump:
    limits.check_size(file, limits.MAX_ARRAY_BYTES)
    try:
        samples = as_inputs(read_npy(file), "it")
    except MidgeError as error:
        raise Unreadable(f"is unusable ({str(error).replace(str(file), 'it')})") from error
    if samples.ndim > 3:
        raise Unreadable("is not shaped (time, channels) or (takes, time, channels)")
    if samples.ndim == 2 and samples.shape[1] > max(len(samples), 32):
        raise MidgeError(f"{file} has the shape {samples.shape}: save it as (time, channels), with .T")
    return Dump(list(samples), [], delimited=True) if samples.ndim == 3 else Dump([samples], [])


def _match_channels(dumps: dict[Path, Dump], columns: Sequence[str], notes: list[str]) -> tuple[str, ...]:
    """Give every file the same channels in the same order, and name them."""
    widths = Counter(dump.takes[0].shape[1] for dump in dumps.values())
    headers = Counter(tuple(dump.names) for dump in dumps.values() if dump.names)
    width = widths.most_common(1)[0][0]
    if all(dump.audio for dump in dumps.values()):
        width = len(columns) or min(widths)
        default: tuple[str, ...] = ("audio",) if width == 1 else tuple(map(unnamed, range(width)))
    else:
        fitting = [names for names, _ in headers.most_common() if len(names) == width]
        default = fitting[0] if fitting else tuple(map(unnamed, range(width)))
    names = tuple(columns) or default
    mixed = 0
    for file, dump in dumps.items():
        have = dump.takes[0].shape[1]
        if dump.audio and len(names) == 1 < have and not is_unnamed(names[0]):
            dump.takes = [np.rint(take.mean(axis=1, keepdims=True)).astype(np.int16) for take in dump.takes]
            mixed += 1
            continue
        order = _channel_order(file, dump.names, have, names, chosen=bool(columns))
        if order != list(range(have)):
            dump.takes = [np.ascontiguousarray(take[:, order]) for take in dump.takes]
    if mixed:
        notes.append(f"mixed {counted(mixed, 'file')} down to one channel")
    return names


def _channel_order(file: Path, own: list[str], have: int, names: Sequence[str], chosen: bool) -> list[int]:
    by_place = all(map(is_unnamed, names))
    known = [words(name) for name in (own if own and not by_place else map(unnamed, range(have)))]
    wanted = [words(name) for name in names]
    if known == wanted:
        return list(range(have))
    if set(wanted) <= set(known) and (own or chosen) and not (by_place and wanted == known[: len(wanted)]):
        return [known.index(name) for name in wanted]
    if have == len(names) and (by_place or not own):
        return list(range(have))
    raise MidgeError(
        f"{file} has {counted(have, 'channel')}{f' ({listed(own)})' if own else ''} where "
        f"{listed(names)} are expected: record every take alike, or train with --columns to choose channels"
    )


def _match_rates(root: Path, dumps: dict[Path, Dump], rate: float | None, notes: list[str]) -> float | None:
    rates = np.sort([dump.rate for dump in dumps.values() if dump.rate])
    if not len(rates):
        return rate
    if rate is None:
        lows, highs = (np.searchsorted(rates, rates * (1 + side * SAME_RATE)) for side in (-1, 1))
        commonest = (highs - lows).argmax()
        rate = float(rates[(lows[commonest] + highs[commonest] - 1) // 2])
    others = {file: d.rate for file, d in dumps.items() if d.rate and abs(d.rate / rate - 1) > SAME_RATE}
    unknown = [file for file, dump in dumps.items() if not dump.rate]
    if unknown and others:
        raise MidgeError(
            f"the rates in {root} differ and {unknown[0]} states none: begin it with '# rate: N'"
        )
    if unknown:
        notes.append(f"took {counted(len(unknown), 'file')} with no stated rate to be at {rate:g} Hz")
    size = sum(take.size * rate / (dump.rate or rate) for dump in dumps.values() for take in dump.takes)
    limits.check_limit(root, size, limits.MAX_SAMPLES, "samples")
    for file, own in others.items():
        if max(own / rate, rate / own) > MAX_RATE_RATIO:
            raise MidgeError(f"{file} is sampled at {own:g} Hz, too far from {rate:g} Hz to resample")
        dumps[file] = replace(dumps[file], takes=[_resample(take, own, rate) for take in dumps[file].takes])
    if others:
        sources = listed([f"{own:g}" for own in sorted(set(others.values()))])
        notes.append(f"resampled {counted(len(others), 'file')} from {sources} Hz to {rate:g} Hz")
    return rate


def _resample(samples: np.ndarray, source: float, target: float) -> np.ndarray:
    import soxr

    # The filter takes the signal to be 0 beyond its ends, so an offset such as gravity would make it ring.
    first, last = samples[0].astype(np.float64), samples[-1].astype(np.float64)
    result = soxr.resample(samples - np.linspace(first, last, len(samples)), source, target)
    if not len(result):
        return samples[:1]
    result += first + np.outer(
        np.arange(len(result)) * source / target / max(len(samples) - 1, 1), last - first
    )
    if samples.dtype.kind == "f":
        return result.clip(np.finfo(np.float32).min, np.finfo(np.float32).max).astype(np.float32)
    return (
        np.rint(result).clip(np.iinfo(samples.dtype).min, np.iinfo(samples.dtype).max).astype(samples.dtype)
    )
