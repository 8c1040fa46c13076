"""From raw recordings to answers, with default settings, in the device's arithmetic, on held-out files."""

import tempfile
import time

import numpy as np

import midge
from midge.data import read_recordings
from midge.exporter import build_module, build_trainable
from rig import measure, rp2040, unix
from support import public
from support.machines import detector, shaking
from support.replay import replay
from support.sensors import events, split, wand_at_rest, with_rests

SEEDS = range(3)


def spread(values, form=".1%"):
    return f"{np.mean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def classifiers(folder):
    print("| Recordings | Held out | Accuracy, three seeds | Target | MACs | Training |")
    print("|---|---|--:|--:|--:|--:|")
    for name, held_out, target, options in (
        ("st_har", "every fifth file", "94%", {"window": 52}),
        ("fsdd", "takes 0 to 4", "95%", {}),
        ("magic_wand", "people 4, 8, 12 and 16", "", {}),
    ):
        training, test = split(name, folder)
        began = time.perf_counter()
        models = [midge.train(training, seed=seed, **options).model for seed in SEEDS]
        seconds = (time.perf_counter() - began) / len(models)
        accuracy = spread([midge.evaluate(model, test).accuracy for model in models])
        print(f"| {name} | {held_out} | {accuracy} | {target} | {models[0].graph.macs:,} | {seconds:.1f} s |")


def gestures(folder):
    """Every person is held out once, and their gestures go through a stream on MicroPython."""
    print(
        "| magic_wand people held out | Gestures | One event | None | Several | Right label | Events at rest |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    rest = wand_at_rest()
    totals = []
    for part in range(4):
        training, test = split("magic_wand", f"{folder}/{part}", part)
        model = midge.train(training).model
        takes = [take for take in read_recordings(test).takes if take.label != "negative"]
        series, starts = with_rests([take.samples for take in takes], rest, 100)
        resting = np.tile(rest, (3000 // len(rest), 1))
        moved, rested = replay(unix, None, [(model, each, {"trigger": True}) for each in (series, resting)])
        found = events(moved, starts)
        counts = np.bincount([min(len(labels), 2) for labels in found], minlength=3)
        right = sum(labels == [take.label] for labels, take in zip(found, takes, strict=True))
        people = sorted({int(take.source.stem[-2:]) for take in takes})
        totals.append((len(takes), counts[1], counts[0], counts[2], right, len(rested)))
        _gesture_row(", ".join(map(str, people)), *totals[-1])
    _gesture_row("all", *np.sum(totals, 0))


def _gesture_row(people, count, one, none, several, right, at_rest):
    print(f"| {people} | {count} | {one} | {none} | {several} | {right / count:.1%} | {at_rest} |")


def anomalies(folder):
    print("| st_har anomaly | AUC, three seeds | Anomalies flagged | False alarms (1% asked for) |")
    print("|---|--:|--:|--:|")
    training, test = split("st_har", f"{folder}/anomalies")
    activities = sorted(path.name for path in training.iterdir())
    for anomaly in activities:
        normal, results = [name for name in activities if name != anomaly], []
        for seed in SEEDS:
            found = midge.evaluate(
                midge.train_anomaly(training, normal=normal, window=52, seed=seed).model, test
            )
            flagged, rows = next(row[2:] for row in found.by_label if row[0] == anomaly)
            results.append((found.auc, flagged / rows, (found.flagged - flagged) / (found.rows - rows)))
        aucs, caught, false = zip(*results, strict=True)
        print(f"| {anomaly} | {spread(aucs, '.3f')} | {np.mean(caught):.1%} | {np.mean(false):.1%} |")


def relearning():
    print("| Detector on the RP2040, 64 samples of 3 axes | Ordinary | Trainable |")
    print("|---|--:|--:|")
    model, x = detector(shaking(200)), shaking(16, seed=1)
    modules = [{"m.mpy": build(model, "armv6m", "m").mpy} for build in (build_module, build_trainable)]
    load = "import m; model = m.load()"
    fed = "\nmodel.false_alarms = 0.1; model.relearn({})\nfor _ in range({}): model.step()"
    relearned = f"{load}\nf = open('x', 'rb'); model.relearn(140)"
    relearned += "\nwhile f.readinto(model.input): model.step()"
    files = {**modules[1], "x": shaking(140, seed=2).tobytes()}
    heap = f"import gc; gc.collect(); before = gc.mem_alloc(); {load}; gc.collect(); print(gc.mem_alloc() - before)"
    rows = {
        "cycles of `predict`": [measure(rp2040, load, "model.predict(x)", x, each) for each in modules],
        "the same, relearned": [0, measure(rp2040, relearned, "model.predict(x)", x, files)],
        "cycles of `step`": [0, measure(rp2040, load + fed.format(400, 1), "model.step(x)", x, files)],
        # `measure` makes one call before the one that it counts.
        "the one that factorises": [
            0,
            measure(rp2040, load + fed.format(64, 30), "model.step(x)", x[:1], files),
        ],
        "heap, bytes": [int(rp2040.run(heap, each)) for each in modules],
        "file, bytes": [len(each["m.mpy"]) for each in modules],
    }
    for name, figures in rows.items():
        print(f"| {name} |", *(f"{figure:,.0f} |" if figure else "|" for figure in figures))


def main():
    relearning()
    print()
    if not public.FOLDER:
        return print("The sensor benchmark needs MIDGE_DATA.")
    with tempfile.TemporaryDirectory() as folder:
        for table in (classifiers, gestures, anomalies):
            table(folder)
            print()


if __name__ == "__main__":
    main()
