"""The file of saved weights. docs/learning.md describes it."""

from struct import calcsize, pack, unpack

from umidge.binding import zeros
from umidge.learn.files import latest_path, whole_size, write_whole
from umidge.learn.kernels.fixed import VALUE_LIMIT
from umidge.learn.kernels.rehearse import EXAMPLES, FEATURES, MEAN_TRUST, MEMORY, POINT_LIMIT, TRUST
from umidge.learn.kernels.state import ACTIVATIONS, ADDED, SEEN
from umidge.learn.storage import Arrays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

MAGIC = b"MdgW"
VERSION = 2  # the newest. A file with no means is written as version 1, which is the same without them.
HEADER = "<4sHHIII"  # MAGIC, VERSION, layers, body, the largest input learned from, bytes of labels
LAYER = "<HHH"  # inputs, outputs, activation


def save_weights(path: str, arrays: Arrays, body: int, labels: tuple) -> None:
    write_whole(path, _parts(arrays, body, labels))


def load_weights(path: str, arrays: Arrays, body: int) -> tuple:
    """Returns the labels."""
    import json

    path, shape = latest_path(path), _shape(arrays)
    with open(path, "rb") as file:
        header = file.read(calcsize(HEADER))
        if len(header) < calcsize(HEADER) or header[:4] != MAGIC:
            raise ValueError("%s is not a file of saved weights" % path)
        _, version, layers, saved_body, seen, label_bytes = unpack(HEADER, header)
        if version > VERSION:
            raise ValueError("%s is from a newer Midge (format %d)" % (path, version))
        rows = sum((layer.inputs + 1) * layer.outputs for layer in arrays.layers)
        size = whole_size(path)
        if not size:
            raise ValueError("%s is damaged" % path)
        if layers != len(arrays.layers) or file.read(len(shape)) != shape:
            raise ValueError("%s holds a network of another shape" % path)
        if saved_body != body:
            raise ValueError("%s was saved by another model" % path)
        means = size - len(header) - len(shape) - label_bytes - 4 * (len(arrays.scaling) + rows + 1)
        if means < 0 or (means > 0) != (version == 2):
            raise ValueError("%s is damaged" % path)
        labels = json.loads(file.read(label_bytes))
        named = type(labels) is list and all(type(label) is str for label in labels)
        if not named or len(labels) > len(arrays.scores) or seen > VALUE_LIMIT:
            raise ValueError("%s is damaged" % path)
        if means and means != 2 * (arrays.layers[0].inputs + 1) * _added(arrays, labels):
            raise ValueError("%s is damaged" % path)
        file.readinto(arrays.scaling)
        arrays.plan[SEEN] = seen
        for index, layer in enumerate(arrays.layers):
            row = zeros("i", layer.inputs + 1)
            for output in range(layer.outputs):
                file.readinto(row)
                arrays.write(index, output, row)
        for spare in range(_added(arrays, arrays.scores)):
            _read_mean(file, arrays, spare, means > 0 and spare < _added(arrays, labels))
    return tuple(labels)


def _parts(arrays: Arrays, body: int, labels: tuple) -> "Iterator[Any]":
    import json

    names = json.dumps(labels).encode()
    added = _added(arrays, labels)
    yield pack(HEADER, MAGIC, 2 if added else 1, len(arrays.layers), body, arrays.plan[SEEN], len(names))
    yield _shape(arrays) + names
    yield arrays.scaling
    for index, layer in enumerate(arrays.layers):
        for output in range(layer.outputs):
            yield arrays.read(index, output)
    size = FEATURES + arrays.layers[0].inputs
    for spare in range(added):
        yield arrays.landmarks[spare * size + EXAMPLES : (spare + 1) * size]


def _added(arrays: Arrays, labels: "Any") -> int:
    """How many of the labels are in spare classes."""
    return max(len(labels) - arrays.plan[ADDED], 0) if arrays.landmarks else 0


def _read_mean(file: "Any", arrays: Arrays, spare: int, is_saved: bool) -> None:
    mean = zeros("h", 1 + arrays.layers[0].inputs)
    if is_saved:
        file.readinto(mean)
    mark = spare * (FEATURES + arrays.layers[0].inputs)
    mean[0] = min(max(mean[0], 0), MEMORY)
    arrays.landmarks[mark + TRUST] = MEAN_TRUST if mean[0] else 0
    for index, value in enumerate(mean):
        arrays.landmarks[mark + EXAMPLES + index] = max(value, -POINT_LIMIT)


def _shape(arrays: Arrays) -> bytes:
    return b"".join(
        pack(LAYER, layer.inputs, layer.outputs, ACTIVATIONS.index(layer.activation))
        for layer in arrays.layers
    )
