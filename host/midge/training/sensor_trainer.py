"""Trains on windows of recordings, behind features, with fresh windows for every epoch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from midge.data import Dataset
from midge.errors import require
from midge.graph import Graph, InputRange, Shape, every_class
from midge.graph.rewrite import spliced
from midge.nn.containers import Sequential
from midge.nn.fitting import Examples
from midge.nn.layer import Layer
from midge.nn.network import Network
from midge.training import objective
from midge.training.augmentation import Augmenter
from midge.training.designs import Design, designs
from midge.training.input_ranges import input_ranges
from midge.training.options import Options
from midge.training.presets import make_layers, sensor_layers, wants_cnn
from midge.training.recipes import Recipe
from midge.training.scaling import scaled
from midge.training.splitting import recordings_of
from midge.training.trainer import Run, Trainer

_MOST_MACS = 250_000
_MACS_A_SECOND = 1_500_000  # about 4% of an RP2040, which leaves room for the features
_HOPS_A_WINDOW = 4
_WIDTHS = (1, 0.75, 0.5, 0.375, 0.25)
_SAMPLES_A_DRAW = 1 << 17  # few enough to stay in the cache
_FEW_ROWS, _SMALL_BATCH = 1000, 32
_LARGEST = 1e15  # Its square is still a float32.
_UNSURE, _SURE = 0.75, 0.9  # the share of a label's windows that are right, or its mean probability in them
_MARGINS = 0.03, 0.25  # of accuracy: a later design never wins by less, and always by more


class SensorTrainer(Trainer):
    def __init__(self, data: Dataset, options: Options, taught: np.ndarray | None, design: Design) -> None:
        self.front, self.variation = design.front, design.variation
        if len(data) <= _FEW_ROWS and options.batch_size is None:
            options = replace(options, batch_size=_SMALL_BATCH)
        super().__init__(data, options, taught)
        self.augmenter = self._augmenter()

    def _augmenter(self) -> Augmenter | None:
        if self.data.recordings and self.options.augment:
            return Augmenter(self.data, self.training_rows, self.input_range)
        return None

    def _input_ranges(self) -> list[InputRange]:
        return input_ranges(self.data, self.options, self.front.input_shape[2])

    def _shared(self, input_range: InputRange) -> InputRange:
        """Features read raw units, so their scaling says nothing of how alike the channels are."""
        return input_range if self.front.nodes else super()._shared(input_range)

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
        return self.front(x)

    @property
    def rows_a_draw(self) -> int:
        return 1 + _SAMPLES_A_DRAW // self.data.x[0].size

    def _layers_of(self, network: Network) -> Graph:
        return spliced(self.front, super()._layers_of(network))

    def _recipes(self) -> list[Recipe]:
        found = super()._recipes()
        if self.augmenter is None or self.options.patience is not None:
            return found
        # No window comes twice, so late epochs do not overfit, and a few recordings would pick one by luck.
        return [replace(found[0], plan=replace(found[0].plan, patience=0, keeps_last=True))]

    def _refresh(self, training: Examples) -> None:
        if self.augmenter:
            for start in range(0, len(training), self.rows_a_draw):
                rows = slice(start, start + self.rows_a_draw)
                drawn = self.augmenter.draw(rows, self.variation, self.random)
                training.x[rows] = scaled(self._inputs(self.input_range.compress(drawn)), self.scaling)

    def _use(self, rows: np.ndarray) -> None:
        super()._use(rows)
        self.augmenter = self._augmenter()
        self._refresh(self.training)

    def further_inputs(self) -> np.ndarray | None:
        """By default, a level window at each end of the range."""
        if (probes := super().further_inputs()) is not None:
            return probes
        ends = np.stack([self.input_range.low, self.input_range.high])
        return ends.repeat(self.front.input_shape[1], 0).reshape(2, -1)


@dataclass
class _Attempt:
    """A trained classifier, and how it fares on each label."""

    trainer: SensorTrainer
    run: Run

    def __post_init__(self) -> None:
        data, trained, held = self.trainer.data, self.trainer.training_rows, self.trainer.tuning_rows
        assert data.y is not None
        y, judged = data.y, held if len(held) else trained
        answers = every_class(self.trainer.graph(self.run.network)(data.x))
        self.right = (answers.argmax(1) == y)[judged].astype(int)
        units = judged if data.groups is None else recordings_of(data, judged)
        self.recordings = np.unique(units, return_inverse=True)[1]
        self.recall = _least_mean(self.right, y[judged])
        self.sureness = _least_mean(answers[trained, y[trained]], y[trained])

    def beats(self, other: "_Attempt") -> bool:
        """A few held-out windows prove little, but doubt about the training windows themselves does."""
        gains = self.right - other.right
        if other.sureness < _UNSURE and self.sureness > _SURE and gains.sum() >= 0:
            return True
        # Windows of one recording stand or fall together, so chance is judged among recordings.
        each = np.bincount(self.recordings, gains) / np.bincount(self.recordings)
        chance = 2 * each.std() / max(len(each) - 1, 1) ** 0.5
        return bool(gains.mean() > np.clip(chance, *_MARGINS))


def _least_mean(values: np.ndarray, y: np.ndarray) -> float:
    return min(float(values[y == label].mean()) for label in np.unique(y))


def suits(data: Dataset, options: Options) -> bool:
    """Whether the data is windows in time, and the options leave their shape alone."""
    return bool(data.window) and not (options.shape or options.network and options.features is None)


def train_on_windows(
    data: Dataset, options: Options, taught: np.ndarray | None, train: Callable[[Trainer], Run]
) -> tuple[Trainer, Run]:
    """Train by each design in turn, until one tells all the labels apart. Keep the best."""
    require(data.window != 1, "a window needs at least 2 samples: raise --window")
    ranges = input_ranges(data, options, data.x[0].size // (data.window or 1))
    largest = max(-ranges[0].low.min(), ranges[0].high.max())
    require(largest < _LARGEST, f"the data reaches {largest:.3g}: scale it to below {_LARGEST:g}")
    first, *others = designs(replace(data, x=ranges[0](data.x)), options.features)
    if not data.labels:  # A number to predict may well depend on the level that centring removes.
        first = others[-1]
    trainer = SensorTrainer(data, options, taught, first)
    run = train(trainer)
    if not data.labels or run.history.interrupted:
        return trainer, run
    if trainer.augmenter is None:  # Designs with the same features would now be the same.
        others = [design for design in others if design.front.shapes != first.front.shapes]
    try:
        best = _Attempt(trainer, run)
        for design in others:
            if best.recall >= _SURE and best.sureness >= _UNSURE:
                break
            rival = SensorTrainer(data, options, taught, design)
            attempt = _Attempt(rival, train(rival))
            if attempt.run.history.interrupted:
                run.history.interrupted = True
                break
            if attempt.beats(best):
                best, trainer, run = attempt, rival, attempt.run
    except KeyboardInterrupt:
        run.history.interrupted = True
    return trainer, run
