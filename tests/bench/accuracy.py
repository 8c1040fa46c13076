"""Accuracy in the device's arithmetic, with default settings but for the layers, over several seeds."""

import numpy as np

import midge
from midge.data import Dataset
from support import public, tasks

SEEDS = 5


def scores(training, test, seeds, **options):
    results = [
        midge.evaluate(midge.train(training, seed=seed, **options).model, test) for seed in range(seeds)
    ]
    return np.array([result.rmse if result.accuracy is None else result.accuracy for result in results])


def row(name, target, data, seeds=SEEDS, **options):
    training, test = (Dataset.from_arrays(*part) if isinstance(part, tuple) else part for part in data)
    found = scores(training, test, seeds, **options)
    form = ".2g" if found.max() < 0.1 else ".1f" if "RMSE" in target else ".1%"
    cells = " | ".join(format(value, form) for value in (found.min(), np.median(found), found.max()))
    print(f"| {name} | {target} | {seeds} | {cells} |", flush=True)


def main():
    print("| Task | Target | Seeds | Lowest | Median | Highest |\n|---|---|---|---|---|---|")
    for gate in tasks.TRUTH_TABLES:
        row(f"{gate.upper()}, 2-3-1", "100%", tasks.truth_table(gate), 20, hidden=[3])
    row("sine, ten hidden layers of 10", "RMSE 0.005", tasks.sine_data(), hidden=[10] * 10)
    row("digits, 64-32-10", "96.5%", tasks.digits_data(), hidden=[32])
    row("MNIST, 784-32-10", "92.5%", tasks.mnist_data(), hidden=[32])
    row("MNIST, 2-D CNN", "96%", tasks.mnist_data(), cnn=True)
    row("diabetes", "RMSE 60", tasks.diabetes_data())
    if public.FOLDER:
        folder = public.path("tabular/occupancy")
        row("occupancy", "94%", (folder / "datatraining.txt", folder / "datatest.txt"))


if __name__ == "__main__":
    main()
