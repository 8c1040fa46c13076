"""The file of saved weights. docs/learning.md describes it."""

from struct import calcsize, pack, unpack

from umidge.binding import zeros
from umidge.learn.files import latest_path, whole_size, write_whole
from umidge.learn.kernels.fixed import VALUE_LIMIT
from umidge.learn.kernels.regions import MEANS
from umidge.learn.kernels.state import ACTIVATIONS, ADDED, SEEN
from umidge.learn.storage import Arrays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

MAGIC = b"MdgW"
VERSION = 2  # the newest. A file with no regions is written as version 1, which is the same without them.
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
        regions = size - len(header) - len(shape) - label_bytes - 4 * (len(arrays.scaling) + rows + 1)
        if regions < 0 or (regions > 0) != (version == 2):
            raise ValueError("%s is damaged" % path)
        labels = json.loads(file.read(label_bytes))
        named = type(labels) is list and all(type(label) is str for label in labels)
        if not named or len(labels) > len(arrays.scores) or seen > VALUE_LIMIT:
            raise ValueError("%s is damaged" % path)
        if regions and regions != 4 * _region_words(arrays, labels):
            raise ValueError("%s is damaged" % path)
        file.readinto(arrays.scaling)
        arrays.plan[SEEN] = seen
        for index, layer in enumerate(arrays.layers):
            row = zeros("i", layer.inputs + 1)
            for output in range(layer.outputs):
                file.readinto(row)
                arrays.write(index, output, row)
        for index in range(len(arrays.regions)):
            arrays.regions[index] = unpack("<i", file.read(4))[0] if 4 * index < regions else 0
    return tuple(labels)


def _parts(arrays: Arrays, body: int, labels: tuple) -> "Iterator[Any]":
    import json

    names = json.dumps(labels).encode()
    words = _region_words(arrays, labels)
    yield pack(HEADER, MAGIC, 2 if words else 1, len(arrays.layers), body, arrays.plan[SEEN], len(names))
    yield _shape(arrays) + names
    yield arrays.scaling
    for index, layer in enumerate(arrays.layers):
        for output in range(layer.outputs):
            yield arrays.read(index, output)
    yield arrays.regions[:words]


def _region_words(arrays: Arrays, labels: "Any") -> int:
    """Of the labels that are in spare classes."""
    added = max(len(labels) - arrays.plan[ADDED], 0) if arrays.regions else 0
    return added * (MEANS + 3 * arrays.layers[0].inputs)


def _shape(arrays: Arrays) -> bytes:
    return b"".join(
        pack(LAYER, layer.inputs, layer.outputs, ACTIVATIONS.index(layer.activation))
        for layer in arrays.layers
    )
