"""From a dataset and options to a trained float graph."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace

import numpy as np
from tqdm import tqdm

from midge.data import Dataset
from midge.errors import require
from midge.graph import Graph, InputRange, Shape, every_class
from midge.nn.activations import Sigmoid, Softmax
from midge.nn.containers import Sequential
from midge.nn.fitting import Examples, History, Plan, each_loss, fit, mean_loss
from midge.nn.initialisation import initialise
from midge.nn.layer import Layer
from midge.nn.network import Network
from midge.nn.regularisers import Dropout
from midge.nn.rounding import rounding
from midge.training import objective
from midge.training.calibration import best_factor, logits_of, sharpened, spread
from midge.training.input_ranges import input_ranges
from midge.training.options import Options
from midge.training.presets import input_shape, make_layers
from midge.training.recipes import Recipe, is_narrow, recipes
from midge.training.scaling import input_scaling, is_sparse, scaled
from midge.training.selection import Outcome, distant_rows, finds_them, rare_rows, spares_each
from midge.training.splitting import split

_STARTS, _TRIAL_STEPS, _TRIAL_ROWS = 16, 100, 256
_SNAPSHOTS = 40
_CHECKPOINTS = 8  # of fine-tuning
_RARE_WEIGHTS, _RARE_STEPS, _RARE_RATE = (2, 4, 10), 1500, 0.01
_SCALE_MARGIN = (
    1e-4  # of the loss: for less, a regression keeps the line that carries on between and beyond its rows
)
_INPUT_STEPS = 2**12  # over a range: about what is left of it in the layers of a 16-bit model
_CALIBRATION_ROWS, _SPREAD_ROWS = 5_000, 256


@dataclass
class Run:
    """One network, trained by one plan."""

    network: Network
    plan: Plan
    history: History = field(default_factory=History)
    snapshots: list[tuple[int, Graph]] = field(default_factory=list)


class Trainer:
    """Splits and scales a dataset once, and trains networks on it."""

    def __init__(self, data: Dataset, options: Options, taught: np.ndarray | None = None) -> None:
        require(data.y is not None, "the data has inputs but no targets to learn")
        require(len(data) > 1, "the data has a single row: training needs at least two")
        self.data, self.options, self.random = data, options, np.random.default_rng(options.seed)
        self.shape, self.layers = self._architecture()
        self.objective = self._choose_objective(taught)

        self.split = split(data, options.validation, self.random)
        self.training_rows, self.tuning_rows = self.split.training, self.split.tuning
        self.sharpness = 1.0  # the factor on a classifier's logits
        self.input_ranges = self._input_ranges()
        self._read_through(self.input_ranges[0])

    def _input_ranges(self) -> list[InputRange]:
        return input_ranges(self.data, self.options, self.shape[2])

    def _read_through(self, input_range: InputRange) -> None:
        """Set the range and the scaling of the inputs, and make the examples."""
        x = self._inputs(input_range(self.data.x))
        self.scaling = input_scaling(x, self.shape[2])
        self.input_range = self._shared(input_range)
        if self.input_range is not input_range:  # "No reading" lands on its ends, which have moved.
            x = self._inputs(self.input_range(self.data.x))
        self.training, self.validation = self._examples(x)

    def _shared(self, input_range: InputRange) -> InputRange:
        scaled_alike = not np.ptp([self.scaling.scale, self.scaling.shift], axis=1).any()
        return input_range.shared(self.shape, scaled_alike, self.data.x.dtype)

    def _architecture(self) -> tuple[Shape, list[Layer]]:
        shape = input_shape(self.data, self.options)
        return shape, make_layers(self.data, self.options, shape, objective.output_count(self.data))

    def _inputs(self, x: np.ndarray) -> np.ndarray:
        """What the network reads, before scaling, given rows that have been through the input range."""
        return x

    def _refresh(self, training: Examples) -> None:
        """Prepare the training examples for the next epoch."""

    def _examples(self, x: np.ndarray) -> list[Examples]:
        examples = Examples(x, self.objective.targets, self.objective.weights)
        parts = examples[self.training_rows], examples[self.tuning_rows]
        return [replace(part, x=scaled(part.x, self.scaling)) for part in parts]

    def _choose_objective(self, taught: np.ndarray | None) -> objective.Objective:
        shape = self.network(0).output_shape
        require(shape[:2] == (1, 1), f"the network ends in the shape {shape}: add Dense or a global pooling")
        if not self.data.labels:
            return objective.regression(self.data, self.options, self.layers[-1], shape[2])
        # Cross-entropy is exact and stable on logits, so the probabilities come after the trained layers.
        if isinstance(self.layers[-1], Sigmoid | Softmax):
            self.layers.pop()
        if self.options.loss == "squared":
            self.layers.append(objective.probability_layer(shape[2]))
        return objective.classification(self.data, self.options, shape[2], taught)

    def network(self, input_dropout: float) -> Network:
        layers = ([Dropout(input_dropout)] if input_dropout else []) + deepcopy(self.layers)
        return Network(Sequential(*layers), self.shape, int(self.random.integers(2**63)))

    def graph(self, network: Network) -> Graph:
        """The network from raw inputs to answers."""
        graph = replace(self._layers_of(network), input_range=self.input_range)
        return graph if self.sharpness == 1 else sharpened(graph, self.sharpness)

    def _layers_of(self, network: Network) -> Graph:
        return network.graph(self.scaling, self.objective.head)

    def further_inputs(self) -> np.ndarray | None:
        """Made-up inputs that the layers must have room for, where the range goes beyond the data."""
        return self.input_range.probes(self.data.x) if self.options.ranges or not self.data.labels else None

    def train(self, progress: bool = False, snapshots: bool = False) -> Run:
        run = self._best_run(progress, snapshots)
        self._favour_rare_classes(run)
        return run

    def _best_run(self, progress: bool, snapshots: bool) -> Run:
        """Try each recipe, then each other input scale by the best. A later run must be clearly better."""
        (in_use, *other_ranges), (best_recipe, *other_recipes) = self.input_ranges, self._recipes()
        best, best_range = self._run(best_recipe, progress, snapshots), in_use
        trials: list[tuple[InputRange, Recipe | None]] = [(in_use, recipe) for recipe in other_recipes]
        trials += [(input_range, None) for input_range in other_ranges]
        if not trials:
            return best
        try:
            to_beat = self._outcome(best.network)
            for input_range, recipe in trials:
                if best.history.interrupted:
                    break
                if input_range is not in_use:
                    self._read_through(in_use := input_range)
                run = self._run(recipe or best_recipe, progress, snapshots)
                best.history.interrupted = run.history.interrupted
                if (outcome := self._outcome(run.network)).beats(to_beat, 0 if recipe else _SCALE_MARGIN):
                    best, best_range, best_recipe, to_beat = run, input_range, recipe or best_recipe, outcome
        except KeyboardInterrupt:
            best.history.interrupted = True
        if best_range is not in_use:
            self._read_through(best_range)
        return best

    def fit_probabilities(self, run: Run) -> None:
        """Make a classifier as sure as it is right, on the rows that it has not learnt."""
        if not self.data.labels:
            return
        self.sharpness, factor = 1, self.objective.unsmoothing
        rows = np.union1d(self.split.tuning, self.split.validation)
        if len(rows := rows[:: 1 + len(rows) // _CALIBRATION_ROWS]):
            logits, weights = self._logits(run, rows), self.objective.weights
            truth = objective.true_probabilities(self.data, len(logits))[rows].T
            factor = best_factor(logits, truth, None if weights is None else weights[rows], factor)
        self.sharpness = factor

    def train_on(self, run: Run, rows: np.ndarray, progress: bool) -> Run:
        """Go on with more rows, for longer the more are new. They may be the latest, or alone of their kind."""
        known = self.training_rows[:: 1 + len(self.training_rows) // _SPREAD_ROWS]
        before = spread(self._logits(run, known)) if self.data.labels else 0
        new = min(len(rows) / len(self.training_rows) - 1, 1)
        # Recordings are drawn afresh for each epoch, so they can bear more.
        length, pace = (0.5, 1) if self.data.recordings else (new, min(2 * new, 1))
        self._use(rows)
        epochs = int(np.ceil(length * run.history.kept))
        plan = replace(run.plan, epochs=epochs, rate=pace * run.plan.rate, patience=0)
        last = self._fitted(Run(run.network, plan), progress, snapshots=False)
        self._favour_rare_classes(last)
        if before:  # No row is left to show that it has earned any more confidence.
            self.sharpness *= before / (spread(self._logits(last, known)) or before)
        return last

    def _favour_rare_classes(self, run: Run) -> None:
        """Where rows of a rare class are missed, try counting them for more: a mean loss hardly feels them."""
        options, y = self.options, self.data.y
        if not self.data.labels or self.data.recordings or options.class_weights or options.epochs:
            return
        assert y is not None
        rows = np.union1d(self.training_rows, self.tuning_rows)
        rare = rows[rare_rows(y[rows])]
        if run.history.interrupted or not len(rare) or finds_them(self._found(run.network, rare)):
            return
        before, state = self._found(run.network, rows), run.network.state.copy()
        epochs = -(-_RARE_STEPS * run.plan.batch_size // len(self.training))
        plan = replace(run.plan, epochs=epochs, rate=_RARE_RATE, weight_decay=0, keeps_last=True)
        try:
            for weight in _RARE_WEIGHTS:
                weights = np.where(np.isin(self.training_rows, rare), weight, 1).astype(np.float32)
                examples = replace(self.training, weights=weights / weights.mean())
                if fit(run.network, self.objective.loss, examples, None, plan, self.random).interrupted:
                    raise KeyboardInterrupt
                after = self._found(run.network, rows)
                if not spares_each(before, after):
                    break
                if finds_them(after[y[rare]]):
                    return
        except KeyboardInterrupt:
            run.history.interrupted = True
        # They overlap the other classes, so favouring them would only trade misses for false alarms.
        run.network.state[:] = state

    def _found(self, network: Network, rows: np.ndarray) -> np.ndarray:
        """The share of each class's rows, among `rows`, that it labels rightly. A class with none has 1."""
        assert self.data.y is not None
        y, classes = self.data.y[rows], len(self.data.labels)
        missed = np.bincount(y, self._is_wrong(network, rows), classes)
        return 1 - missed / np.bincount(y, minlength=classes).clip(1)

    def _is_wrong(self, network: Network, rows: np.ndarray) -> np.ndarray:
        assert self.data.y is not None
        return every_class(self._layers_of(network)(self._as_read(rows))).argmax(1) != self.data.y[rows]

    def _as_read(self, rows: np.ndarray) -> np.ndarray:
        """Where input scales compete, what a device's rounding would lose of each counts against it."""
        x = self.input_range(self.data.x[rows])
        return self.input_range.rounded(x, _INPUT_STEPS) if len(self.input_ranges) > 1 else x

    def _use(self, rows: np.ndarray) -> None:
        self.training_rows, self.tuning_rows = rows, rows[:0]
        self.training, self.validation = self._examples(self._inputs(self.input_range(self.data.x)))

    def _logits(self, run: Run, rows: np.ndarray) -> np.ndarray:
        return logits_of(self.graph(run.network))(self.data.x[rows]).T

    def _recipes(self) -> list[Recipe]:
        # A classifier of rows leaves some of its steps to `train_on`. A regression's precision needs them all.
        spares_steps = self.data.labels and not self.data.recordings
        return recipes(
            self.network(0),
            self.options,
            len(self.data if spares_steps else self.training),
            classifier=bool(self.data.labels),
            validated=bool(self.validation),
            sparse=is_sparse(self.data.x) and not self.data.recordings,
        )

    def _run(self, recipe: Recipe, progress: bool, snapshots: bool) -> Run:
        return self._fitted(Run(self._start(recipe), recipe.plan), progress, snapshots)

    def _fitted(self, run: Run, progress: bool, snapshots: bool) -> Run:
        wanted = set(np.geomspace(1, run.plan.epochs, _SNAPSHOTS).round().tolist() if snapshots else ())
        with tqdm(
            total=run.plan.epochs, unit="epoch", leave=False, disable=None if progress else True
        ) as bar:

            def on_epoch(history: History) -> None:
                loss = (history.validation or history.training)[-1]
                bar.set_postfix_str(f"loss {loss:.4g}", refresh=False)
                bar.update()
                self._refresh(self.training)
                if len(history.training) in wanted:
                    run.snapshots.append((len(history.training), self.graph(run.network)))

            loss = self.objective.loss
            run.history = fit(
                run.network, loss, self.training, self.validation, run.plan, self.random, on_epoch
            )
        if snapshots:
            earlier = [snapshot for snapshot in run.snapshots if snapshot[0] < run.history.kept]
            run.snapshots = [*earlier, (run.history.kept, self.graph(run.network))]
        return run

    def fine_tune(self, run: Run, read: Callable[[np.ndarray], np.ndarray]) -> list[Graph]:
        """Train on in 8-bit arithmetic, and return graphs from along the way.

        `read` gives raw inputs as a device clips, compresses and rounds them.
        """
        training, _ = self._examples(self._inputs(read(self.data.x)))
        stride = -(-len(run.history.training) // (2 * _CHECKPOINTS))
        plan = replace(run.plan, epochs=stride * _CHECKPOINTS, rate=run.plan.rate / 10, threads=1)
        graphs = []

        def on_epoch(history: History) -> None:
            self._refresh(training)
            if len(history.training) % stride == 0:
                graphs.append(self.graph(run.network))

        with rounding(run.network):
            history = fit(run.network, self.objective.loss, training, None, plan, self.random, on_epoch)
        run.history.interrupted |= history.interrupted
        return graphs

    def _start(self, recipe: Recipe) -> Network:
        """A network ready to train. A narrow one is the best of several short trials."""
        network = self._initialised(recipe)
        if not is_narrow(network):
            return network
        sample = self.training[self.random.permutation(len(self.training))[:_TRIAL_ROWS]]
        plan = replace(recipe.plan, epochs=_TRIAL_STEPS, batch_size=len(sample), schedule=lambda _: 1)
        trials = [network] + [self._initialised(recipe) for _ in range(_STARTS - 1)]
        for trial in trials:
            if fit(trial, self.objective.loss, sample, None, plan, self.random).interrupted:
                raise KeyboardInterrupt
        return min(trials, key=lambda trial: mean_loss(trial, self.objective.loss, sample))

    def _initialised(self, recipe: Recipe) -> Network:
        network = self.network(recipe.input_dropout)
        initialise(network, self.training.x, self.random)
        return network

    def _outcome(self, network: Network) -> Outcome:
        rows = self.tuning_rows if len(self.tuning_rows) else self.training_rows
        worth = self.split.tuning_worth if len(self.tuning_rows) else len(rows)
        known, losses = np.union1d(self.training_rows, rows), self._losses(network, rows)
        if not self.data.labels or self.data.y is None:
            distant = known[distant_rows(np.asarray(self.objective.targets[known]))]
            added = self._losses(network, distant).sum() / len(known) if len(distant) else 0
            return Outcome(worth, np.where(np.isin(rows, distant), 0, losses), distant_loss=added)
        rare = known[rare_rows(self.data.y[known])]
        found = self._found(network, rare).sum() if len(rare) else 0
        return Outcome(worth, losses, self._is_wrong(network, rows).astype(int), found)

    def _losses(self, network: Network, rows: np.ndarray) -> np.ndarray:
        x, weights = scaled(self._inputs(self._as_read(rows)), self.scaling), self.objective.weights
        losses = each_loss(network, self.objective.loss, Examples(x, self.objective.targets[rows]))
        return losses if weights is None else losses * weights[rows]
