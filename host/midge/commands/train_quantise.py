"""From a trained network to a model, fine-tuning it where 8 bits would cost accuracy."""

import numpy as np

from midge.graph import Graph, every_class
from midge.integer import Encode
from midge.model import Model, make_model
from midge.nn.scaling import moments
from midge.nn.trainer import Run, Trainer
from midge.simulator.ops import levels

_TOLERATED_LOSS = 0.005  # of accuracy
_JUDGED_ROWS = 5_000


def sample_rows(rows: int) -> np.ndarray:
    """All rows, or enough of them to judge by."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:_JUDGED_ROWS])


def quantise_run(trainer: Trainer, run: Run, bits: int | None, fine_tune: bool | None) -> tuple[Model, bool]:
    """The model, and whether it was fine-tuned. With `fine_tune` None, that is tried if needed."""
    data, floats = trainer.data, trainer.graph(run.network)
    assert data.y is not None
    rows = sample_rows(len(data))
    x, y = data.x[rows], data.y[rows]

    def quantised(graph: Graph, bits: int | None) -> Model:
        inputs, targets = trainer.calibration()
        return make_model(
            graph,
            inputs,
            input_type=data.input_type,
            y=targets,
            bits=bits,
            labels=data.labels,
            **data.description,
        )

    def error(outputs: np.ndarray) -> float:
        if data.labels:
            return float(np.mean(every_class(outputs).argmax(1) != y))
        return float(np.mean(np.square((outputs - y) / moments(y)[1])))

    def device_error(model: Model) -> float:
        return error(model.run(x).outputs)

    def fine_tuned(narrow: Model) -> Model:
        """Training's rounding only resembles the quantiser's, so the device's arithmetic judges."""
        graphs = trainer.fine_tune(run, lambda raw: _as_read(narrow, raw))
        return min((quantised(graph, 8) for graph in graphs), key=device_error, default=narrow)

    first_bits = 8 if fine_tune else bits
    try:
        model = quantised(floats, first_bits)
    except KeyboardInterrupt:  # It was meant for the training, which had just ended. Another one gives up.
        run.history.interrupted = True
        model = quantised(floats, first_bits)
    # With no `bits`, an 8-bit model is one in which the quantiser has found little loss.
    may_gain = data.labels and (bits == 8 or not bits and model.bits == 16)
    if run.history.interrupted or not (may_gain if fine_tune is None else fine_tune):
        return model, False
    try:
        if fine_tune:
            return fine_tuned(model), True
        narrow = model if bits else quantised(floats, 8)
        tolerated = error(floats(x)) + _TOLERATED_LOSS
        if (before := device_error(narrow)) > tolerated:
            tuned = fine_tuned(narrow)
            # Unless 8 bits were asked for, they must now be about as good as the floats.
            if device_error(tuned) < (before if bits else tolerated):
                return tuned, True
    except KeyboardInterrupt:  # There is a model already.
        run.history.interrupted = True
    return model, False


def _as_read(model: Model, x: np.ndarray) -> np.ndarray:
    """Raw inputs after the model's own rounding and clipping."""
    encode = model.graph.nodes[0].op
    assert isinstance(encode, Encode)
    stored = levels(encode, x.reshape(-1, *model.graph.input_shape)).clip(encode.low, encode.high)
    return (stored * 2.0**-encode.exponent).astype(np.float32)
