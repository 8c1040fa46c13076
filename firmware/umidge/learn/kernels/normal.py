"""Learning what is normal: one Gaussian over a detector's features, and then a threshold.

Features are 0..32767. Their sums are exact, so the order of the inputs does not matter. Once all are in, the
covariance is factorised, and an input's score is its squared Mahalanobis distance over the number of features.
A matrix is its lower triangle, row by row, or only its diagonal.
"""

from umidge.kernels import Ints, record
from umidge.kernels.floats import write_float
from umidge.kernels.series import square_root
from umidge.learn.kernels.fixed import clamp

MOST_GATHERED = 8192  # inputs: the sums of any more could overflow
MOST_FEATURES = 4000
MOST_CORRELATED = 64  # features
HIGHEST = 64  # scores that are kept while the threshold is found
DISTANCE_BITS = 5  # of the fraction of a distance along one axis, in deviations
SCORE_BITS = 2 * DISTANCE_BITS
FARTHEST = 16 << DISTANCE_BITS
LEAST_VARIANCE = 4  # so that a feature which never changed may still be rounded another way
DEVIATION_LIMIT = 1 << 14  # each feature is shifted up until its deviation is over half of this
MOST_DRIFT = DEVIATION_LIMIT >> 1
ENTRY_LIMIT = 5 * DEVIATION_LIMIT >> 2  # room for a deviation and its drift
HALF_BITS = 15  # a sum of products is held as high << HALF_BITS, plus low
HALF_MASK = (1 << HALF_BITS) - 1

# In `progress`.
COUNT = 0  # inputs in all
GATHERED = 1  # how many of them give the Gaussian. The rest are new to it, and so can set its threshold.
RANK = 2  # the threshold is the score of this rank among them, from the top
LEFT = 3
STEPPING = 4  # set during a step, so that it stays set after Ctrl-C
THRESHOLD = 5
PROGRESS = 6


@record
class State:
    size: int
    correlated: int
    progress: Ints
    means: Ints  # until all are gathered, the first input, from which the others are measured
    shifts: Ints
    factor: Ints  # the covariance's Cholesky factor; until then, the high halves of the sums of products
    totals: Ints
    lows: Ints
    distances: Ints
    highest: Ints  # in falling order
    drifts: Ints  # how far a remount usually moves each feature, which adds to the covariance
    channels: Ints  # the features of one channel drift together


def assess(outputs: Ints, wants_floats: Ints, scores: Ints, x: Ints, state: State) -> int:
    """Learn from the features `x` while inputs are left to learn from. After that, only score them."""
    progress = state.progress
    if progress[STEPPING]:
        progress[LEFT] = progress[COUNT]
    progress[STEPPING] = min(progress[LEFT], 1)
    done = progress[COUNT] - progress[LEFT]
    if done < progress[GATHERED]:
        gather(x, done, state)
        if done + 1 == progress[GATHERED]:
            centre(done + 1, state)
            factorise(done + 1, state)
    else:
        score = distance(x, state)
        scores[0] = score
        if wants_floats[0]:
            write_float(outputs, 0, score, -SCORE_BITS)
        if progress[LEFT]:
            rank(score, min(done - progress[GATHERED], progress[RANK]), state.highest)
            progress[THRESHOLD] = state.highest[progress[RANK] - 1]
    progress[LEFT] -= progress[STEPPING]
    progress[STEPPING] = 0
    return 0


def first_column(row: int, state: State) -> int:
    return 0 if state.correlated else row


def gather(x: Ints, done: int, state: State) -> None:
    at = 0
    for row in range(state.size):
        if done == 0:
            state.means[row] = x[row]
            state.totals[row] = 0
            for _ in range(first_column(row, state), row + 1):
                state.factor[at] = 0
                state.lows[at] = 0
                at += 1
        else:
            value = x[row] - state.means[row]
            state.distances[row] = value
            state.totals[row] += value
            for column in range(first_column(row, state), row + 1):
                product = value * state.distances[column]
                state.factor[at] += product >> HALF_BITS
                state.lows[at] += product & HALF_MASK
                at += 1


def centre(count: int, state: State) -> None:
    """Turn the sums into whole-number means, and the covariance about those."""
    at = 0
    for row in range(state.size):
        mean = nearest(state.totals[row], count)
        state.means[row] += mean
        state.distances[row] = mean
        state.totals[row] -= mean * count
        for column in range(first_column(row, state), row + 1):
            product = mean * state.distances[column]
            remainders = mean * state.totals[column] + state.distances[column] * state.totals[row]
            low = state.lows[at] - remainders
            high = state.factor[at] + (low >> HALF_BITS)
            whole = divide(high, count)
            rest = (high - whole * count << HALF_BITS) + (low & HALF_MASK)
            whole -= product >> HALF_BITS
            state.factor[at] = (whole << HALF_BITS) + (rest + (count >> 1)) // count - (product & HALF_MASK)
            at += 1


def factorise(count: int, state: State) -> None:
    """Cholesky's method, in place. Correlations are trusted as far as there were inputs to measure them by."""
    start = 0
    for row in range(state.size):
        first = first_column(row, state)
        diagonal = start + row - first
        variance = state.factor[diagonal] + LEAST_VARIANCE + state.drifts[row] * state.drifts[row]
        shift = 0
        while variance < DEVIATION_LIMIT * DEVIATION_LIMIT >> 2:
            variance <<= 2
            shift += 1
        state.shifts[row] = shift
        least = variance >> 12  # of what the features before it leave unexplained
        above = 0
        for column in range(first, row):
            both = shift + state.shifts[column]
            rest = state.factor[start + column] << both
            rest -= divide(rest, count + state.size) * state.size
            if state.channels[row] == state.channels[column]:
                rest += state.drifts[row] * state.drifts[column] << both
            for inner in range(column):
                rest = clamp(rest - state.factor[start + inner] * state.factor[above + inner], 1 << 29)
            entry = clamp(nearest(rest, state.factor[above + column]), ENTRY_LIMIT)
            state.factor[start + column] = entry
            variance = max(variance - entry * entry, least)
            above += column + 1
        state.factor[diagonal] = square_root(variance)
        start = diagonal + 1


def distance(x: Ints, state: State) -> int:
    total = 0
    at = 0
    for row in range(state.size):
        shift = state.shifts[row]
        rest = clamp(x[row] - state.means[row], 1 << 28 - DISTANCE_BITS - shift) << DISTANCE_BITS + shift
        for column in range(first_column(row, state), row):
            rest -= state.factor[at] * state.distances[column]
            at += 1
        along = clamp(nearest(rest, state.factor[at]), FARTHEST)
        at += 1
        state.distances[row] = along
        total += along * along
    return total // state.size


def rank(score: int, kept: int, highest: Ints) -> None:
    """Insert a score among the `kept` highest. There is room for one more."""
    for place in range(kept):
        lower = min(score, highest[place])
        highest[place] = max(score, highest[place])
        score = lower
    highest[kept] = score


def divide(value: int, by: int) -> int:
    """Rounded down, whatever the sign of `value`."""
    quotient = (value if value >= 0 else by - 1 - value) // by
    return quotient if value >= 0 else -quotient


def nearest(value: int, by: int) -> int:
    return divide(value + (by >> 1), by)
