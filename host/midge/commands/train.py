"""Train a network on data, and make a model of it."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from midge.commands import train_summary
from midge.commands.given import GivenMissing, as_missing, as_model
from midge.commands.outputs import File, check_outputs
from midge.commands.train_quantise import quantise_run, sample_rows
from midge.data import Dataset, read_training
from midge.data.arrays import given_training
from midge.data.missing import Missing
from midge.data.tabular import Names
from midge.data.targets import match_labels
from midge.errors import counted, require
from midge.graph import Graph, every_class
from midge.integer import INPUT_TYPES
from midge.model import Model
from midge.model.score import Score, float_outputs, score
from midge.nn import sensor_trainer
from midge.nn.activations import softmax
from midge.nn.fitting import History
from midge.nn.motion import idle_labels, trigger_level
from midge.nn.options import Options
from midge.nn.trainer import Run, Trainer
from midge.nn.wild_values import tame


@dataclass(frozen=True)
class Training:
    """A model, and how it came about. The scores are on the validation rows, or on all if there are none.

    Unless `validation` is given, a model of recordings learns from those rows too, after it has been scored.
    """

    model: Model
    data: Dataset
    validation_rows: np.ndarray  # indices into `data`
    history: History
    float_score: Score
    device_score: Score
    fine_tuned: bool
    snapshots: list[tuple[int, Graph]]  # (epoch, float graph), kept for a report on one or two inputs


def train(
    data: File | Dataset | tuple[ArrayLike, ArrayLike],
    output: File | None = None,
    *,
    target: Names = None,
    columns: Names = None,
    task: str | None = None,
    group: str | None = None,
    missing: GivenMissing = None,
    encoding: str | None = None,
    window: int | None = None,
    sample_rate: float | None = None,
    input_type: str | None = None,
    bits: int | None = None,
    fine_tune: bool | None = None,
    teacher: Model | File | None = None,
    report: File | None = None,
    progress: bool = False,
    log: Callable[[str], object] = lambda line: None,
    **options: Any,
) -> Training:
    """Train on a file, a folder, a Dataset or arrays `(x, y)`, and save the model to `output` if given.

    `options` are the fields of `midge.nn.Options`, such as `hidden`, `network`, `epochs` and `seed`.
    `log` is told what was read, chosen and reached. After one epoch, Ctrl-C keeps the best model so far.
    """
    chosen = Options(**options)
    require(bits in (None, 8, 16), f"--bits must be 8 or 16, not {bits!r}")
    require(not (fine_tune and bits == 16), "--fine-tune prepares a network for 8 bits: drop --bits 16")
    check_outputs({"model": output, "report": report}, {"data": data, "teacher": teacher})
    reading = dict(
        target=target, columns=columns, group=group, encoding=encoding, window=window, rate=sample_rate
    )
    data = with_input_type(_read(data, task, as_missing(missing), reading), input_type)
    data = _tamed(data) if sensor_trainer.suits(data, chosen) else data
    taught = None if teacher is None else _taught(teacher, data)
    tried: list[Trainer] = []

    def announced(trainer: Trainer) -> Run:
        opening = [train_summary.SECOND_TRY] if tried else [*data.notes, *train_summary.task(trainer)]
        for line in (*opening, *train_summary.design(trainer)):
            log(line)
        tried.append(trainer)
        return trainer.train(progress, snapshots=report is not None and trainer.data.x[0].size <= 2)

    if sensor_trainer.suits(data, chosen):
        trainer, run = sensor_trainer.train_on_windows(data, chosen, taught, announced)
    else:
        require(chosen.features is None, "--features needs windows of recordings, and no --shape")
        trainer = Trainer(data, chosen, taught)
        run = announced(trainer)
    if len(tried) > 1:
        log(f"Kept network {tried.index(trainer) + 1} of {len(tried)}")
    floats = trainer.graph(run.network)
    model, fine_tuned = quantise_run(trainer, run, bits, fine_tune)
    if output is not None:  # Now, so that no interruption from here on loses it.
        model.save(output)

    assert data.y is not None
    held_out = trainer.validation_rows
    rows = held_out if len(held_out) else sample_rows(len(data))
    x, y, classifier = data.x[rows], data.y[rows], bool(data.labels)
    scores = (
        score(every_class(floats(x)) if classifier else floats(x), y, classifier),
        score(model.run(x).outputs, y, classifier),
    )
    for line in train_summary.after(trainer, run, model, *scores, fine_tuned):
        log(line)
    validated = model
    if isinstance(trainer, sensor_trainer.SensorTrainer) and data.recordings and data.labels:
        if len(held_out) and chosen.validation is None and not run.history.interrupted:
            with suppress(KeyboardInterrupt):  # There is a model already.
                last = trainer.train_on_all(run, progress)
                if not last.history.interrupted:
                    model = quantise_run(trainer, last, bits, fine_tune)[0]
                    log(f"Then ran {len(last.history.training):,} more epochs on all rows, those included")
        idle = idle_labels(data)
        model = replace(model, trigger=trigger_level(data, idle))
        for line in train_summary.streaming(model, bool(idle)):
            log(line)
        if output is not None:
            model.save(output)
    if report is not None:
        from midge.report import write_report

        losses = {"training": run.history.training, "validation": run.history.validation}
        name = Path(output or report).stem
        write_report(
            report,
            validated,
            x,
            y,
            name=name,
            losses=losses,
            snapshots=run.snapshots,
            held_out=bool(len(held_out)),
        )
    return Training(model, data, held_out, run.history, *scores, fine_tuned, run.snapshots)


def _read(
    data: File | Dataset | tuple[ArrayLike, ArrayLike],
    task: str | None,
    missing: Missing,
    reading: dict[str, Any],
) -> Dataset:
    if isinstance(data, str | os.PathLike):
        return read_training(data, task=task, missing=missing, **reading)
    require(
        not any(reading.values()),
        "target, columns, group, encoding, window and sample_rate apply only to a file or a folder",
    )
    return given_training(data, task, missing)


def with_input_type(data: Dataset, input_type: str | None) -> Dataset:
    if input_type is None:
        return data
    require(input_type in INPUT_TYPES, f"--input-type must be one of {', '.join(INPUT_TYPES)}")
    with np.errstate(invalid="ignore"):
        x = data.x.astype(INPUT_TYPES[input_type])
    lost = data.x[x != data.x][:1].sum()
    require(not lost, f"--input-type {input_type} is {x.dtype}, which cannot hold the data's {lost:g}")
    return replace(data, x=x)


def _tamed(data: Dataset) -> Dataset:
    x, wild = tame(data)
    note = f"pulled in a wild value in {counted(int(wild.sum()), 'window')}"
    return replace(data, x=x, notes=(*data.notes, note)) if wild.any() else data


def _taught(teacher: Model | File, data: Dataset) -> np.ndarray:
    """A teacher's probability of each of the data's labels, one row an example."""
    teacher = as_model(teacher)
    require(data.labels, "--teacher needs classes, but the task is regression: see --task")
    require(teacher.labels, "the teacher is not a classifier")
    order = match_labels(np.array(data.labels)[:, None], teacher.labels)
    require(order.min() >= 0, f"the teacher does not know the label {data.labels[order.argmin()]!r}")
    x = data.x
    if teacher.columns and data.columns:
        missing = [name for name in teacher.columns if name not in data.columns]
        require(not missing, f"the teacher needs columns that are not inputs here: {', '.join(missing)}")
        x = x.reshape(len(x), -1, len(data.columns))[:, :, [data.columns.index(n) for n in teacher.columns]]
    size = np.prod(teacher.graph.input_shape)
    require(x[0].size == size, f"the teacher takes {size} values an input, but the data has {x[0].size}")
    answers = float_outputs(teacher, x) if teacher.floats else teacher.run(x).outputs
    if answers.min() < 0 or np.abs(answers.sum(1) - 1).max() > 0.1:  # An imported model may give logits.
        answers = softmax(answers.T).T
    return answers[:, order]
