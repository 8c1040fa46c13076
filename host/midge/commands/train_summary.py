"""What `train` tells the user."""

from collections.abc import Iterator, Sequence

import numpy as np

from midge.errors import counted
from midge.graph import Depthwise, Graph
from midge.graph.features import Centre, LogSpectrum, Statistics
from midge.model import Model
from midge.model.score import Score, target_names
from midge.nn.augmentation import Variation
from midge.nn.convolutions import Conv2D
from midge.nn.dense import Dense
from midge.nn.layer import Weighted
from midge.nn.sensor_trainer import SensorTrainer
from midge.nn.trainer import Run, Trainer

SECOND_TRY = "Some labels were confused. In case they differ in level, strength or pace, trying again"
_NAMES_SHOWN = 12


def task(trainer: Trainer) -> Iterator[str]:
    data = trainer.data
    of = f" of {_listed(data.targets)}" if data.targets else ""
    if data.labels:
        yield f"Task: classification{of} into {len(data.labels)} labels ({_listed(data.labels)})"
    else:
        yield f"Task: regression{of}"
    held = len(trainer.validation)
    split = f"{len(trainer.training):,} to train on and {held:,} to validate" if held else "all to train on"
    if held and data.recordings:
        split += f" ({_held_out(trainer)})"
    shape = trainer.front.input_shape if isinstance(trainer, SensorTrainer) else trainer.shape
    inputs = "x".join(str(size) for size in shape if size > 1) or "1"
    yield f"Data: {len(data):,} rows of {inputs} {data.x.dtype} ('{data.input_type}'), {split}"


def design(trainer: Trainer) -> Iterator[str]:
    if isinstance(trainer, SensorTrainer):
        yield features_line(trainer.front)
        if trainer.augmenter:
            varied = [
                name for name, value in vars(trainer.variation).items() if value != vars(Variation())[name]
            ]
            yield f"Varied in training: {', '.join(['timing', *varied])}"
    network = trainer.network(0)
    yield f"Network: {', '.join(map(_described, network.weighted))}; {network.matrix_size:,} weights"


def after(
    trainer: Trainer, run: Run, model: Model, floats: Score, device: Score, fine_tuned: bool
) -> Iterator[str]:
    history, plan = run.history, run.plan
    done = len(history.training)
    ending = (
        "Interrupted after" if history.interrupted else "Stopped early after" if done < plan.epochs else "Ran"
    )
    settings = f"rate {plan.rate:.2g}, batch {plan.batch_size}, weight decay {plan.weight_decay:.2g}"
    yield f"{ending} {done:,} epochs of {plan.optimiser.__name__} ({settings}); kept epoch {history.kept:,}"
    if fine_tuned:
        yield "Fine-tuned with 8-bit rounding (quantisation-aware)"
    if model.labels:
        results = [("accuracy", f"{floats.accuracy:.2%}", f"{device.accuracy:.2%}")]
    else:
        errors = zip(target_names(model), floats.rmse_by_target, device.rmse_by_target, strict=True)
        results = [
            (f"RMSE of {_listed([name])}", f"{one:.4g}", f"{other:.4g}") for name, one, other in errors
        ]
    kind = "validation" if trainer.validation else "training"
    table = [(f"On {device.rows:,} {kind} rows", "float", f"quantised ({model.bits}-bit)"), *results]
    width = max(len(row[0]) for row in table)
    for name, one, other in table:
        yield f"{name:{width}}  {one:>9}  {other:>18}"
    if _no_better_than_a_constant(trainer, device):
        yield "Warning: the model is no better than always giving the same answer"


def streaming(model: Model, has_idle: bool) -> Iterator[str]:
    if model.trigger:
        yield f"Trigger: stream(trigger=True) takes a swing of {model.trigger:g} for the start of an event"
    if not has_idle:
        yield (
            "Warning: there is no idle class, so rest and stray input will get one of these labels: "
            "record some under the label idle"
        )


def features_line(front: Graph) -> str:
    names = []
    for node, shape in zip(front.nodes, front.shapes[1:], strict=True):
        op = node.op
        if isinstance(op, LogSpectrum | Statistics):
            what = ", ".join(op.kinds) if isinstance(op, Statistics) else f"{op.weights.shape[1]} log bands"
            names.append(f"{what} of {counted(shape[1], 'frame')} of {op.size} samples")
        elif isinstance(op, Centre | Depthwise):
            names.append("each channel less its mean" if isinstance(op, Centre) else "a filter")
    return f"Features: {'; '.join(names) or 'the raw values'}"


def _held_out(trainer: Trainer) -> str:
    assert trainer.data.groups is not None
    held, others = (trainer.data.groups[rows] for rows in (trainer.split.validation, trainer.training_rows))
    whole, ends = len(np.setdiff1d(held, others)), len(np.intersect1d(held, others))
    parts = [counted(whole, "whole take")] * bool(whole) + [f"the end of {counted(ends, 'take')}"] * bool(
        ends
    )
    return " and ".join(parts)


def _no_better_than_a_constant(trainer: Trainer, result: Score) -> bool:
    if result.confusion is not None:
        weighted = trainer.options.class_weights is not None
        return not weighted and result.confusion.trace() <= result.confusion.sum(1).max()
    assert trainer.data.y is not None
    y = trainer.data.y[trainer.split.validation] if trainer.validation else trainer.data.y
    return bool(np.all(result.rmse_by_target >= 0.99 * y.std(0, np.float64)))


def _described(layer: Weighted) -> str:
    if isinstance(layer, Dense):
        return f"dense {layer.outputs}"
    kind = "convolution" if isinstance(layer, Conv2D) else "depthwise"
    return f"{kind} {layer.output_shape[2]}"


def _listed(names: Sequence[str]) -> str:
    """A name is the user's text, and must not drive the terminal."""
    shown = [name if name.isprintable() else repr(name) for name in names[:_NAMES_SHOWN]]
    return ", ".join(shown + ["..."] * (len(names) > _NAMES_SHOWN))
