"""A dense layer that learns: forward, backward and the update. `layer` is where its record begins in the plan."""

from umidge.kernels import Ints, rarely
from umidge.learn.kernels.activations import SUM_LIMIT, activate
from umidge.learn.kernels.fixed import (
    COARSE_BITS,
    ERROR_BITS,
    ERROR_LIMIT,
    FINE_BITS,
    ONE,
    VALUE_BITS,
    WEIGHT_BITS,
    WEIGHT_LIMIT,
    clamp,
    narrow,
    shift_down,
    times,
)
from umidge.learn.kernels.regions import claim
from umidge.learn.kernels.state import (
    ACTIVATION,
    ADDED,
    ERROR_BOUND,
    ERROR_SHIFT,
    HALVED,
    HEADROOM,
    INPUT_BOUND,
    INPUT_SHIFT,
    INPUTS,
    MOMENTUM,
    OUTPUTS,
    RATE,
    RATE_EXPONENT,
    RESULT,
    ROWS,
    SOURCE,
    WEIGHTS,
    State,
)


def forward(net: State, layer: int) -> None:
    plan = net.plan
    source = plan[layer + SOURCE]
    rows = plan[layer + ROWS]
    result = plan[layer + RESULT]
    net.values[source + plan[layer + INPUTS]] = ONE
    narrow(net.values, net.levels, source, plan[layer + INPUTS] + 1, plan, layer + INPUT_SHIFT)
    for output in range(0, plan[layer + OUTPUTS], 4):
        block = plan[layer + WEIGHTS] + output * rows
        sum_block(net.weights, block, net.levels, source, rows, net.values, result + output)
    excess = COARSE_BITS - plan[layer + INPUT_SHIFT]
    if net.adds_labels:
        if plan[layer + OUTPUTS] > plan[ADDED]:
            for output in range(result, result + plan[layer + OUTPUTS]):
                net.values[output] = shift_down(net.values[output], excess, SUM_LIMIT)
            excess = 0
            claim(net, result)
    activate(net.values, result, plan[layer + OUTPUTS], plan[layer + ACTIVATION], excess, net.curves)


def sum_block(weights: Ints, block: int, levels: Ints, source: int, rows: int, sums: Ints, out: int) -> None:
    a = 0
    b = 0
    c = 0
    d = 0
    for pair in range(rows >> 1):
        for row in range(2):
            level = levels[source + 2 * pair + row]
            if level:
                a += (weights[block + 8 * pair + 4 * row] >> FINE_BITS) * level
                b += (weights[block + 8 * pair + 4 * row + 1] >> FINE_BITS) * level
                c += (weights[block + 8 * pair + 4 * row + 2] >> FINE_BITS) * level
                d += (weights[block + 8 * pair + 4 * row + 3] >> FINE_BITS) * level
    sums[out] = a
    sums[out + 1] = b
    sums[out + 2] = c
    sums[out + 3] = d


def narrow_errors(net: State, layer: int) -> None:
    outputs = net.plan[layer + OUTPUTS]
    narrow(net.errors, net.steps, 0, outputs, net.plan, ERROR_SHIFT)
    for spare in range(3):  # the rest of the last block
        net.steps[outputs + spare] = 0


def backward(net: State, layer: int) -> None:
    """From the narrowed errors of the layer's sums to the errors of its inputs."""
    plan = net.plan
    inputs = plan[layer + INPUTS]
    for row in range(inputs):
        net.errors[row] = 0
    for output in range(0, plan[layer + OUTPUTS], 4):
        block = plan[layer + WEIGHTS] + output * plan[layer + ROWS]
        spread_block(net.weights, block, net.steps, output, inputs, net.errors)
    excess = COARSE_BITS - plan[ERROR_SHIFT]
    for row in range(inputs):
        net.errors[row] = shift_down(net.errors[row], excess, ERROR_LIMIT)


