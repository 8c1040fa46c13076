# Runs on the board, after watchdog.py: feeding a model, and reading its answers.
# mypy: ignore-errors
# ruff: noqa: F821
import gc
from array import array


def guarded(milliseconds, action, *arguments):
    if milliseconds:
        watch(milliseconds)
    try:
        return action(*arguments)
    finally:
        unwatch()


def load(name):
    global model
    gc.collect()
    before = gc.mem_alloc()
    module = __import__(name)
    model = module.load()
    gc.collect()
    return module.checksum, gc.mem_alloc() - before


def fill(at, typecode, raw):
    for value in array(typecode, raw):
        model.input[at] = value
        at += 1


def answer():
    outputs = bytes(model.predict())
    scores, clipped = list(model.scores), bool(model.clipped)
    chosen = model.classify(model.input) if hasattr(model, "labels") and model.labels else None
    gc.collect()  # If the code has trampled the heap, this is where it shows.
    return scores, outputs, clipped, chosen
