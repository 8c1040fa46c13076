"""Learning on the emulated RP2040, with the heap locked: cycles and accuracy."""

import numpy as np

import midge
from midge.exporter import build_trainable
from rig import armhf, measure, rp2040
from support import tasks
from support.learning import HELPERS, PRELUDE, first_of_each, library, numbers, run, run_trainable, shifted

SEEDS = 100
LONG = 1800  # seconds


def step_cycles(sizes, hidden, ending, x, form="armv6m", options=""):
    inputs, middle, outputs = sizes
    setup = f"""{PRELUDE}
net = Network(Dense({inputs}, {middle}, {hidden!r}), Dense({middle}, {outputs}, {ending!r}), {options})
y = array("f", [1] + [0] * {outputs - 1})
"""
    return f"{measure(rp2040, setup, 'net.step(x, y)', x.astype('f'), library(form)):,.0f} cycles"


def steps():
    random = np.random.default_rng(0)
    small, full = random.uniform(0.1, 1, (64, 2)), random.uniform(0.1, 1, (256, 64))
    sigmoids, digits = ("sigmoid", "sigmoid"), tasks.digits_data()[1][0][:64] / 16
    yield "one step, 2-3-1 sigmoid", step_cycles((2, 3, 1), *sigmoids, small, options="rate=0.5")
    yield "the same as bytecode", step_cycles((2, 3, 1), *sigmoids, small, None, "rate=0.5")
    name = "one step, 64-32-10"
    yield f"{name} sigmoid, no zero input", step_cycles((64, 32, 10), *sigmoids, full, options="rate=0.5")
    yield "the same with momentum", step_cycles((64, 32, 10), *sigmoids, full[:8], options="momentum=0.9")
    yield f"{name} ReLU and softmax, no zero input", step_cycles((64, 32, 10), "relu", "softmax", full[:64])
    yield f"{name} ReLU and softmax, digits", step_cycles((64, 32, 10), "relu", "softmax", digits)


def xor():
    script = """
import time
for seed in range({}):
    net = xor(seed)
    start = time.ticks_us()
    locked(lambda: net.fit(XS, YS, epochs=10_000))
    print(time.ticks_diff(time.ticks_us(), start), max(abs(net.predict(x)[0] - y[0]) for x, y in zip(XS, YS)))
"""
    microseconds, _ = run(rp2040, "armv6m", script.format(1), timeout=LONG)[0].split()
    yield "XOR, 10,000 epochs at 125 MHz", f"{int(microseconds) / 1e6:.2f} s"
    # The same machine code, which gives the same weights, on a quicker emulator.
    errors = [float(line.split()[1]) for line in run(armhf, "armv6m", script.format(SEEDS), timeout=LONG)]
    yield f"its largest error, median of {SEEDS} seeds (qemu-arm)", f"{np.median(errors):.4f}"


def from_scratch():
    (x, y), (test_x, test_y) = tasks.digits_data()
    script = """
import time
net = Network(Dense(64, 32, "relu"), Dense(32, 10, "softmax"), input_range=(0, 16))
data, ys = memoryview(open("x", "rb").read()), open("y", "rb").read()
xs = [data[start : start + 64] for start in range(0, len(data), 64)]  # as floats they would not fit
start = time.ticks_ms()
locked(lambda: net.fit(xs, ys, epochs=10))
print(time.ticks_diff(time.ticks_ms(), start))
with open("test", "rb") as tests:
    while x := tests.read(64):
        print(net.classify(x))
"""
    files = {"x": x.tobytes(), "y": y.astype("B").tobytes(), "test": test_x.tobytes()}
    milliseconds, *found = map(int, run(rp2040, "armv6m", script, files, timeout=LONG))
    result = f"{np.mean(found == test_y):.1%} in {milliseconds / 1000:.1f} s"
    yield "digits 64-32-10 from scratch, 10 epochs, held-out rows", result


def fine_tuning():
    (x, y), (model, test_x, test_y) = tasks.digits_data()[0], tasks.digits()
    few, module = first_of_each(y, 20), {"m.mpy": build_trainable(model, "armv6m").mpy}
    script = f"""{HELPERS}
import m, time
model, xs, ys, tests = m.load(), rows("x", 64, "B"), {y[few].tolist()}, rows("test", 64, "B")
def answers():
    for x in tests:
        print(model.classify(x), end=" ")
    print()
answers()
start = time.ticks_ms()
locked(lambda: model.fit(xs, ys, epochs=20))
print(time.ticks_diff(time.ticks_ms(), start))
answers()
"""
    files = {**module, "x": shifted(x[few]).tobytes(), "test": shifted(test_x).tobytes()}
    before, (milliseconds,), after = (
        np.array(line.split(), int) for line in rp2040.run(script, files).splitlines()
    )
    yield "digits moved a pixel, host-trained model", f"{np.mean(before == test_y):.1%}"
    result = f"{np.mean(after == test_y):.1%} in {milliseconds / 1000:.1f} s"
    yield "after 20 epochs on 20 examples a class", result
    for call in "model.classify(x)", "model.step(x, 3)":
        cycles = measure(rp2040, "import m; model = m.load()", call, test_x[:64], module)
        yield f"that trainable model's `{call}`", f"{cycles:,.0f} cycles"


def new_labels():
    (x, y), (test_x, test_y) = tasks.digits_data()
    shares = []
    for new in range(10):
        model = midge.train((x[y != new], y[y != new]), seed=100 + new).model
        script = f"""
model.add_label("{new}")
for epochs in 0, 20:
    model.fit(xs, ["{new}"] * len(xs), epochs)
    print(*(model.labels[model.classify(x)] for x in tests))
"""
        before, after = numbers(run_trainable(model, script, xs=x[y == new][:20], tests=test_x)) == test_y
        shares.append(
            (after[test_y != new].mean() / before[test_y != new].mean(), after[test_y == new].mean())
        )
    names = "a digit added from 20 examples alone: old accuracy kept", "the new digit found"
    for name, values in zip(names, np.transpose(shares), strict=True):
        yield f"{name} (qemu-arm)", f"{values.mean():.1%}, at least {values.min():.1%}"
    setup = "import m; model = m.load(); model.add_label('new')"
    module = {"m.mpy": build_trainable(model, "armv6m").mpy}
    cycles = measure(rp2040, setup, "model.step(x, 9)", x[y == 9][:16], module)
    yield "one step on the added label", f"{cycles:,.0f} cycles"


def main():
    print("| Work | Result |\n|---|---|")
    for part in steps, xor, from_scratch, fine_tuning, new_labels:
        for work, result in part():
            print(f"| {work} | {result} |", flush=True)


if __name__ == "__main__":
    main()
