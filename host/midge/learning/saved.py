"""Reads the weights that a device saved. docs/learning.md describes the file."""

import json
import os
import struct
import zlib
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise

import numpy as np

from midge.errors import MidgeError, require
from midge.files import File, read_start
from midge.graph import Activation, Affine, Dense, Graph, Op, Softmax
from midge.graph.rewrite import chain
from umidge.learn.kernels.fixed import ONE, VALUE_LIMIT, WEIGHT_BITS
from umidge.learn.kernels.regions import COARSE, EXAMPLES, GAIN_BITS, MEANS, UNIT, UNIT_BITS
from umidge.learn.kernels.state import ACTIVATIONS
from umidge.learn.saving import HEADER, LAYER, MAGIC, VERSION

MAX_BYTES = 64 << 20


@dataclass(frozen=True)
class SavedLayer:
    weights: np.ndarray  # (inputs, outputs)
    bias: np.ndarray
    activation: str


@dataclass(frozen=True)
class Saved:
    layers: list[SavedLayer]
    labels: tuple[str, ...]
    body: int  # the checksum of the model that was fine-tuned, or 0
    largest_input: float  # once scaled, of those that were learned from
    scales: np.ndarray  # for each input and then each output: raw = value * scale + offset
    offsets: np.ndarray
    regions: dict[int, tuple[np.ndarray, np.ndarray]]  # a label's distance is |(scaled - mean) * gain| ** 2

    @property
    def inputs(self) -> int:
        return len(self.layers[0].weights)

    def graph(self, zero: int = 0) -> Graph:
        """The network in floats, from raw inputs plus `zero` to raw outputs, without any spare class."""
        scales, offsets = (np.split(array, [self.inputs]) for array in (self.scales, self.offsets))
        ops: list[Op] = [_affine(1 / scales[0], -(offsets[0] + zero) / scales[0])]
        for layer in self.layers:
            used = slice(len(self.labels) or None)
            ops.append(Dense(layer.weights[:, used].astype(np.float32), layer.bias[used].astype(np.float32)))
            if layer.activation != "linear":
                ops.append(Softmax() if layer.activation == "softmax" else Activation(layer.activation))
        if self.layers[-1].activation == "linear":
            ops.append(_affine(scales[1], offsets[1]))
        return chain((1, 1, self.inputs), *ops)


def is_saved_weights(path: File) -> bool:
    return os.path.isfile(path) and read_start(path, len(MAGIC)) == MAGIC


def read_saved(path: File) -> Saved:
    content = read_start(path, MAX_BYTES + 1)
    require(content.startswith(MAGIC), f"{path} is not a file of saved weights")
    require(len(content) <= MAX_BYTES, f"{path} is over {MAX_BYTES >> 20} MB, the limit for saved weights")
    damaged = f"{path} is damaged: copy it from the board again"
    version = int.from_bytes(content[4:6], "little")
    require(version <= VERSION, f"{path} is from a newer Midge (format {version}): upgrade Midge to read it")
    require(zlib.crc32(content[:-4]) == int.from_bytes(content[-4:], "little"), damaged)
    try:
        return _parse(BytesIO(content[:-4]))
    except (struct.error, ValueError, LookupError, TypeError, RecursionError):
        raise MidgeError(damaged) from None


def _parse(file: BytesIO) -> Saved:
    def fields(layout: str) -> tuple:
        return struct.unpack(layout, file.read(struct.calcsize(layout)))

    def numbers(rows: int, columns: int) -> np.ndarray:
        return np.frombuffer(file.read(4 * rows * columns), "<i4").reshape(rows, columns)

    _, version, count, body, seen, label_bytes = fields(HEADER)
    shapes = [fields(LAYER) for _ in range(count)]
    labels = tuple(map(str, json.loads(file.read(label_bytes))))
    exponents, origins = numbers(shapes[0][0] + shapes[-1][1], 2).T
    layers = []
    for inputs, outputs, activation in shapes:
        rows = np.ldexp(numbers(outputs, inputs + 1), -WEIGHT_BITS)
        layers.append(SavedLayer(rows[:, :-1].T, rows[:, -1], ACTIVATIONS[activation]))
    meet = all(len(before.bias) == len(after.weights) for before, after in pairwise(layers))
    filled = all(layer.weights.size for layer in layers)
    labelled = not labels or (count == 1 and len(labels) <= len(layers[0].bias))
    records = np.frombuffer(file.read(), "<i4").reshape(-1, MEANS + 3 * shapes[0][0]).astype(float)
    sized = 0 < len(records) < len(labels) if version == 2 else not len(records)
    if not (sized and meet and filled and labelled) or abs(exponents.astype(np.int64)).max() > 100:
        raise ValueError
    added = enumerate(records, len(labels) - len(records))
    regions = {label: _region(record) for label, record in added if record[EXAMPLES]}
    scales, offsets = np.ldexp(float(ONE), -exponents), np.ldexp(origins, -exponents)
    return Saved(layers, labels, body, seen / ONE, scales, offsets, regions)


def _region(record: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, _, gains = np.split(record[MEANS:], 3)
    if abs(means).max() > VALUE_LIMIT or not 0 < gains.min() <= gains.max() < ONE or record[UNIT] < 1:
        raise ValueError
    gains = np.ldexp(gains * ONE, -COARSE - GAIN_BITS) / np.sqrt(np.ldexp(record[UNIT], UNIT_BITS))
    return (means / ONE).astype(np.float32), gains.astype(np.float32)


def _affine(scale: np.ndarray, shift: np.ndarray) -> Affine:
    return Affine(scale.astype(np.float32), shift.astype(np.float32))
