"""Train a network on data, and make a model of it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from midge.commands import train_summary
from midge.commands.given import as_model
from midge.commands.outputs import File, check_outputs
from midge.data import Dataset, read_training
from midge.data.arrays import given_training
from midge.data.dataset import INPUT_TYPES
from midge.data.missing import GivenMissing, Missing, as_missing
from midge.data.tables.choosing import Names
from midge.data.targets import match_labels
from midge.errors import counted, require
from midge.files import REPORT, write_whole
from midge.graph import Graph
from midge.model import Model
from midge.model.score import Score, device_score, float_outputs, float_score
from midge.nn.activations import softmax
from midge.nn.fitting import History
from midge.training import sensor_trainer
from midge.training.motion import idle_labels, trigger_level
from midge.training.options import Options
from midge.training.quantising import quantise_run, sample_rows
from midge.training.trainer import Run, Trainer


@dataclass(frozen=True)
class Training:
    """A model, and how it came about. The scores are on the validation rows, or on all if there are none.

    Unless `validation` is given, the model learns from those rows too, after it has been scored.
    """

    model: Model
    data: Dataset
    validation_rows: np.ndarray  # indices into `data`
    history: History
    float_score: Score
    device_score: Score
    fine_tuned: bool
    snapshots: list[tuple[int, Graph]]  # (epoch, float graph), kept for a report on one or two inputs
    saved: tuple[File, ...] = ()  # the files written, which after Ctrl-C may be beside those asked for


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

    `options` are the fields of `midge.training.options.Options`, such as `hidden`, `network`, `epochs` and `seed`.
    `log` is told what was read, chosen and reached. After one epoch, Ctrl-C returns the best model so far,
    with `history.interrupted` set, and saves it without replacing a file.
    """
    chosen = Options(**options)
    require(bits in (None, 8, 16), f"--bits must be 8 or 16, not {bits!r}")
    require(not (fine_tune and bits == 16), "--fine-tune prepares a network for 8 bits: drop --bits 16")
    check_outputs({"model": output, "report": report}, {"data": data, "teacher": teacher})
    reading = dict(
        target=target, columns=columns, group=group, encoding=encoding, window=window, rate=sample_rate
    )
    data = with_input_type(_read(data, task, as_missing(missing), reading), input_type)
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

    results: list[Training] = []
    page = None
    try:
        for result in _improving(trainer, run, bits, fine_tune, progress, log):
            results.append(result)
        if report is not None:
            page = _report(trainer, results[0], Path(output or report).stem)
        return _saved(results[-1], output, report, page)
    except KeyboardInterrupt:  # The training is still worth keeping. Another one gives up.
        run.history.interrupted = True
        results = results or list(_improving(trainer, run, bits, fine_tune, progress, log))
        return _saved(results[-1], output, report, page)


def _improving(
    trainer: Trainer,
    run: Run,
    bits: int | None,
    fine_tune: bool | None,
    progress: bool,
    log: Callable[[str], object],
) -> Iterator[Training]:
    """The model that is scored, then the one that has learnt the held-out rows too."""
    data, split, history = trainer.data, trainer.split, run.history
    assert data.y is not None
    windows = isinstance(trainer, sensor_trainer.SensorTrainer) and data.recordings and data.labels
    idle = idle_labels(data) if windows else []
    trigger = trigger_level(data, idle) if windows else None

    def learn(rows: np.ndarray) -> Run | None:
        """Changes the network in place, unless there is nothing to learn."""
        if history.interrupted or len(rows) == len(trainer.training_rows):
            return None
        last = trainer.train_on(run, rows, progress)
        history.interrupted = last.history.interrupted
        return last

    trainer.fit_probabilities(run)
    keeps_out = trainer.options.validation is not None
    if keeps_out:
        learn(np.union1d(split.training, np.setdiff1d(split.tuning, split.validation)))
    model, fine_tuned = quantise_run(trainer, run, bits, fine_tune)
    model = replace(model, trigger=trigger)
    rows = _judged_rows(data, split.validation)
    x, y = data.x[rows], data.y[rows]
    scores = float_score(model, x, y), device_score(model, x, y)
    result = Training(model, data, np.sort(split.validation), history, *scores, fine_tuned, run.snapshots)
    yield result
    for line in train_summary.after(trainer, run, model, *scores, fine_tuned):
        log(line)

    if not keeps_out and (last := learn(np.arange(len(data)))) and not history.interrupted:
        final, fine_tuned = quantise_run(trainer, last, bits, fine_tune)
        history.interrupted = last.history.interrupted
        yield replace(result, model=replace(final, trigger=trigger), fine_tuned=fine_tuned)
        epochs = counted(len(last.history.training), "more epoch")
        log(f"Then ran {epochs} on all rows, those included, and quantised to {final.bits} bits")
    for line in train_summary.streaming(model, bool(idle)) if windows else ():
        log(line)


def _judged_rows(data: Dataset, validation: np.ndarray) -> np.ndarray:
    return validation if len(validation) else sample_rows(len(data))


def _report(trainer: Trainer, result: Training, name: str) -> bytes:
    from midge.report import report_page

    data, history = result.data, result.history
    assert data.y is not None
    rows = _judged_rows(data, result.validation_rows)
    return report_page(
        result.model,
        data.x[rows],
        data.y[rows],
        name=name,
        losses={"training": history.training, "validation": history.validation},
        snapshots=result.snapshots,
        held_out=bool(len(result.validation_rows)),
        notes=list(train_summary.caveats(trainer, result.model, result.device_score)),
    )


def _saved(result: Training, output: File | None, report: File | None, page: bytes | None) -> Training:
    """Files are written last, and the model last of all, so that a run that does not finish replaces nothing."""
    saved: list[File] = []
    if report is not None and page is not None:
        saved.append(_unused(report) if result.history.interrupted else report)
        write_whole(saved[0], page, REPORT)
    if output is not None:
        saved.insert(0, _unused(output) if result.history.interrupted else output)
        result.model.save(saved[0])
    return replace(result, saved=tuple(saved))


def _unused(file: File) -> File:
    """`file`, or if that exists, a name beside it."""
    path = Path(file)
    marks = ("interrupted" + f"-{number}" * (number > 1) for number in count(1))
    beside = (path.with_name(f"{path.stem}-{mark}{path.suffix}") for mark in marks)
    return next(name for name in beside if not name.exists()) if path.exists() else file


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
    if not teacher.probabilities:
        answers = softmax(answers.T).T
    return answers[:, order]
