"""Tells a network that diverges from one that touches a limit and recovers.

Numbers saturate where floats would reach infinity. A step strains the network if its answer is far off, while
the step overshoots or a number is at its limit. The strain is as much as the step should correct, so a slow
start adds little. Good answers relieve it, once they are the rule.
"""

from umidge.kernels import rarely
from umidge.learn.kernels.fixed import RATE_BITS, VALUE_BITS, VALUE_LIMIT, WEIGHT_BITS, shift_down
from umidge.learn.kernels.propagate import saturate
from umidge.learn.kernels.state import (
    CROSS_ENTROPY,
    FIRST,
    HALVED,
    INPUTS,
    LAST,
    LOSS,
    MEAN_LOSS,
    OUTPUTS,
    RATE,
    RATE_EXPONENT,
    RECORD,
    REFUSED,
    RESULT,
    ROWS,
    SOURCE,
    STRAIN,
    VERDICT,
    WEIGHTS,
    State,
)

FAR_OFF = 7 << WEIGHT_BITS  # one example's loss
STRAIN_BITS = 16
OVERSHOOT = 2 << STRAIN_BITS  # a step of this many times the error leaves as large an error: the most strain
BREAKING = 12 * OVERSHOOT
RELIEF_BITS = 5
DIVERGED = 1 << 20  # past any place in `scaling`


def watch(net: State) -> None:
    plan = net.plan
    if rarely(plan[LOSS] >= FAR_OFF):
        strain = pace(net)
        saturated = is_saturated(net)
        if plan[CROSS_ENTROPY]:
            # Its errors are bounded, so it can learn by overshooting, as a perceptron does.
            plan[STRAIN] += saturated * strain >> 2
        elif saturated or strain == OVERSHOOT:
            plan[STRAIN] += strain
        if plan[STRAIN] >= BREAKING:
            plan[VERDICT] = DIVERGED
            plan[REFUSED] = DIVERGED
    elif rarely(plan[STRAIN] > 0 and plan[MEAN_LOSS] < FAR_OFF):
        plan[STRAIN] += -plan[STRAIN] >> RELIEF_BITS


def is_saturated(net: State) -> int:
    plan = net.plan
    found = plan[HALVED]
    plan[HALVED] = 0
    layer = FIRST
    while layer <= plan[LAST] and found == 0:
        outputs = plan[layer + OUTPUTS]
        for output in range(outputs):
            if abs(net.values[plan[layer + RESULT] + output]) == VALUE_LIMIT:
                found = 1
        headroom = saturate(net.weights, plan[layer + WEIGHTS], (outputs + 3 >> 2 << 2) * plan[layer + ROWS])
        if headroom == 0:
            found = 1
        layer += RECORD
    return found


def pace(net: State) -> int:
    """The share of an error that a step of the last layer corrects: the rate times its squared inputs."""
    plan = net.plan
    last = plan[LAST]
    power = 0
    for index in range(plan[last + INPUTS] + 1):
        size = abs(net.values[plan[last + SOURCE] + index]) >> VALUE_BITS - 4
        power = min(power + (size * size >> 4), 1 << 23)  # with 4 bits of fraction
    excess = 4 - (RATE_BITS - 6) - plan[RATE_EXPONENT] - STRAIN_BITS
    return shift_down(power * (plan[RATE] >> RATE_BITS - 6), excess, OVERSHOOT)
