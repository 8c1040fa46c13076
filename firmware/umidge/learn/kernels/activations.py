"""Activations and their gradients, for a network that learns."""

from umidge.kernels import Ints
from umidge.kernels.elementwise import interpolate
from umidge.learn.kernels.fixed import ONE, VALUE_BITS, VALUE_LIMIT, clamp, shift_down, times
from umidge.learn.kernels.state import RELU, SIGMOID, SOFTMAX, TANH

# `curves` holds exp(-z) and then sigmoid(z), each sampled 16 times a unit from 0 to 12, where both are flat.
SAMPLES = 193
SAMPLE_BITS = VALUE_BITS - 4
FLAT = (SAMPLES - 1 << SAMPLE_BITS) - 1
SUM_LIMIT = 1 << 27  # softmax needs only differences, so its sums may pass the range of a value


def activate(values: Ints, start: int, count: int, activation: int, excess: int, curves: Ints) -> None:
    """In place, on sums that have `excess` more fraction bits than a value."""
    if activation == SOFTMAX:
        softmax(values, start, count, excess, curves)
    elif activation >= SIGMOID:
        doubling = activation - SIGMOID  # tanh(z) = 2 * sigmoid(2 * z) - 1
        for index in range(start, start + count):
            rise = sigmoid(shift_down(values[index], excess - doubling, FLAT), curves)
            values[index] = 2 * rise - ONE if doubling else rise
    else:
        for index in range(start, start + count):
            if activation == RELU and values[index] < 0:
                values[index] = 0
            else:
                values[index] = shift_down(values[index], excess, VALUE_LIMIT)


def sigmoid(level: int, curves: Ints) -> int:
    rise = interpolate(curves, SAMPLE_BITS, abs(level) + (SAMPLES << SAMPLE_BITS))
    if level < 0:
        rise = ONE - rise
    return rise


def softmax(values: Ints, start: int, count: int, excess: int, curves: Ints) -> None:
    largest = -SUM_LIMIT
    for index in range(start, start + count):
        values[index] = shift_down(values[index], excess, SUM_LIMIT)
        largest = max(largest, values[index])
    total = 0
    for index in range(start, start + count):
        values[index] = interpolate(curves, SAMPLE_BITS, min(largest - values[index], FLAT))
        total += values[index]
    inverse = 0x3FFFFFFF // total
    for index in range(start, start + count):
        values[index] = ((values[index] * inverse >> 14) + 1) >> 1


def differentiate(errors: Ints, values: Ints, start: int, count: int, activation: int, limit: int) -> None:
    """Turn errors at an activation's outputs, which begin at values[start], into errors at its inputs."""
    if activation == SOFTMAX:
        mean = 0
        for index in range(count):
            mean += times(errors[index], values[start + index], ONE >> 1)
        for index in range(count):
            errors[index] = clamp(times(errors[index] - mean, values[start + index], ONE >> 1), limit)
    elif activation == RELU:
        for index in range(count):
            if values[start + index] == 0:
                errors[index] = 0
    elif activation >= SIGMOID:
        for index in range(count):
            value = values[start + index]
            if activation == TANH:
                slope = ONE - ((value >> 1) * value >> VALUE_BITS - 1)
            else:
                slope = value * (ONE - value) >> VALUE_BITS
            errors[index] = times(errors[index], slope, ONE >> 1)
