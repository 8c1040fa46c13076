"""Adapts a trained classifier to new examples, and keeps what it learned across restarts.

    midge deploy digits.npz --trainable

Each line of examples.csv, on the board, is a label and then one input's values. A label that the model lacks
becomes a new class. Its examples may come alone; to adapt the old classes, include them all.
"""

from array import array

import digits

SAVED = "digits.weights"


def read_examples(model, path):
    xs, ys = [], []
    with open(path) as lines:
        for line in lines:
            if line.strip():
                label, *values = line.split(",")
                xs.append(array("B", [int(value) for value in values]))  # the type of model.input
                ys.append(model.add_label(label.strip()))
    return xs, ys


def count_right(model, xs, ys):
    return sum(model.classify(x) == y for x, y in zip(xs, ys))


model = digits.load()
try:
    model.load(SAVED)
except OSError:
    print("nothing is saved yet")

xs, ys = read_examples(model, "examples.csv")
print("before:", count_right(model, xs, ys), "of", len(xs))
model.fit(xs, ys, epochs=20)
print("after:", count_right(model, xs, ys), "of", len(xs))
model.save(SAVED)