def spread_block(weights: Ints, block: int, steps: Ints, output: int, rows: int, errors: Ints) -> None:
    a = steps[output]
    b = steps[output + 1]
    c = steps[output + 2]
    d = steps[output + 3]
    for row in range(rows):
        total = errors[row] + (weights[block + 4 * row] >> FINE_BITS) * a
        total += (weights[block + 4 * row + 1] >> FINE_BITS) * b
        total += (weights[block + 4 * row + 2] >> FINE_BITS) * c
        errors[row] = total + (weights[block + 4 * row + 3] >> FINE_BITS) * d


def update(net: State, layer: int) -> None:
    """Each weight moves by rate * error * input, which becomes step * level >> shift."""
    plan = net.plan
    outputs = plan[layer + OUTPUTS]
    shift = ERROR_BITS - WEIGHT_BITS - plan[ERROR_SHIFT] - plan[layer + INPUT_SHIFT] - plan[RATE_EXPONENT]
    reach = ((plan[ERROR_BOUND] * plan[RATE] >> VALUE_BITS) + 1) * plan[layer + INPUT_BOUND]
    lift = 0
    # A move that might cross the whole range of a weight is halved until it cannot.
    while shift < 0 and reach <= WEIGHT_LIMIT >> 1:
        reach <<= 1
        lift += 1
        shift += 1
    if rarely(shift < 0):
        plan[HALVED] = 1
        shift = 0
    shift = min(shift, 29)
    rate = plan[RATE]
    for output in range(outputs):
        net.steps[output] = net.steps[output] * rate + (ONE >> 1) >> VALUE_BITS << lift
    rows = plan[layer + ROWS]
    first = plan[layer + WEIGHTS]
    if plan[MOMENTUM]:
        for output in range(outputs):
            start = first + (output >> 2 << 2) * rows + (output & 3)
            coast(net, start, plan[layer + SOURCE], rows, net.steps[output], shift)
    else:
        plan[layer + HEADROOM] -= (reach >> shift) + 1
        for output in range(0, outputs, 4):
            move_block(net, first + output * rows, plan[layer + SOURCE], rows, output, shift)
        # Checking each weight as it moves would cost a quarter of the step.
        if plan[layer + HEADROOM] < 0:
            plan[layer + HEADROOM] = saturate(net.weights, first, (outputs + 3 >> 2 << 2) * rows)


def move_block(net: State, block: int, source: int, rows: int, output: int, shift: int) -> None:
    weights = net.weights
    half = 1 << shift >> 1
    a = net.steps[output]
    b = net.steps[output + 1]
    c = net.steps[output + 2]
    d = net.steps[output + 3]
    if a | b | c | d:
        for pair in range(rows >> 1):
            for row in range(2):
                level = net.levels[source + 2 * pair + row]
                if level:
                    weights[block + 8 * pair + 4 * row] -= a * level + half >> shift
                    weights[block + 8 * pair + 4 * row + 1] -= b * level + half >> shift
                    weights[block + 8 * pair + 4 * row + 2] -= c * level + half >> shift
                    weights[block + 8 * pair + 4 * row + 3] -= d * level + half >> shift


def coast(net: State, start: int, source: int, rows: int, step: int, shift: int) -> None:
    """One output's update with momentum (Polyak 1964). A velocity rounds toward 0, so that it comes to rest."""
    momentum = net.plan[MOMENTUM]
    half = 1 << shift >> 1
    for row in range(rows):
        old = net.velocities[start + 4 * row]
        push = step * net.levels[source + row] + half >> shift
        velocity = clamp(times(old, momentum, old >> 29 & ONE - 1) + push, WEIGHT_LIMIT)
        net.velocities[start + 4 * row] = velocity
        net.weights[start + 4 * row] = clamp(net.weights[start + 4 * row] - velocity, WEIGHT_LIMIT)


def saturate(weights: Ints, first: int, count: int) -> int:
    """Returns the headroom that is left."""
    largest = 0
    for index in range(first, first + count):
        size = abs(weights[index])
        if size > largest:
            if size > WEIGHT_LIMIT:
                weights[index] = clamp(weights[index], WEIGHT_LIMIT)
            largest = min(size, WEIGHT_LIMIT)
    return WEIGHT_LIMIT - largest
