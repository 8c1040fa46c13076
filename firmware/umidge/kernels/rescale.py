from umidge.kernels import Ints, rarely


class Scale:
    """How sums become stored values. The arrays have one entry an output channel."""

    bias: Ints
    shift: Ints
    limit: Ints  # the level that gives the highest result; stopping there keeps the product small
    multiplier: Ints
    fraction: int
    low: int


def rescale(total: int, scale: Scale, channel: int) -> int:
    return rescale_biased(total + scale.bias[channel], scale, channel)


def rescale_biased(total: int, scale: Scale, channel: int) -> int:
    level = total >> scale.shift[channel]
    if level < 0:
        return scale.low
    limit = scale.limit[channel]
    if rarely(level > limit):
        level = limit
    return (level * scale.multiplier[channel] >> scale.fraction) + scale.low
