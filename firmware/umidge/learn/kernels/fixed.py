"""The number format of learning on the device. Nothing else defines it.

Each kind of number has its own count of fraction bits, and saturates just inside -RANGE..RANGE.
"""

from umidge.kernels import Ints

RANGE = 32
VALUE_BITS = 15  # inputs, targets and each layer's outputs
ERROR_BITS = 20  # the loss's gradient at a layer's outputs
WEIGHT_BITS = 24  # weights, their velocities, and the loss
COARSE_BITS = 10  # what a product uses of a weight: the other bits gather small updates

ONE = 1 << VALUE_BITS
VALUE_LIMIT = (RANGE << VALUE_BITS) - 1
ERROR_LIMIT = (RANGE << ERROR_BITS) - 1
WEIGHT_LIMIT = (RANGE << WEIGHT_BITS) - 1
FINE_BITS = WEIGHT_BITS - COARSE_BITS
WEIGHT_ZERO = 1 << FINE_BITS - 1  # how a weight of 0 is held, so that dropping the fine bits rounds it
RATE_BITS = 14  # of the rate's mantissa
WIDEST = 8192  # inputs or outputs of a layer; `narrow` relies on it


def clamp(value: int, limit: int) -> int:
    if value > limit:
        value = limit
    elif value < -limit:
        value = -limit
    return value


def shift_down(value: int, bits: int, limit: int) -> int:
    """value / 2**bits, rounded and saturated. `bits` may be negative."""
    if bits > 0:
        result = ((value >> bits - 1) + 1) >> 1
    else:
        result = clamp(value, (limit >> -bits) + 1) << -bits
    return clamp(result, limit)


def times(value: int, fraction: int, rounding: int) -> int:
    """(value * fraction + rounding) // ONE, in two halves so that neither overflows."""
    return (value >> VALUE_BITS) * fraction + ((value & ONE - 1) * fraction + rounding >> VALUE_BITS)


def narrow(wide: Ints, short: Ints, start: int, count: int, notes: Ints, note: int) -> None:
    """Round numbers by one shift, so that their magnitudes add up to less than 2**15.

    Their products with coarse weights can then be summed with no check. notes[note] becomes the shift,
    and notes[note + 1] a bound on each magnitude.
    """
    total = count
    bits = 0
    for index in range(start, start + count):
        size = wide[index]
        if size < 0:
            size = -size
        total += size >> 9
        bits |= size
    shift = 0
    ceiling = 55  # 55 << 9 leaves room for WIDEST numbers to round up
    while total > ceiling:
        ceiling <<= 1
        shift += 1
    notes[note] = shift
    notes[note + 1] = (bits >> shift) + 1
    half = 1 << shift >> 1
    for index in range(start, start + count):
        short[index] = wide[index] + half >> shift
