"""Learns an added label from its own examples alone, and keeps the others.

Only the added label's weights move. They are drawn toward each example, and pushed away from points between
the example and the landmarks, which stand in for the other labels' data. Points have POINT_BITS of fraction.
"""

from umidge.kernels import Ints
from umidge.learn.kernels.activations import FLAT, sigmoid
from umidge.learn.kernels.fixed import ONE, VALUE_BITS, WEIGHT_LIMIT, clamp
from umidge.learn.kernels.learn import descend, observe, outcome
from umidge.learn.kernels.state import (
    ADDED,
    ALL_SHOWN,
    CURSOR,
    FIRST,
    HEADROOM,
    INPUTS,
    LANDMARKS,
    OUTPUTS,
    RATE,
    REFUSED,
    ROWS,
    State,
)

POINT_BITS = 10
POINT_ONE = 1 << POINT_BITS
POINT_LIMIT = (1 << 15) - 1

# A landmark is a record of these. Those of the spare classes come first, and are their examples' means.
LABEL = 0
TRUST = 1  # how far from an example toward it the label's ground begins, of POINT_ONE; 0 while it is empty
EXAMPLES = 2  # counted only up to MEMORY
FEATURES = 3

MEAN_TRUST = 3 * POINT_ONE // 5
MEMORY = 32  # examples
ROUNDS_A_STEP = 8
DECAY_BITS = 6
CLEARANCE = ONE >> 1  # by which a landmark's label must lead the added one
LEAD_LIMIT = 1 << 28
POWER_LIMIT = 1 << 29
DRIFT_LIMIT = (1 << 27) - 1


def tune(x: Ints, y: Ints, loss: Ints, shuffles: Ints, net: State) -> int:
    """As `learn`, for one softmax layer that may have added labels."""
    plan = net.plan
    observe(x, y, loss, net)
    if plan[REFUSED] >= 0:
        return -1
    added = 0
    for label in range(plan[ADDED], plan[FIRST + OUTPUTS]):
        if y[2 * label + 1] == 0x3F80:  # the float 1
            added = label
    all_shown = shuffles[0] * plan[ALL_SHOWN]
    if added > 0 and plan[RATE] > 0:
        learn_added(net, added, all_shown)
    if added == 0 or all_shown:
        descend(net)
    return outcome(shuffles, net)


def learn_added(net: State, label: int, all_shown: int) -> None:
    plan = net.plan
    mean = (label - plan[ADDED]) * (FEATURES + plan[FIRST + INPUTS])
    is_first = net.landmarks[mean + EXAMPLES] == 0
    remember(net, mean)
    if all_shown == 0:
        plan[FIRST + HEADROOM] = 0
        place_point(net, mean, 0)
        rival = strongest_other(net, label)
        if is_first:  # level with its rival, it need not climb to logits of whatever size the model has
            copy_row(net, label, rival)
        decay(net, label, rival, mean)
        practise(net, label, rival, mean)
        keep_clear(net, label, rival, mean)


def remember(net: State, mean: int) -> None:
    """Move a label's mean toward the example."""
    marks = net.landmarks
    count = min(marks[mean + EXAMPLES] + 1, MEMORY)
    marks[mean + EXAMPLES] = count
    marks[mean + TRUST] = MEAN_TRUST
    for index in range(net.plan[FIRST + INPUTS]):
        gap = feature(net, index) - marks[mean + FEATURES + index]
        change = (abs(gap) + (count >> 1)) // count
        marks[mean + FEATURES + index] += -change if gap < 0 else change


def practise(net: State, label: int, rival: int, mean: int) -> None:
    """Logistic regression, on the example and on the next few landmarks in turn."""
    for turn in range(2 * ROUNDS_A_STEP):
        mark = mean
        trust = 0
        other = rival
        if turn & 1:
            mark = next_landmark(net, mean)
            trust = net.landmarks[mark + TRUST]
            other = net.landmarks[mark + LABEL]
        place_point(net, mark, trust)
        chance = sigmoid(clamp(lead(net, label, rival, other), FLAT), net.curves)
        nudge(net, label, mean, (0 if turn & 1 else ONE) - chance >> 1)


def keep_clear(net: State, label: int, rival: int, mean: int) -> None:
    """Give back every landmark that the label has taken."""
    marks = net.landmarks
    for number in range(net.plan[LANDMARKS]):
        mark = number * (FEATURES + net.plan[FIRST + INPUTS])
        if mark != mean and marks[mark + TRUST] > 0:
            place_point(net, mark, marks[mark + TRUST])
            excess = lead(net, label, rival, marks[mark + LABEL]) + CLEARANCE
            if excess > 0:
                nudge(net, label, mean, -min(excess, 15 * ONE))


