"""Random numbers, and a new order for each epoch with no table of indices."""

from umidge.kernels import Ints

MULTIPLIER = 32760  # (MULTIPLIER << 15) - 1 is a safe prime, which gives a period of 500 million
MOST_EXAMPLES = 1 << 20

# The places in `order`.
RANDOM = 0
COUNT = 1
POSITION = 2
KEYS = 3
ROUNDS = 4


def advance(state: int) -> int:
    """Multiply-with-carry (Marsaglia 1994). The low 15 bits are the random number."""
    return (state & 0x7FFF) * MULTIPLIER + (state >> 15)


def draw(order: Ints) -> int:
    """The next index of a permutation of range(COUNT), which is chosen afresh when POSITION is 0.

    A keyed mix permutes the numbers below a power of two. Repeating it until the result is below COUNT
    permutes those (Black and Rogaway 2002).
    """
    index = order[POSITION]
    count = order[COUNT]
    order[POSITION] = index + 1 if index + 1 < count else 0
    if index == 0:
        for key in range(ROUNDS):
            order[RANDOM] = advance(order[RANDOM])
            order[KEYS + key] = order[RANDOM] & 0x7FFF
    bits = 2
    while count > 1 << bits:
        bits += 1
    mask = (1 << bits) - 1
    outside = 1
    while outside:
        for key in range(ROUNDS):
            index = (index + order[KEYS + key] & mask) * (order[KEYS + key] >> 5 | 1) & mask
            index ^= index >> (bits >> 1)
        outside = index >= count
    return index
