"""An added label that is learned from its own examples alone. No weight moves: it claims a region around them.

A region is a Gaussian with no correlations, and distances from it are squared, over that of a usual example.
It ends where another label's centroid is about as near. A label with no centroids may lie anywhere, so where
that one leads, the region is hardly wider than a usual example. `midge.learning.regions` is this as a graph.
"""

from umidge.kernels import Ints, rarely
from umidge.kernels.series import square_root
from umidge.learn.kernels.fixed import VALUE_BITS, clamp
from umidge.learn.kernels.state import ADDED, CENTROID_LOW, CENTROID_STEP, FIRST, INPUTS, OUTPUTS, State

# `regions` has a record for each spare class: these, and then its inputs' means, variances and gains.
EXAMPLES = 0  # counted only up to MEMORY; with none, there is no region
UNIT = 1  # the sum of squares of a usual example, over 2**UNIT_BITS
MEANS = 2
MEMORY = 64

COARSE = 5  # bits that a value's gap from a mean loses before it is squared
LEAST_VARIANCE = 64
GAIN_BITS = 12
UNIT_BITS = 6

DISTANCE_BITS = 8
NARROW = 9 << DISTANCE_BITS - 3
WIDE = 12 << DISTANCE_BITS
BEYOND = 3 << DISTANCE_BITS  # this far outside its region, a label has no chance left
SLOPE = 4  # of its logit, with distance

# `centroids` has, for each output, their count, the weight of distances from them, and then their bytes.
WEIGHT_ONE = 16
REGION_WEIGHT = 20  # of the distance from another region's mean
STEP_BITS = 8


def region_of(net: State, label: int) -> int:
    return (label - net.plan[ADDED]) * (MEANS + 3 * net.plan[FIRST + INPUTS])


def has_region(net: State, label: int) -> int:
    found = 0
    if label >= net.plan[ADDED]:
        found = net.regions[region_of(net, label) + EXAMPLES]
    return found


def include(net: State, region: int) -> None:
    """Move a region toward the example in `values` (Welford 1962)."""
    regions = net.regions
    inputs = net.plan[FIRST + INPUTS]
    means = region + MEANS
    count = min(max(regions[region + EXAMPLES], 0), MEMORY - 1) + 1
    regions[region + EXAMPLES] = count
    total = 0
    for mean in range(means, means + inputs):
        gap = net.values[mean - means] - regions[mean]
        move = share(gap, count)
        regions[mean] += move
        square = clamp(gap >> COARSE, 1 << 14) * clamp(gap - move >> COARSE, 1 << 14)
        regions[mean + inputs] += share(square - regions[mean + inputs], count)
        total = min(total + (abs(regions[mean + inputs]) >> 4), 1 << 25)
    pooled = total // inputs << 2  # a quarter of each variance is their mean, as there are few examples
    total = 0
    for place in range(means + inputs, means + 2 * inputs):
        variance = abs(regions[place])
        gain = (1 << GAIN_BITS + 5) // square_root(variance - (variance >> 2) + pooled + LEAST_VARIANCE)
        regions[place + inputs] = gain
        total += scaled_square(square_root(variance + LEAST_VARIANCE), gain)
    regions[region + UNIT] = total >> UNIT_BITS


def share(gap: int, count: int) -> int:
    size = (abs(gap) + (count >> 1)) // count
    return -size if gap < 0 else size


def scaled_square(gap: int, gain: int) -> int:
    size = gap * gain >> GAIN_BITS
    if rarely(size > 1 << 13):
        size = 1 << 13
    return size * size


def claim(net: State, logits: int) -> None:
    """Raise each added label's logit, at values[logits + label], above all others inside its region."""
    top = net.values[logits]
    for label in range(net.plan[FIRST + OUTPUTS]):
        top = max(top, net.values[logits + label])
    for label in range(net.plan[ADDED], net.plan[FIRST + OUTPUTS]):
        if has_region(net, label):
            region = region_of(net, label)
            own = distance(net, region, net.regions, region + MEANS, 0, 1 << STEP_BITS, WIDE + BEYOND)
            depth = max(border(net, label, logits, top, own - BEYOND) - own, -BEYOND)
            logit = top + (SLOPE * depth << VALUE_BITS - DISTANCE_BITS)
            net.values[logits + label] = max(net.values[logits + label], logit)


def border(net: State, label: int, logits: int, top: int, least: int) -> int:
    """The distance at which a label's region ends, for this input. Any below `least` is as good as another."""
    plan = net.plan
    region = region_of(net, label)
    inputs = plan[FIRST + INPUTS]
    limit = WIDE
    start = 0
    for other in range(plan[FIRST + OUTPUTS]):
        count = net.centroids[start]
        weight = net.centroids[start + 1]
        # A label counts for less the further it is behind, so that most need no measuring.
        behind = top - net.values[logits + other] >> VALUE_BITS - DISTANCE_BITS
        if has_region(net, other):
            if other != label and limit > least:
                far = distance(
                    net, region, net.regions, region_of(net, other) + MEANS, 0, 1 << STEP_BITS, limit
                )
                limit = min(limit, far * REGION_WEIGHT // WEIGHT_ONE)
        elif count == 0:
            limit = min(limit, behind + NARROW)
        for number in range(count):
            if limit > max(behind, least):
                enough = (limit - behind) * WEIGHT_ONE // weight + 1
                first = start + 2 + number * inputs
                far = distance(
                    net, region, net.centroids, first, plan[CENTROID_LOW], plan[CENTROID_STEP], enough
                )
                limit = min(limit, behind + far * weight // WEIGHT_ONE)
        start += 2 + count * inputs
    return limit


def distance(net: State, region: int, points: Ints, first: int, low: int, step: int, enough: int) -> int:
    """From the input to a point, in a region's measure. It stops adding once it has `enough`."""
    inputs = net.plan[FIRST + INPUTS]
    gains = region + MEANS + 2 * inputs
    unit = max(net.regions[region + UNIT], 1)
    most = (enough * unit >> DISTANCE_BITS - UNIT_BITS) + 1
    total = 0
    index = 0
    while index < inputs and total < most:
        gap = net.values[index] - low - (points[first + index] * step >> STEP_BITS)
        total += scaled_square(abs(gap) >> COARSE, net.regions[gains + index])
        index += 1
    return (total << DISTANCE_BITS - UNIT_BITS) // unit
