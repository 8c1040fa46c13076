"""A model's last layer in the learner's numbers, as fine-tuning on the board starts from it."""

from dataclasses import dataclass

import numpy as np

from midge.errors import require
from midge.model.head import Cut
from umidge.learn.kernels.fixed import COARSE_BITS, ONE, RANGE, VALUE_BITS, WIDEST
from umidge.learn.kernels.rehearse import MEAN_TRUST, POINT_BITS, POINT_ONE

CREST = 4  # a feature's largest value, over its usual size
POWER = 16  # the usual sum of squared features that their scaling aims at
# The rate times that sum: how far one step moves an output, for an error of 1. A regression's is
# stable even if every feature is at its largest.
CLASSIFIER_PACE, REGRESSION_PACE = 1.0, 1 / CREST**2
USUAL_LENGTH = 0.7  # of the features, over what CREST would make it


@dataclass(frozen=True)
class LastLayer:
    """The arguments of `umidge.learn.tunable.Tunable` that describe the layer."""

    layer: tuple[int, int, str]
    rate: float
    scaling: tuple[int, ...]
    rows: np.ndarray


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


def landmark_table(parts: Cut, head: LastLayer, centroids: np.ndarray | None) -> tuple:
    """The table for `umidge.learn.landmarks.lay_out`."""
    inputs, labels = parts.weights.shape
    centroids = np.empty((0, inputs)) if centroids is None else centroids
    suits = centroids.shape[1:] == (inputs,) and ((centroids >= 0) & (centroids <= parts.top)).all()
    require(suits, "the model's centroids do not suit its last layer: train or import it again")
    classes = parts.classes(centroids.astype(float) - parts.zero)
    counts = np.bincount(classes, minlength=labels)
    # The labels take turns, since a step rehearses only the next few landmarks.
    turns = [np.sum(classes[:index] == label) for index, label in enumerate(classes)]
    order = np.argsort(turns, kind="stable")
    # The more centroids a label has, the nearer they come to the edge of its rows.
    trusts = POINT_ONE - (POINT_ONE - MEAN_TRUST) / counts[classes] ** (2 / 3)
    headings = [
        *zip(classes[order], trusts[order], strict=True),
        *((label, 0) for label in np.flatnonzero(counts == 0)),
    ]
    unit = 2.0 ** (head.scaling[0] - VALUE_BITS + POINT_BITS)
    return (
        np.array(headings).astype("<i2").tobytes(),
        np.rint(centroids[order] / parts.top * 255).astype(np.uint8).tobytes(),
        int(-parts.zero * unit),
        int((parts.top - parts.zero) * unit),
        int(USUAL_LENGTH * POINT_ONE * np.sqrt(CLASSIFIER_PACE / head.rate)),
    )
