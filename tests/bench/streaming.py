"""What streaming costs an emulated RP2040, pushing included: its share of one core, and its heap."""

import numpy as np

import midge
from support import public
from support.costs import stream_cost


def trained(folder, **options):
    """What `midge train` makes by default, and a few windows of the data as one series."""
    training = midge.train(public.path(folder), log=lambda line: None, **options)
    model, x = training.model, training.data.x
    return model, np.concatenate(x[:: len(x) // 4].reshape(-1, model.window, x[0].size // model.window))


def main():
    if not public.FOLDER:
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
        share, push, heap = stream_cost(model, architecture, series, **options)
        listed = ", ".join(f"{key}={value!r}" for key, value in options.items())
        cells = name, f"{model.graph.macs:,}", architecture or "bytecode", listed, f"{share:.2%}"
        print(f"| {' | '.join(cells)} | {push:,.0f} | {heap:,} |")


if __name__ == "__main__":
    main()
