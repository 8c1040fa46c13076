"""The innermost multiply-accumulate loops. Each instruction set has its own version of these two."""

from umidge.kernels import Ints


class Matrix:
    """Weights, one row an input, and the room to sum them."""

    weights: Ints  # bytes that hold weight + 128 or, if `wide`, signed 16-bit weights
    wide: int  # if not, every sum fits 24 bits
    pitch: int  # bytes from a row to the next: a multiple of 4
    outputs: int
    zero: int  # the stored input that stands for 0
    entries: Ints  # pairs of an input less `zero`, and its row's offset in bytes
    sums: Ints


def sum_listed(matrix: Matrix, start: int, stop: int, origin: int, total: int) -> None:
    """Sum the rows that entries[start:stop] name, counting offsets from `origin`, each times its input.
    The inputs add up to `total`."""
    start_sums(matrix, total)
    for entry in range(start, stop, 2):
        add_row(matrix, matrix.entries[entry], origin + matrix.entries[entry + 1])


def sum_run(matrix: Matrix, x: Ints, start: int, count: int, total: int) -> None:
    """The same for `count` rows from `start` on. Faster than a list where few inputs are zero."""
    start_sums(matrix, total)
    for row in range(start, start + count):
        add_row(matrix, x[row] - matrix.zero, row * matrix.pitch)


def start_sums(matrix: Matrix, total: int) -> None:
    seed = -excess(matrix, total)
    for output in range(matrix.outputs):
        matrix.sums[output] = seed


def add_row(matrix: Matrix, value: int, offset: int) -> None:
    row = offset >> matrix.wide
    for output in range(matrix.outputs):
        matrix.sums[output] += value * matrix.weights[row + output]


def excess(matrix: Matrix, total: int) -> int:
    """What the 128 in each byte weight adds to every sum, for inputs that add up to `total`."""
    return 0 if matrix.wide else total << 7


def gather(matrix: Matrix, x: Ints, start: int, count: int, offset: int, tally: Ints) -> None:
    """List the inputs that are not zero. tally[0] is the end of the list, and tally[1] the total of its inputs."""
    for index in range(count):
        value = x[start + index] - matrix.zero
        if value:
            matrix.entries[tally[0]] = value
            matrix.entries[tally[0] + 1] = offset + index * matrix.pitch
            tally[0] += 2
            if not matrix.wide:
                tally[1] += value
