"""A model's last layer in the learner's numbers, as fine-tuning on the board starts from it."""

from dataclasses import dataclass

import numpy as np

from midge.errors import require
from midge.model.head import Cut
from umidge.learn.kernels.fixed import COARSE_BITS, ONE, RANGE, VALUE_BITS, WIDEST
from umidge.learn.kernels.regions import STEP_BITS

CREST = 4  # a feature's largest value, over its usual size
POWER = 16  # the usual sum of squared features that their scaling aims at
# The rate times that sum: how far one step moves an output, for an error of 1. A regression's is
# stable even if every feature is at its largest.
CLASSIFIER_PACE, REGRESSION_PACE = 1.0, 1 / CREST**2
# The weight of distances from a label's centroids: the more it has, the nearer they come to the edge of its rows.
LONE_WEIGHT, DENSE_WEIGHT = 10, 22
_UNSUITED = "the model's centroids do not suit its last layer: train or import it again"


@dataclass(frozen=True)
class LastLayer:
    """The arguments of `umidge.learn.tunable.Tunable` that describe the layer."""

    layer: tuple[int, int, str]
    rate: float
    scaling: tuple[int, ...]
    rows: np.ndarray


@dataclass(frozen=True)
class Centroids:
    features: np.ndarray
    classes: np.ndarray
    weights: np.ndarray  # of each label


def last_layer(parts: Cut, classifier: bool, spare_classes: int) -> LastLayer:
    inputs, outputs = len(parts.weights), len(parts.bias) + spare_classes
    require(
        max(inputs, outputs) <= WIDEST,
        f"a trainable layer has at most {WIDEST:,} inputs and outputs, not {inputs:,} and {outputs:,}",
    )
    largest = max(parts.zero, parts.top - parts.zero, 1)
    power = inputs * (largest / CREST) ** 2
    exponents, origins = np.full(len(parts.bias), VALUE_BITS), np.zeros(len(parts.bias))
    if not classifier:
        # The outputs' range, less its headroom, is brought near -1..1.
        middle = parts.ends.mean(0)
        spread = np.maximum(np.ptp(parts.ends, axis=0), abs(parts.weights).max(0) * largest) / 8
        spread = np.maximum(np.maximum(spread, abs(parts.bias - middle) / 8), abs(middle) / 8000)
        exponents = VALUE_BITS - np.ceil(np.log2(np.where(spread, spread, 1).clip(1e-20, 1e20))).astype(int)
        origins = np.rint(np.ldexp(middle, exponents))
    weights = np.ldexp(parts.weights, exponents) / ONE
    bias = (np.ldexp(parts.bias, exponents) - origins) / ONE

    # A feature's unit is a power of two. Weights are left room to grow, where the largest feature allows.
    wanted = max(np.sqrt(POWER / power), abs(weights).max() / (RANGE / 4))
    allowed = (RANGE - 0.01) / largest
    exponent = int(min(np.rint(np.log2(wanted)), np.floor(np.log2(allowed))))
    rows = np.vstack([weights / 2.0**exponent, bias]).T
    require(
        abs(rows).max() < RANGE - 0.01, "the last layer's weights are too large to be trained on the device"
    )
    rows = np.pad(np.rint(np.ldexp(rows, COARSE_BITS)), ((0, spare_classes), (0, 0))).astype("<i2")
    rate = (CLASSIFIER_PACE if classifier else REGRESSION_PACE) / (power * 4.0**exponent + 1)
    pairs = [*zip(exponents, origins, strict=True), *[(VALUE_BITS, 0)] * spare_classes]
    return LastLayer(
        (inputs, outputs, "softmax" if classifier else "linear"),
        float(f"{rate:.2g}"),
        (exponent + VALUE_BITS, *(int(number) for pair in pairs for number in pair)),
        rows,
    )


def centroids_of(parts: Cut, stored: np.ndarray | None) -> Centroids:
    inputs, labels = parts.weights.shape
    stored = np.empty((0, inputs)) if stored is None else stored
    suits = stored.shape[1:] == (inputs,) and ((stored >= 0) & (stored <= parts.top)).all()
    require(suits, _UNSUITED)
    features = stored.astype(float) - parts.zero
    classes = parts.classes(features)
    counts = np.bincount(classes, minlength=labels)
    require(counts.max() < 256, _UNSUITED)
    weights = np.rint(DENSE_WEIGHT - (DENSE_WEIGHT - LONE_WEIGHT) / counts.clip(1) ** (2 / 3))
    return Centroids(features, classes, weights)


def centroid_table(parts: Cut, head: LastLayer, centroids: Centroids) -> tuple[bytes, int, int]:
    """As `umidge.learn.kernels.regions` reads it, with the value of the byte 0 and the step between bytes."""
    table, unit = [], 2.0 ** head.scaling[0]
    for label, weight in enumerate(centroids.weights):
        own = (centroids.features[centroids.classes == label] + parts.zero) / parts.top * 255
        table += [len(own), weight, *own.ravel()]
    spares = bytes(2 * (head.layer[1] - len(centroids.weights)))
    step = parts.top * unit / 255 * 2**STEP_BITS
    return np.rint(table).astype(np.uint8).tobytes() + spares, int(-parts.zero * unit), int(step)
