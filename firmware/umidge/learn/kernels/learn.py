"""The two programs of a network that learns.

Each returns -1 if it refuses a number, and then leaves the weights alone, or if the network has diverged.
"""

from umidge.kernels import Ints
from umidge.kernels.floats import read_float, write_float
from umidge.learn.kernels.activations import differentiate
from umidge.learn.kernels.divergence import watch
from umidge.learn.kernels.fixed import (
    ERROR_BITS,
    ERROR_LIMIT,
    ONE,
    VALUE_BITS,
    VALUE_LIMIT,
    WEIGHT_BITS,
    WEIGHT_LIMIT,
    clamp,
)
from umidge.learn.kernels.losses import half_square, surprise
from umidge.learn.kernels.propagate import backward, forward, narrow_errors, update
from umidge.learn.kernels.regions import EXAMPLES, include, region_of
from umidge.learn.kernels.shuffle import draw
from umidge.learn.kernels.state import (
    ACTIVATION,
    ADDED,
    ALL_SHOWN,
    CROSS_ENTROPY,
    FIRST,
    HIGHEST,
    INPUTS,
    LAST,
    LOSS,
    LOWEST,
    MEAN_LOSS,
    OUTPUTS,
    RATE,
    RECORD,
    REFUSED,
    RESULT,
    SEEN,
    SIGMOID,
    STEPS,
    TANH,
    VERDICT,
    State,
)

LOSS_MEMORY = 64  # steps


def answer(x: Ints, outputs: Ints, wants_floats: Ints, net: State) -> int:
    """Fill `scores`, and return the class."""
    plan = net.plan
    inputs = plan[FIRST + INPUTS]
    plan[REFUSED] = plan[VERDICT]
    take(x, net.values, inputs, net, 0, -VALUE_LIMIT, VALUE_LIMIT)
    if plan[REFUSED] >= 0:
        return -1
    run_layers(net)
    last = plan[LAST]
    count = plan[last + OUTPUTS]
    result = plan[last + RESULT]
    best = 0
    for output in range(count):
        net.scores[output] = net.values[result + output] + net.scaling[2 * (inputs + output) + 1]
        if net.values[result + output] > net.values[result + best]:
            best = output
    if wants_floats[0]:
        for output in range(count):
            write_float(outputs, output, net.scores[output], -net.scaling[2 * (inputs + output)])
    if count == 1:
        middle = 0 if plan[last + ACTIVATION] == TANH else ONE >> 1
        best = 1 if net.values[result] > middle else 0
    return best


def learn(x: Ints, y: Ints, loss: Ints, shuffles: Ints, net: State) -> int:
    """One step of gradient descent (Rumelhart, Hinton and Williams 1986).

    If `shuffles`, it returns the index of the next example, which saves `fit` a call.
    """
    observe(x, y, loss, net)
    if net.plan[REFUSED] < 0:
        alone = learn_added(y, shuffles[0] * net.plan[ALL_SHOWN], net) if net.adds_labels else 0
        if not alone:
            descend(net)
    return outcome(shuffles, net)


def learn_added(y: Ints, all_shown: int, net: State) -> int:
    """Whether the example is of an added label, and only for its region. Among all labels, weights do better."""
    alone = 0
    for label in range(net.plan[ADDED], net.plan[FIRST + OUTPUTS]):
        if y[2 * label + 1] == 0x3F80 and net.plan[RATE] > 0:  # the float 1
            if all_shown:
                net.regions[region_of(net, label) + EXAMPLES] = 0
            else:
                include(net, region_of(net, label))
                alone = 1
    return alone


def observe(x: Ints, y: Ints, loss: Ints, net: State) -> None:
    """Run an example as far as its errors, unless it is refused."""
    plan = net.plan
    inputs = plan[FIRST + INPUTS]
    last = plan[LAST]
    plan[REFUSED] = plan[VERDICT]
    take(y, net.errors, plan[last + OUTPUTS], net, inputs, plan[LOWEST], plan[HIGHEST])
    seen = take(x, net.values, inputs, net, 0, -VALUE_LIMIT, VALUE_LIMIT)
    if plan[REFUSED] < 0:
        plan[SEEN] = max(plan[SEEN], seen)
        run_layers(net)
        compare(net, last)
        write_float(loss, 0, plan[MEAN_LOSS], -WEIGHT_BITS)


def descend(net: State) -> None:
    plan = net.plan
    last = plan[LAST]
    watch(net)
    layer = last
    while layer >= FIRST:
        # Cross-entropy's errors are those of the sums already.
        if layer != last or not plan[CROSS_ENTROPY]:
            result = plan[layer + RESULT]
            differentiate(
                net.errors, net.values, result, plan[layer + OUTPUTS], plan[layer + ACTIVATION], ERROR_LIMIT
            )
        narrow_errors(net, layer)
        if layer > FIRST:
            backward(net, layer)
        update(net, layer)
        layer -= RECORD


def outcome(shuffles: Ints, net: State) -> int:
    if net.plan[REFUSED] >= 0:
        return -1
    if shuffles[0]:
        return draw(net.order)
    return 0


def take(floats: Ints, values: Ints, count: int, net: State, first: int, lowest: int, highest: int) -> int:
    """Scale raw numbers into values, and return the largest magnitude. NaN reads as too large."""
    largest = -1
    for index in range(count):
        place = 2 * (first + index)
        value = read_float(floats, index, net.scaling[place]) - net.scaling[place + 1]
        values[index] = value
        if value > largest or value < 0:
            largest = max(largest, abs(value))
            if value < lowest or value > highest:
                net.plan[REFUSED] = first + index
    return largest


def run_layers(net: State) -> None:
    layer = FIRST
    while layer <= net.plan[LAST]:
        forward(net, layer)
        layer += RECORD


def compare(net: State, last: int) -> None:
    """Turn the targets in `errors` into errors, and add their loss to the running mean."""
    plan = net.plan
    result = plan[last + RESULT]
    total = 0
    for output in range(plan[last + OUTPUTS]):
        value = net.values[result + output]
        target = net.errors[output]
        net.errors[output] = clamp(value - target << ERROR_BITS - VALUE_BITS, ERROR_LIMIT)
        if plan[CROSS_ENTROPY]:
            share = surprise(value, target)
            if plan[last + ACTIVATION] == SIGMOID:
                share += surprise(ONE - value, ONE - target)
        else:
            share = half_square(value - target)
        total = min(total + share, WEIGHT_LIMIT)
    plan[LOSS] = total
    if plan[STEPS] < LOSS_MEMORY:
        plan[STEPS] += 1
        gap = total - plan[MEAN_LOSS]
        change = abs(gap) // plan[STEPS]
        plan[MEAN_LOSS] += -change if gap < 0 else change
    else:
        plan[MEAN_LOSS] += (total - plan[MEAN_LOSS]) // LOSS_MEMORY
