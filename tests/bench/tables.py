"""Time and peak memory to read tables and recordings, at one size and at ten times it."""

import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from midge.data import read_training


def sensors(path, rows, separator=","):
    values = np.random.default_rng(0).normal(size=(rows, 12))
    np.savetxt(path, values, "%.4f", separator, header=separator.join("abcdefghjkly"), comments="")


def french(path, rows):
    sensors(path, rows, ";")
    path.write_bytes(("Données d'été\n" + path.read_text().replace(".", ",")).encode("cp1252"))


def pixels(path, rows):
    values = np.random.default_rng(0).integers(-900, 256, (rows, 785)).clip(0)
    values[:, -1] = np.arange(rows) % 10
    np.savetxt(path, values, "%d", ",", header=",".join(f"p{i}" for i in range(785)), comments="")


def recordings(path, rows):
    path.mkdir()
    for label in "ab":
        np.savetxt(path / f"{label}.csv", np.random.default_rng(0).normal(size=(rows // 2, 3)), "%.2f", ",")


def seconds(read):
    times = []
    for _ in range(3):
        start = time.process_time()
        read()
        times.append(time.process_time() - start)
    return min(times)


def peak_bytes(read):
    tracemalloc.start()
    read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    import pandas

    cases = [
        ("12 columns", sensors, 20_000, {}),
        ("12 columns, French", french, 20_000, dict(sep=";", decimal=",", skiprows=1, encoding="cp1252")),
        ("785 columns", pixels, 500, {}),
        ("recordings, 3 channels", recordings, 40_000, {}),
    ]
    print("| Data | Rows | `read_training`, CPU s | Peak MB | `pandas.read_csv`, told the format, CPU s |")
    print("|---|---|---|---|---|")
    for name, write, fewest, options in cases:
        for rows in fewest, 10 * fewest:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "data"
                write(path, rows)
                read = partial(read_training, path, encoding=options.get("encoding"))
                files = list(path.iterdir()) if path.is_dir() else [path]
                peer = sum(seconds(partial(pandas.read_csv, file, **options)) for file in files)
                peak = peak_bytes(read) / 2**20
                print(f"| {name} | {rows:,} | {seconds(read):.3f} | {peak:.0f} | {peer:.3f} |")


if __name__ == "__main__":
    main()
