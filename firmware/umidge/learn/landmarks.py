"""What a trainable classifier knows of where each label's inputs lie. See `kernels/rehearse.py`."""

from array import array

from umidge.binding import zeros
from umidge.learn.kernels.fixed import FINE_BITS
from umidge.learn.kernels.rehearse import EXAMPLES, FEATURES, LABEL, POINT_LIMIT, POINT_ONE, TRUST
from umidge.learn.kernels.state import ADDED, LANDMARKS
from umidge.learn.storage import Arrays

GUESS_TRUST = POINT_ONE // 3


def lay_out(arrays: Arrays, labels: int, table: tuple) -> None:
    """Make the landmarks of a layer that has `labels`, and spare classes after them.

    `table` has each one's label and trust, their features as bytes, the values of the bytes 0 and 255, and
    the length of usual features. A landmark with no trust has no features there, and is guessed.
    """
    headings, features, low, high, length = table
    inputs, outputs = arrays.layers[0].inputs, arrays.layers[0].outputs
    spares, known = outputs - labels, array("h", headings)
    count = spares + len(known) // 2
    arrays.plan[ADDED], arrays.plan[LANDMARKS] = labels, count
    arrays.landmarks = marks = zeros("h", count * (FEATURES + inputs))
    for spare in range(spares):
        marks[spare * (FEATURES + inputs) + LABEL] = labels + spare
    read = 0
    for number in range(count - spares):
        mark = (spares + number) * (FEATURES + inputs)
        marks[mark + LABEL], marks[mark + TRUST] = known[2 * number], known[2 * number + 1]
        if marks[mark + TRUST]:
            for index in range(inputs):
                marks[mark + FEATURES + index] = low + (high - low) * features[read + index] // 255
            read += inputs
        else:
            _guess(arrays, mark, length)


def guess_unsaved(arrays: Arrays, labels: int, table: tuple) -> None:
    """After a load: version 1 of the file has no landmarks for the added labels that it has learned."""
    for label in range(arrays.plan[ADDED], labels):
        mark = (label - arrays.plan[ADDED]) * (FEATURES + arrays.layers[0].inputs)
        if not arrays.landmarks[mark + TRUST] and any(arrays.read(0, label)):
            _guess(arrays, mark, table[-1])


def _guess(arrays: Arrays, mark: int, length: int) -> None:
    """A label's inputs lie roughly along its positive weights. `length` is that of usual inputs."""
    marks, row = arrays.landmarks, arrays.read(0, arrays.landmarks[mark + LABEL])[:-1]
    power = 0
    for index, weight in enumerate(row):
        row[index] = max(weight >> FINE_BITS, 0)
        power += row[index] ** 2
    root = power + 1  # Newton's square root, in whole numbers so that every port agrees
    while root * root > power + 1:
        root = (root + (power + 1) // root) // 2
    for index, weight in enumerate(row):
        marks[mark + FEATURES + index] = min(weight * length // root, POINT_LIMIT)
    marks[mark + TRUST], marks[mark + EXAMPLES] = GUESS_TRUST, 1
