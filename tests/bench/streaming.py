"""What streaming costs an emulated RP2040, pushing included: its share of one core, and its heap."""

import math
import os
from pathlib import Path

import numpy as np

import midge
import rig
from midge.exporter import build_module
from rig import rp2040

CLOCK = 125e6
HEAP = """\
import gc
gc.collect()
before = gc.mem_alloc()
import m
stream = m.stream(**{options!r})
gc.collect()
print(gc.mem_alloc() - before, stream.hop)
"""
PRIMED = """\
import m
stream = m.stream(**{options!r})
push, update = stream.push, stream.update
while not update():
    push()
"""


def cost(model, architecture, series, **options):
    """The share of a core, the cycles of one push, and the bytes of heap. `series` has one row a sample."""
    files = {"m.mpy": build_module(model, architecture, "m").mpy}
    heap, hop = map(int, rp2040.run(HEAP.format(options=options), files).split())
    block = options.get("block", 1)
    period = math.lcm(hop, block)  # a share is measured over whole hops
    blocks = series[: len(series) // period * period].reshape(-1, block * series.shape[1])
    setup = PRIMED.format(options=options)
    both = rig.measure(rp2040, setup, "push(x); update()", blocks, files)
    roomy = f"import m; stream = m.stream(**{options!r}); push = stream.push"
    return both * model.rate / block / CLOCK, rig.measure(rp2040, roomy, "push(x)", blocks[:4], files), heap


def trained(folder, **options):
    """What `midge train` makes by default, and a few windows of the data as one series."""
    training = midge.train(Path(os.environ["MIDGE_DATA"], folder), log=lambda line: None, **options)
    model, x = training.model, training.data.x
    return model, np.concatenate(x[:: len(x) // 4].reshape(-1, model.window, x[0].size // model.window))


def main():
    if "MIDGE_DATA" not in os.environ:
        return print("The streaming benchmark needs MIDGE_DATA.")
    (activity, steps), (speech, words) = trained("accel/st_har", window=52), trained("audio/fsdd")
    steps, words = steps.astype(activity.input_type), words.astype(speech.input_type)
    rows = [
        ("st_har", activity, "armv6m", steps, {}),
        ("st_har", activity, "armv6m", steps.astype(">h").view("B"), {"format": ">3h"}),
        ("st_har", activity, None, steps[:52], {}),
        ("fsdd", speech, "armv6m", words, {"block": 128}),
        ("fsdd", speech, "armv6m", words.astype("<h").view("B"), {"block": 128, "format": "<h"}),
    ]
    print("| Model | MACs | Code | Options | Share of a core | Cycles a push | Heap |")
    print("|---|--:|---|---|--:|--:|--:|")
    for name, model, architecture, series, options in rows:
        share, push, heap = cost(model, architecture, series, **options)
        listed = ", ".join(f"{key}={value!r}" for key, value in options.items())
        cells = name, f"{model.graph.macs:,}", architecture or "bytecode", listed, f"{share:.2%}"
        print(f"| {' | '.join(cells)} | {push:,.0f} | {heap:,} |")


if __name__ == "__main__":
    main()
