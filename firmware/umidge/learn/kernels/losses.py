"""One output's share of the loss, with WEIGHT_BITS of fraction."""

from umidge.learn.kernels.fixed import ONE, VALUE_BITS, WEIGHT_BITS, times

LN_2 = 22713


def half_square(difference: int) -> int:
    size = abs(difference)
    if size < ONE:
        return size * size >> 2 * VALUE_BITS + 1 - WEIGHT_BITS
    size = min(size >> 3, ONE - 1)
    return size * size >> 2 * (VALUE_BITS - 3) + 1 - WEIGHT_BITS


def surprise(probability: int, target: int) -> int:
    """-target * ln(probability). A cubic gives the logarithm between a half and 1, within 0.001."""
    if target == 0:
        return 0
    part = max(probability, 1)
    total = 0
    while part <= ONE >> 1:
        part <<= 1
        total += LN_2
    gap = ONE - part
    total += gap + ((gap * gap >> VALUE_BITS) * (13569 + (23259 * gap >> VALUE_BITS)) >> VALUE_BITS)
    return times(total << WEIGHT_BITS - VALUE_BITS, target, 0)
