"""What `train` tells the user."""

from collections.abc import Iterator, Sequence

import numpy as np

from midge.model import Model
from midge.model.score import Score, target_names
from midge.nn.convolutions import Conv2D
from midge.nn.dense import Dense
from midge.nn.layer import Weighted
from midge.nn.trainer import Run, Trainer

_NAMES_SHOWN = 12


def before(trainer: Trainer) -> Iterator[str]:
    data = trainer.data
    of = f" of {_listed(data.targets)}" if data.targets else ""
    if data.labels:
        yield f"Task: classification{of} into {len(data.labels)} labels ({_listed(data.labels)})"
    else:
        yield f"Task: regression{of}"
    held = len(trainer.validation)
    split = f"{len(trainer.training):,} to train on and {held:,} to validate" if held else "all to train on"
    inputs = "x".join(str(size) for size in trainer.shape if size > 1) or "1"
    yield f"Data: {len(data):,} rows of {inputs} {data.x.dtype} ('{data.input_type}'), {split}"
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


def _no_better_than_a_constant(trainer: Trainer, result: Score) -> bool:
    if result.confusion is not None:
        weighted = trainer.options.class_weights is not None
        return not weighted and result.confusion.trace() <= result.confusion.sum(1).max()
    assert trainer.data.y is not None
    y = trainer.data.y[trainer.validation_rows] if trainer.validation else trainer.data.y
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
