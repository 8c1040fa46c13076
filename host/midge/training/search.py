"""Tries designs one change at a time, and keeps a change only where the tuning rows clearly favour it."""

from dataclasses import replace

import numpy as np

from midge.quantiser.judging import means_by_kind
from midge.training import summary
from midge.training.candidate import Candidate, continued, trained
from midge.training.comparison import Outcome, is_rare
from midge.training.designs import Design, designs, fronts
from midge.training.input_ranges import input_ranges
from midge.training.task import Task

_SCALE_MARGIN = 1e-4  # of the loss: for less, a regression keeps the line that carries on beyond its rows
_INPUT_STEPS = 2**12  # over a range: about what is left of it in the layers of a 16-bit model
_LEARNT = 0.75  # a label's mean probability in its own training windows
_TOLD_APART = 0.9  # the share of a label's held-out windows that are right
_RARE_WEIGHTS, _RARE_STEPS, _RARE_RATE = (2, 4, 10), 1500, 0.01
_ALL_FOUND = 0.99  # of a rare class's rows


def choose(task: Task) -> Candidate:
    """The best of each recipe, input scale and choice of features. After Ctrl-C, the best so far."""
    scale, *other_scales = input_ranges(task)
    front, *other_fronts = fronts(task, scale)
    first, *other_recipes = designs(task, scale, *front)
    for line in summary.design(task, first):
        task.log(line)
    best, tried, kept = trained(task, first), 1, 1

    def challenge(design: Design, rescaled: bool = False) -> bool:
        nonlocal best
        if best.history.interrupted:
            raise KeyboardInterrupt
        rival = trained(task, design)
        best.history.interrupted = rival.history.interrupted
        # A scale that is too coarse blurs a boundary in the training rows too, and they are many more.
        on_all = bool(rescaled and task.data.labels and not task.data.recordings)
        ours, theirs = (outcome(task, each, bool(other_scales), on_all) for each in (rival, best))
        best = rival if ours.beats(theirs, _SCALE_MARGIN * rescaled) else best
        return best is rival

    try:
        for design in other_recipes:
            challenge(design)
        for other in other_scales:
            scale = other if challenge(replace(best.design, input_range=other), rescaled=True) else scale
        for front in other_fronts:
            if best.history.interrupted or not _confuses_labels(task, best):
                break
            design, tried = designs(task, scale, *front)[0], tried + 1
            for line in (summary.SECOND_TRY, *summary.design(task, design)):
                task.log(line)
            kept = tried if challenge(design) else kept
        if not best.history.interrupted:
            best = favouring_rare_classes(task, best)
    except KeyboardInterrupt:
        best.history.interrupted = True
    if tried > 1:
        task.log(f"Kept network {kept} of {tried}")
    return best


def outcome(task: Task, candidate: Candidate, rounded: bool = False, on_all: bool = False) -> Outcome:
    """How it does on the tuning rows or, if it has learnt those too or `on_all`, on all that it has.

    Where input scales compete, they are `rounded`: what a device would lose of each counts against it.
    """
    objective, y, unseen = candidate.design.objective, task.y, np.setdiff1d(task.split.tuning, candidate.rows)
    rows = unseen if len(unseen) else candidate.rows
    effective = task.split.effective_tuning if len(unseen) else len(rows)
    known = np.union1d(candidate.rows, rows)
    if on_all:
        rows, effective = known, effective * len(known) / len(rows)
    rare = known[is_rare(y[known])]
    both = np.concatenate([rows, rare])
    outputs = _outputs(task, candidate, both, rounded)
    losses, rare_losses = np.split(objective.losses(outputs, both), [len(rows)])
    if not task.data.labels:
        usual = np.where(np.isin(rows, rare), 0, losses)
        return Outcome(usual, effective, distant_loss=rare_losses.sum() / len(known))
    right, rare_right = np.split(objective.probabilities(outputs).argmax(1) == y[both], [len(rows)])
    found = means_by_kind(rare_right, y[rare]).sum()
    if task.augments:  # A few held-out takes prove little, but doubt about the training takes does.
        found += _learnt_labels(task, candidate).sum()
    return Outcome(losses, effective, 1 - right, found)


def favouring_rare_classes(task: Task, candidate: Candidate) -> Candidate:
    """Where rows of a rare class are missed, try counting them for more: a mean loss hardly feels them."""
    data, options = task.data, task.options
    if not data.labels or data.recordings or options.class_weights or options.epochs:
        return candidate
    known = np.union1d(candidate.rows, task.split.tuning)
    rare = known[is_rare(task.y[known])]
    if not len(rare) or _recalls(task, candidate, rare).min() >= _ALL_FOUND:
        return candidate
    rival, plan, training = candidate, candidate.design.plan, candidate.examples(task, candidate.rows)
    epochs = -(-_RARE_STEPS * plan.batch_size // len(training))
    plan = replace(plan, epochs=epochs, rate=_RARE_RATE, weight_decay=0, keeps_last=True)
    for weight in _RARE_WEIGHTS:
        weights = np.where(np.isin(candidate.rows, rare), weight, 1).astype(np.float32)
        rival = continued(task, rival, plan, replace(training, weights=weights / weights.mean()))
        # Short of all, they overlap the other classes, and it would only trade misses for false alarms.
        if _recalls(task, rival, rare).min() >= _ALL_FOUND:
            is_better = outcome(task, rival).beats(outcome(task, candidate))
            return replace(candidate, network=rival.network) if is_better else candidate
    return candidate


def _confuses_labels(task: Task, candidate: Candidate) -> bool:
    rows = task.split.tuning if len(task.split.tuning) else candidate.rows
    return _recalls(task, candidate, rows).min() < _TOLD_APART or not _learnt_labels(task, candidate).all()


def _recalls(task: Task, candidate: Candidate, rows: np.ndarray) -> np.ndarray:
    """The share found of each class that is among `rows`."""
    return means_by_kind(_probabilities(task, candidate, rows).argmax(1) == task.y[rows], task.y[rows])


def _learnt_labels(task: Task, candidate: Candidate) -> np.ndarray:
    y, given = task.y[candidate.rows], _probabilities(task, candidate, candidate.rows)
    return means_by_kind(given[np.arange(len(y)), y], y) >= _LEARNT


def _probabilities(task: Task, candidate: Candidate, rows: np.ndarray) -> np.ndarray:
    return candidate.design.objective.probabilities(_outputs(task, candidate, rows))


def _outputs(task: Task, candidate: Candidate, rows: np.ndarray, rounded: bool = False) -> np.ndarray:
    accepted = candidate.design.input_range
    x = accepted(task.data.x[rows])
    return candidate.network(candidate.inputs(accepted.rounded(x, _INPUT_STEPS) if rounded else x))
