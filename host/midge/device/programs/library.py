# Runs on the board: a short training run, as the library's self-test.
# mypy: ignore-errors
import sys
from array import array


def learns_or(folder):
    sys.path.insert(0, folder)
    from umidge.train import Dense, Network

    xs = [array("f", (a, b)) for a in (0, 1) for b in (0, 1)]
    ys = [array("f", (max(x),)) for x in xs]
    net = Network(Dense(2, 1, "sigmoid"), rate=1.0, seed=1)
    net.fit(xs, ys, epochs=100)
    return [net.predict(x)[0] > 0.5 for x in xs] == [False, True, True, True]
