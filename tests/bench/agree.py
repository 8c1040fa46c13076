"""Seeded random graphs through every implementation. MIDGE_GRAPHS sets how many."""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from rig import DeviceError, armhf, bare
from support.answers import on_micropython, simulated
from support.feature_graphs import random_feature_model
from support.graphs import random_model

MACHINE_CODE = ("armv6m", "rv32imc", "xtensawin")
BATCH = 20


def _model(seed):
    """One in five starts with signal features."""
    return random_model(seed) if seed % 5 else replace(random_feature_model(seed), window=None)


def disagreements(seeds, architectures=(None, *MACHINE_CODE)):
    """A line for each implementation that answers otherwise than the simulator, or strays from its buffers."""
    models = {seed: _model(seed) for seed in seeds}
    expected = {seed: simulated(model) for seed, model in models.items()}
    for architecture in filter(None, architectures):
        for seed, model in models.items():
            try:
                if bare.answers(model, architecture, skew=seed % 8) != expected[seed]:
                    yield f"seed {seed}, {architecture}: another answer"
            except DeviceError as error:
                yield f"seed {seed}, {architecture}: {error}"
    if None in architectures:
        found = on_micropython(armhf, None, list(models.values()))
        for seed, answers in zip(seeds, found, strict=True):
            if answers != expected[seed]:
                yield f"seed {seed}, bytecode: another answer"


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
