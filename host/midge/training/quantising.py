"""From a trained network to a model, fine-tuning it where 8 bits would cost accuracy."""

import numpy as np

from midge.graph import Graph, every_class
from midge.integer import Encode
from midge.model import Model, make_model
from midge.quantiser.judging import finds_each_class, judged_rows, means_by_kind
from midge.simulator.ops import levels
from midge.training.input_ranges import output_range
from midge.training.scaling import moments
from midge.training.trainer import Run, Trainer

_TOLERATED_LOSS = 0.005  # of accuracy
_JUDGED_ROWS = 5_000


def sample_rows(rows: int) -> np.ndarray:
    """All rows, or enough of them to judge by."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:_JUDGED_ROWS])


def quantise_run(trainer: Trainer, run: Run, bits: int | None, fine_tune: bool | None) -> tuple[Model, bool]:
    """The model, and whether it was fine-tuned. With `fine_tune` None, that is tried if needed."""
    data, floats = trainer.data, trainer.graph(run.network)
    assert data.y is not None
    rows = judged_rows(data.y, _JUDGED_ROWS)
    x, y = data.x[rows], data.y[rows]
    further, outputs = trainer.further_inputs(), output_range(data, trainer.options)

    def quantised(graph: Graph, bits: int | None) -> Model:
        return make_model(
            graph,
            data.x,
            input_type=data.input_type,
            y=data.y,
            bits=bits,
            labels=data.labels,
            further=further,
            output_range=outputs,
            **data.description,
        )

    def error(outputs: np.ndarray) -> float:
        """Each class counts alike, however few its rows."""
        if data.labels:
            return float(means_by_kind(every_class(outputs).argmax(1) != y, y).mean())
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
        expected = every_class(floats(x))

        def is_faithful(model: Model) -> bool:
            found = model.run(x).outputs
            is_close = error(found) <= error(expected) + _TOLERATED_LOSS
            return is_close and finds_each_class(expected.argmax(1), found.argmax(1), y)

        if not is_faithful(narrow):
            tuned = fine_tuned(narrow)
            # Unless 8 bits were asked for, they must now be about as good as the floats.
            if device_error(tuned) < device_error(narrow) if bits else is_faithful(tuned):
                return tuned, True
    except KeyboardInterrupt:  # There is a model already.
        run.history.interrupted = True
    return model, False


def _as_read(model: Model, x: np.ndarray) -> np.ndarray:
    """Raw inputs after the model's own rounding, compression and clipping."""
    encode = model.graph.nodes[0].op
    assert isinstance(encode, Encode)
    stored = levels(encode, x.reshape(-1, *model.graph.input_shape)).clip(encode.low, encode.high)
    return (stored * 2.0**-encode.exponent).astype(np.float32)