def next_landmark(net: State, mean: int) -> int:
    plan = net.plan
    mark = mean
    while mark == mean or net.landmarks[mark + TRUST] == 0:
        plan[CURSOR] = plan[CURSOR] + 1 if plan[CURSOR] + 1 < plan[LANDMARKS] else 0
        mark = plan[CURSOR] * (FEATURES + plan[FIRST + INPUTS])
    return mark


def feature(net: State, index: int) -> int:
    return max(net.values[index] >> VALUE_BITS - POINT_BITS, -POINT_LIMIT)


def place_point(net: State, mark: int, share: int) -> None:
    """Fill `levels` with the point that lies a share of the way from the example to a landmark."""
    inputs = net.plan[FIRST + INPUTS]
    for index in range(inputs):
        start = feature(net, index)
        net.levels[index] = start + ((net.landmarks[mark + FEATURES + index] - start) * share >> POINT_BITS)
    net.levels[inputs] = POINT_ONE


def row_of(net: State, label: int) -> int:
    return (label >> 2 << 2) * net.plan[FIRST + ROWS] + (label & 3)


def lead(net: State, label: int, first: int, second: int) -> int:
    """By how much a label's logit passes the higher of two others at the point, with VALUE_BITS of fraction."""
    weights = net.weights
    own = row_of(net, label)
    first_row = row_of(net, first)
    second_row = row_of(net, second)
    over_first = 0
    over_second = 0
    for index in range(net.plan[FIRST + INPUTS] + 1):
        level = net.levels[index]
        weight = weights[own + 4 * index]
        over_first = add_product(over_first, weight - weights[first_row + 4 * index], level)
        over_second = add_product(over_second, weight - weights[second_row + 4 * index], level)
    return min(over_first, over_second)


def add_product(total: int, weight: int, level: int) -> int:
    return clamp(total + (((weight >> 14) + 1 >> 1) * level >> 4), LEAD_LIMIT)


def strongest_other(net: State, label: int) -> int:
    best = 0
    least = LEAD_LIMIT
    for other in range(net.plan[FIRST + OUTPUTS]):
        margin = lead(net, label, other, other)
        if other != label and margin < least:
            least = margin
            best = other
    return best


def copy_row(net: State, label: int, rival: int) -> None:
    own = row_of(net, label)
    other = row_of(net, rival)
    for index in range(net.plan[FIRST + INPUTS] + 1):
        net.weights[own + 4 * index] = net.weights[other + 4 * index]


def decay(net: State, label: int, rival: int, mean: int) -> None:
    """Turn a little toward the rival's weights, so that many epochs do not overfit the landmarks."""
    own = row_of(net, label)
    other = row_of(net, rival)
    inputs = net.plan[FIRST + INPUTS]
    drift = 0
    for index in range(inputs):
        move = net.weights[other + 4 * index] - net.weights[own + 4 * index] >> DECAY_BITS
        drift = move_weight(net, own + 4 * index, move, pivot(net, mean, index), drift)
    move_weight(net, own + 4 * inputs, -drift << 2, 0, 0)


def nudge(net: State, label: int, mean: int, amount: int) -> None:
    """Change the label's logit at the point by `amount`, by a normalised step (Nagumo and Noda 1967).

    The step pivots near the label's mean. What all inputs share would otherwise drown their differences.
    """
    own = row_of(net, label)
    inputs = net.plan[FIRST + INPUTS]
    power = 1 << 12  # the bias's share, with 12 bits of fraction
    for index in range(inputs):
        level = net.levels[index]
        arm = clamp(level - pivot(net, mean, index), POINT_LIMIT)
        power = min(power + (arm * arm >> 8) + (level * level >> 14), POWER_LIMIT)
        net.levels[index] = arm
    gain = (abs(amount) << 10) // (power >> 1)
    if amount < 0:
        gain = -gain
    drift = 0
    for index in range(inputs):
        drift = move_weight(net, own + 4 * index, gain * net.levels[index], pivot(net, mean, index), drift)
    move_weight(net, own + 4 * inputs, clamp(gain * POINT_ONE - (drift << 2), WEIGHT_LIMIT), 0, 0)


def pivot(net: State, mean: int, index: int) -> int:
    return 3 * net.landmarks[mean + FEATURES + index] >> 2


def move_weight(net: State, place: int, move: int, level: int, drift: int) -> int:
    """Returns `drift` plus the change of the logit at an input of `level`, with 22 bits of fraction."""
    net.weights[place] = clamp(net.weights[place] + move, WEIGHT_LIMIT)
    return clamp(drift + ((move >> 11) + 1 >> 1) * level, DRIFT_LIMIT)
