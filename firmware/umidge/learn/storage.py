"""A network's layers, and the arrays that hold them."""

from array import array

from umidge.binding import by_name, zeros
from umidge.learn.kernels.activations import SAMPLES
from umidge.learn.kernels.fixed import ONE, VALUE_BITS, WEIGHT_BITS, WEIGHT_LIMIT, WEIGHT_ZERO, WIDEST, clamp
from umidge.learn.kernels.shuffle import KEYS, MULTIPLIER, RANDOM, ROUNDS, advance
from umidge.learn.kernels.state import (
    ACTIVATIONS,
    FIRST,
    HEADROOM,
    LAST,
    RECORD,
    ROWS,
    VERDICT,
    WEIGHTS,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DECAY = 4034748382  # exp(-1 / 16) * 2**32


class Dense:
    def __init__(self, inputs: int, outputs: int, activation: str = "linear") -> None:
        self.inputs, self.outputs, self.activation = inputs, outputs, activation
        for size in inputs, outputs:
            if not isinstance(size, int) or not 0 < size <= WIDEST:
                raise ValueError("%r needs whole sizes from 1 to %d" % (self, WIDEST))
        if activation not in ACTIVATIONS:
            raise ValueError("the activation %r is not one of %s" % (activation, ", ".join(ACTIVATIONS)))
        if activation == "softmax" and outputs == 1:
            raise ValueError("softmax of one output is always 1: use sigmoid")

    def __repr__(self) -> str:
        return "Dense(%r, %r, %r)" % (self.inputs, self.outputs, self.activation)


class Arrays:
    """All that the kernels work on: a `State`."""

    adds_labels = 0
    regions: "Any" = b""
    centroids = b""

    def __init__(self, layers: tuple, momentum: bool) -> None:
        self.layers = layers
        self.plan = zeros("i", FIRST)
        self.plan[LAST] = FIRST + RECORD * (len(layers) - 1)
        self.plan[VERDICT] = -1
        source = weights = widest = 0
        for layer in layers:
            # A layer's inputs are followed by the bias's, or by the rest of the block that made them.
            result, kind = source + layer.inputs + 4, ACTIVATIONS.index(layer.activation)
            rows = (layer.inputs + 2) // 2 * 2
            record = layer.inputs, layer.outputs, kind, source, result, weights, 0, 0, 0, rows
            self.plan.extend(array("i", record))
            source, widest = result, max(widest, layer.outputs + 4)
            weights += rows * ((layer.outputs + 3) // 4 * 4)
        outputs = layers[-1].outputs
        try:
            self.weights = _filled(weights, WEIGHT_ZERO)
            self.velocities = _filled(weights if momentum else 0, 0)
            self.values, self.levels = zeros("i", source + outputs + 4), zeros("i", source)
            self.errors, self.steps = zeros("i", widest), zeros("i", widest)
            self.scaling, self.scores = zeros("i", 2 * (layers[0].inputs + outputs)), zeros("i", outputs)
        except MemoryError:
            raise MemoryError(
                "the network is too large for the RAM: it needs over %d bytes" % (weights << 2 + momentum)
            )
        self.curves, self.order = _curves(), zeros("i", KEYS + ROUNDS)

    def in_order(self) -> tuple:
        return by_name(
            plan=self.plan,
            scaling=self.scaling,
            curves=self.curves,
            weights=self.weights,
            velocities=self.velocities,
            values=self.values,
            levels=self.levels,
            errors=self.errors,
            steps=self.steps,
            scores=self.scores,
            order=self.order,
            regions=self.regions,
            centroids=self.centroids,
        )

    def places(self, layer: int, output: int) -> range:
        """Where one output's weights lie, and last its bias."""
        record = FIRST + RECORD * layer
        start = self.plan[record + WEIGHTS] + output // 4 * 4 * self.plan[record + ROWS] + output % 4
        return range(start, start + 4 * (self.layers[layer].inputs + 1), 4)

    def read(self, layer: int, output: int) -> array:
        row = zeros("i", self.layers[layer].inputs + 1)
        for index, place in enumerate(self.places(layer, output)):
            row[index] = self.weights[place] - WEIGHT_ZERO
        return row

    def write(self, layer: int, output: int, row: array) -> None:
        self.plan[FIRST + RECORD * layer + HEADROOM] = 0
        for index, place in enumerate(self.places(layer, output)):
            self.weights[place] = clamp(row[index] + WEIGHT_ZERO, WEIGHT_LIMIT)
            if self.velocities:
                self.velocities[place] = 0

    def randomise(self, seed: int) -> None:
        """Uniform weights: He et al. 2015 before a ReLU, else Glorot and Bengio 2010."""
        weights = self.weights
        state = (seed + 0x9E3779B9) ** 5 % ((MULTIPLIER << 15) - 2) + 1  # so that near seeds are unrelated
        for index, layer in enumerate(self.layers):
            fan = layer.inputs + (0 if layer.activation == "relu" else layer.outputs)
            limit = 1  # sqrt(6 / fan), in whole numbers so that every port agrees
            while limit * limit * fan < 6 << 2 * (WEIGHT_BITS - 14):
                limit += 1
            largest = limit << 14
            self.plan[FIRST + RECORD * index + HEADROOM] = WEIGHT_LIMIT - largest - WEIGHT_ZERO
            for output in range(layer.outputs):
                for place in self.places(index, output):
                    state = advance(state)
                    weights[place] += (state & 0x7FFF) * limit - largest
        self.order[RANDOM] = state

    def scale(self, first: int, count: int, ranges: tuple | None, name: str) -> None:
        """Bring each (low, high) near -1..1 by a power of two. One pair may serve for all."""
        try:
            shared = ranges is None or isinstance(ranges[0], (int, float))
            pairs = [scaling_of(pair) for pair in ((ranges,) if shared else ranges)]  # type: ignore[union-attr]
        except (TypeError, IndexError):
            raise ValueError("%s is (low, high), or one such pair for each value" % name)
        if not shared and len(pairs) != count:
            raise ValueError("%s has %d pairs for %d values" % (name, len(pairs), count))
        for index in range(count):
            place = 2 * (first + index)
            self.scaling[place], self.scaling[place + 1] = pairs[0 if shared else index]


def scaling_of(pair: tuple | None) -> tuple:
    """The exponent and the origin. Zero stays zero if it is in the range, as such an input costs less."""
    if pair is None:
        return VALUE_BITS, 0
    if len(pair) != 2:
        raise TypeError
    low, high = array("f", pair)  # a board's floats, on every port
    if not -1e20 < low < high - 1e-20 < 1e20:
        raise ValueError("the range %r must rise from low to high" % (pair,))
    middle = 0 if low <= 0 <= high else array("f", [(low + high) / 2])[0]
    reach, exponent = max(high - middle, middle - low), VALUE_BITS
    while not 0.75 < reach <= 1.5:
        factor = 0.5 if reach > 1 else 2
        reach, middle, exponent = reach * factor, middle * factor, exponent + (-1 if factor < 1 else 1)
    if abs(middle) > 16000:
        raise ValueError("the range %r is too narrow for its distance from 0: subtract an offset" % (pair,))
    return exponent, int(middle * ONE)


def _filled(size: int, value: int) -> array:
    values = array("i", range(size))  # unlike `zeros`, this needs no second copy
    for index in range(size):
        values[index] = value
    return values


def _curves() -> array:
    curves, power = zeros("H", 2 * SAMPLES), 1 << 32
    for index in range(SAMPLES):
        curves[index] = power * ONE + (1 << 31) >> 32
        curves[SAMPLES + index] = (ONE << 33) // ((1 << 32) + power) + 1 >> 1
        power = power * DECAY >> 32
    return curves
