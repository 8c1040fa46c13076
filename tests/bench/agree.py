"""Seeded random graphs through every implementation. MIDGE_GRAPHS sets how many."""

import os
from concurrent.futures import ProcessPoolExecutor

from support.agreement import disagreements

BATCH = 20


def _batch(first):
    return list(disagreements(range(first, first + BATCH)))


def main():
    firsts = range(0, int(os.environ.get("MIDGE_GRAPHS", 200)), BATCH)
    with ProcessPoolExecutor() as pool:
        found = [line for lines in pool.map(_batch, firsts) for line in lines]
    print(
        f"| Random graphs | Disagreements |\n|---|---|\n| {len(firsts) * BATCH:,} | {len(found)} |",
        *found,
        sep="\n",
    )
    if found:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
