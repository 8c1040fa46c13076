"""The file of saved weights. docs/learning.md describes it."""

from struct import calcsize, pack, unpack

from umidge.binding import zeros
from umidge.kernels.fixed import VALUE_LIMIT
from umidge.kernels.state import ACTIVATIONS, SEEN
from umidge.layers import Arrays
from umidge.storage import latest_path, whole_size, write_whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

MAGIC = b"MdgW"
VERSION = 1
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
        if size != len(header) + len(shape) + label_bytes + 4 * (len(arrays.scaling) + rows + 1):
            raise ValueError("%s is damaged" % path)
        labels = json.loads(file.read(label_bytes))
        named = type(labels) is list and all(type(label) is str for label in labels)
        if not named or len(labels) > len(arrays.scores) or seen > VALUE_LIMIT:
            raise ValueError("%s is damaged" % path)
        file.readinto(arrays.scaling)
        arrays.plan[SEEN] = seen
        for index, layer in enumerate(arrays.layers):
            row = zeros("i", layer.inputs + 1)
            for output in range(layer.outputs):
                file.readinto(row)
                arrays.write(index, output, row)
    return tuple(labels)


def _parts(arrays: Arrays, body: int, labels: tuple) -> "Iterator[Any]":
    import json

    names = json.dumps(labels).encode()
    yield pack(HEADER, MAGIC, VERSION, len(arrays.layers), body, arrays.plan[SEEN], len(names))
    yield _shape(arrays) + names
    yield arrays.scaling
    for index, layer in enumerate(arrays.layers):
        for output in range(layer.outputs):
            yield arrays.read(index, output)


def _shape(arrays: Arrays) -> bytes:
    return b"".join(
        pack(LAYER, layer.inputs, layer.outputs, ACTIVATIONS.index(layer.activation))
        for layer in arrays.layers
    )
