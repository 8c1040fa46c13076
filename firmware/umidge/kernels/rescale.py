from umidge.kernels import Ints, rarely, record
from umidge.kernels.flags import flag


@record
class Scale:
    """How sums become stored values. The last four have one entry an output channel."""

    fraction: int
    low: int
    flags_low: int  # whether to flag a level below 0
    flags_high: int  # and one above `limit`, which is then the last level that gives the highest result
    status: Ints
    bias: Ints
    shift: Ints
    limit: Ints  # the level that gives the highest result; stopping there keeps the product small
    multiplier: Ints


def rescale(total: int, scale: Scale, channel: int) -> int:
    return rescale_biased(total + scale.bias[channel], scale, channel)


def rescale_biased(total: int, scale: Scale, channel: int) -> int:
    level = total >> scale.shift[channel]
    if scale.flags_low:
        if rarely(level < 0):
            flag(scale.status, level)
            level = 0
    elif level < 0:
        return scale.low
    limit = scale.limit[channel]
    if rarely(level > limit):
        if scale.flags_high:
            flag(scale.status, level)
        level = limit
    return (level * scale.multiplier[channel] >> scale.fraction) + scale.low
