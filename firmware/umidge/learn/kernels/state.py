"""The arrays of a network that learns. Its shape is data, so one compiled program serves every network."""

from umidge.kernels import Ints, record

ACTIVATIONS = ("linear", "relu", "sigmoid", "tanh", "softmax")  # saved files rely on this order
RELU = 1
SIGMOID = 2
TANH = 3
SOFTMAX = 4

# `plan` begins with these.
LAST = 0  # where the last layer's record begins
CROSS_ENTROPY = 1
RATE = 2  # its mantissa
RATE_EXPONENT = 3
MOMENTUM = 4
MEAN_LOSS = 5
STEPS = 6  # counted only until the running loss has settled
SEEN = 7  # a bound on the magnitude of every input that was learned from
REFUSED = 8  # the place in `scaling` of the last number that could not be held, else -1
ERROR_SHIFT = 9
ERROR_BOUND = 10
LOWEST = 11  # of a target
HIGHEST = 12
STRAIN = 13  # see `divergence`
VERDICT = 14  # -1 until it has diverged, and from then on what every call is REFUSED with
ADDED = 15  # the first label that was added on the device. For it and the next three, see `regions`.
ALL_SHOWN = 16  # whether the examples of the last `fit` had every label
CENTROID_LOW = 17  # the value of the byte 0
CENTROID_STEP = 18
LOSS = 19  # of the last example
HALVED = 20  # whether a step was cut short since `divergence` last looked
FIRST = 21

# Then comes a record of these for each layer.
INPUTS = 0  # the bias is one more input, always ONE
OUTPUTS = 1
ACTIVATION = 2
SOURCE = 3  # where its inputs begin in `values` and `levels`
RESULT = 4  # where its outputs do
WEIGHTS = 5
HEADROOM = 6  # how far every weight is known to lie from saturation
INPUT_SHIFT = 7
INPUT_BOUND = 8
ROWS = 9  # of a block: the inputs and the bias's, padded to an even number
RECORD = 10


@record
class State:
    adds_labels: int
    plan: Ints
    scaling: Ints  # for each input and then each output, a pair: value = raw * 2**exponent - origin
    curves: Ints
    weights: Ints  # for each block of four outputs, four weights an input
    velocities: Ints
    values: Ints
    levels: Ints  # `values`, narrowed
    errors: Ints  # of one layer at a time
    steps: Ints  # `errors`, narrowed
    scores: Ints
    order: Ints  # see `shuffle`
    regions: Ints  # for these two, see `regions`
    centroids: Ints
