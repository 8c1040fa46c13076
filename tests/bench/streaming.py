"""What streaming costs an emulated RP2040, pushing included: its share of one core, and its heap."""

import numpy as np

import rig
from midge.exporter import build_module
from rig import rp2040
from streams import activity_model, speech_model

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


def cost(model, architecture, blocks, **options):
    """The share of a core, the cycles of one push, and the bytes of heap. `blocks` has one row a push."""
    files = {"m.mpy": build_module(model, architecture, "m").mpy}
    heap, hop = map(int, rp2040.run(HEAP.format(options=options), files).split())
    block = options.get("block", 1)
    assert len(blocks) * block % hop == 0, "a share is measured over whole hops"
    setup = PRIMED.format(options=options)
    both = rig.measure(rp2040, setup, "push(x); update()", blocks, files)
    roomy = f"import m; stream = m.stream(**{options!r}); push = stream.push"
    return both * model.rate / block / CLOCK, rig.measure(rp2040, roomy, "push(x)", blocks[:4], files), heap


def main():
    (activity, steps), (speech, words) = activity_model(), speech_model()
    steps, words = steps[:104], words[:8192].reshape(-1, 256)
    rows = [
        ("st_har", activity, "armv6m", steps, {}),
        ("st_har", activity, "armv6m", steps.astype(">h").view("B"), {"format": ">3h"}),
        ("st_har", activity, None, steps, {}),
        ("fsdd", speech, "armv6m", words, {"block": 256}),
        ("fsdd", speech, "armv6m", words.view(np.uint8), {"block": 256, "format": "<h"}),
    ]
    print("| Model | MACs | Code | Options | Share of a core | Cycles a push | Heap |")
    print("|---|--:|---|---|--:|--:|--:|")
    for name, model, architecture, blocks, options in rows:
        share, push, heap = cost(model, architecture, blocks, **options)
        listed = ", ".join(f"{key}={value!r}" for key, value in options.items())
        cells = name, f"{model.graph.macs:,}", architecture or "bytecode", listed, f"{share:.2%}"
        print(f"| {' | '.join(cells)} | {push:,.0f} | {heap:,} |")


if __name__ == "__main__":
    main()
