"""Trains on windows of recordings, behind features, with fresh windows for every epoch."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from midge.data import Dataset
from midge.graph import Graph, Shape
from midge.nn import objective
from midge.nn.augmentation import Augmenter
from midge.nn.containers import Sequential
from midge.nn.designs import Design, designs
from midge.nn.front_ends import joined
from midge.nn.layer import Layer
from midge.nn.network import Network
from midge.nn.options import Options
from midge.nn.presets import make_layers, sensor_layers, wants_cnn
from midge.nn.recipes import Recipe
from midge.nn.scaling import scaled, without_outliers
from midge.nn.trainer import Run, Trainer, every_class

_MOST_MACS = 250_000
_MACS_A_SECOND = 1_500_000  # about 4% of an RP2040, which leaves room for the features
_HOPS_A_WINDOW = 4
_WIDTHS = (1, 0.75, 0.5, 0.375, 0.25)
_SAMPLES_A_DRAW = 1 << 17  # few enough to stay in the cache
_FEW_ROWS, _SMALL_BATCH = 1000, 32
_LEARNT = 0.9  # of every label's windows: with fewer right, the literal design gets its turn
_MARGIN = 0.03  # of accuracy, which the literal design must gain: validation may share a person with training


class SensorTrainer(Trainer):
    def __init__(self, data: Dataset, options: Options, taught: np.ndarray | None, design: Design) -> None:
        self.front, self.variation = design.front, design.variation
        if len(data) <= _FEW_ROWS and options.batch_size is None:
            options = replace(options, batch_size=_SMALL_BATCH)
        # A wild reading is judged among the windows' extremes, since a brief tap is rare among samples too.
        series = data.x.reshape(len(data), *self.front.input_shape[1:])
        extremes = without_outliers(np.vstack([series.min(1), series.max(1)]), series.shape[2])
        self.low, self.high = extremes.min(0), extremes.max(0)
        super().__init__(data, options, taught)
        self.augmenter = None
        if data.recordings and options.augment:
            self.augmenter = Augmenter(data, self.training_rows, self.low, self.high)

    def _architecture(self) -> tuple[Shape, list[Layer]]:
        data, options, shape = self.data, self.options, self.front.shapes[-1]
        outputs = objective.output_count(data)
        if not wants_cnn(data, options) or options.cnn not in (None, True):
            return shape, make_layers(data, options, shape, outputs)
        assert data.window
        most = min(_MOST_MACS, _MACS_A_SECOND * data.window / _HOPS_A_WINDOW / (data.rate or 1))
        for width in _WIDTHS:
            layers = sensor_layers(options, shape, outputs, width)
            if Network(Sequential(*layers), shape).graph().macs <= most:
                break
        return shape, layers

    def _inputs(self, x: np.ndarray) -> np.ndarray:
        return self._features(x.reshape(len(x), -1, len(self.low)).clip(self.low, self.high))

    def _features(self, x: np.ndarray) -> np.ndarray:
        return self.front(x, batch=self._rows_a_draw)

    @property
    def _rows_a_draw(self) -> int:
        return 1 + _SAMPLES_A_DRAW // self.data.x[0].size

    def graph(self, network: Network) -> Graph:
        return joined(self.front, super().graph(network))

    def _recipes(self) -> list[Recipe]:
        found = super()._recipes()
        if self.augmenter is None or self.options.patience is not None:
            return found
        # No window comes twice, so late epochs do not overfit, and a few recordings would pick one by luck.
        return [replace(found[0], plan=replace(found[0].plan, patience=0, keeps_last=True))]

    def _refresh(self) -> None:
        if self.augmenter:
            for start in range(0, len(self.training), self._rows_a_draw):
                rows = slice(start, start + self._rows_a_draw)
                drawn = self.augmenter.draw(rows, self.variation, self.random)
                self.training.x[rows] = scaled(self._features(drawn), self.scaling)

    def right(self, run: Run) -> np.ndarray:
        """Whether each of the data's rows gets its own label."""
        return every_class(self.graph(run.network)(self.data.x)).argmax(1) == self.data.y


def suits(data: Dataset, options: Options) -> bool:
    """Whether the data is windows in time, and the options leave their shape alone."""
    return bool(data.window) and not (options.shape or options.network and options.features is None)


def train_on_windows(
    data: Dataset, options: Options, taught: np.ndarray | None, train: Callable[[Trainer], Run]
) -> tuple[Trainer, Run]:
    """Train by the tolerant design and, if that confuses labels, by the literal one. Keep the better."""
    tolerant, literal = designs(data, options.features)
    if not data.recordings or not data.labels:  # Nothing is known of these windows, so nothing is dropped.
        literal = tolerant if tolerant.front.shapes[-1] != tolerant.front.input_shape else literal
        first = SensorTrainer(data, options, taught, literal)
        return first, train(first)
    first = SensorTrainer(data, options, taught, tolerant)
    run = train(first)
    assert data.y is not None
    judged = first.validation_rows if len(first.validation_rows) else first.training_rows
    right = first.right(run)
    shares = [np.bincount(data.y[rows], right[rows] - _LEARNT) for rows in (first.training_rows, judged)]
    same = options.features is not None and not options.augment
    if run.history.interrupted or same or min(map(min, shares)) >= 0 or right[judged].all():
        return first, run
    with suppress(KeyboardInterrupt):
        second = SensorTrainer(data, options, taught, literal)
        other = train(second)
        gains = (second.right(other).astype(int) - right)[judged]
        if gains.mean() > max(_MARGIN, gains.std() / len(gains) ** 0.5):
            return second, other
    return first, run
