"""The default settings, which follow from the sizes of the data and of the network."""

from dataclasses import dataclass

import numpy as np

from midge.nn.convolutions import Conv2D
from midge.nn.fitting import Plan
from midge.nn.network import Network
from midge.nn.optimisers import OPTIMISERS, SGD
from midge.nn.options import Options
from midge.nn.schedules import SCHEDULES

_SMALL = 10_000  # weights: a step costs little, and Muon adds little to it
_WIDE = 128  # Muon's cost grows with the cube of a matrix's shorter side.
_FEW_INPUTS = 4  # With fewer, no input can stand in for a dropped one.
_MANY_INPUTS = 48


@dataclass(frozen=True)
class Recipe:
    plan: Plan
    input_dropout: float


def recipes(
    network: Network, options: Options, rows: int, *, classifier: bool, validated: bool, sparse: bool
) -> list[Recipe]:
    """What to try, the most regularised first.

    Noisy measurements need regularising, and exact rules are blurred by it. A table may hold either, so it is
    trained both ways and the validation rows decide.
    """
    inputs = int(np.prod(network.input_shape))
    convolutional = any(isinstance(layer, Conv2D) for layer in network.weighted)
    small = network.matrix_size <= _SMALL
    narrow = max(min(matrix.value.shape) for matrix in network.matrices) <= _WIDE
    optimiser = OPTIMISERS[options.optimiser or ("muon" if small or (convolutional and narrow) else "adamw")]
    batch_size = options.batch_size or (64 if rows <= 10_000 else 128 if rows <= 100_000 else 256)
    batches = -(-rows // batch_size)

    def recipe(steps: int, rate: float, shrinkage: float, input_dropout: float) -> Recipe:
        """`shrinkage` is the rate times the weight decay, summed over a run at the peak rate."""
        epochs = options.epochs or max(15, -(-steps // batches))
        decay = min(shrinkage / (rate * epochs * batches), 1) if optimiser is not SGD else 1e-3
        plan = Plan(
            optimiser,
            epochs,
            batch_size,
            options.rate or (0.03 if optimiser is SGD else rate),
            decay if options.weight_decay is None else options.weight_decay,
            options.schedule if callable(options.schedule) else SCHEDULES[options.schedule],
            max(5, epochs // 6) if options.patience is None else options.patience,
        )
        return Recipe(plan, input_dropout if options.input_dropout is None else options.input_dropout)

    # Wider and deeper networks need shorter steps.
    widest = max(len(matrix.value) for matrix in network.matrices[:-1] or network.matrices)
    rate = 0.03 * min(1, (32 / widest) ** 0.5) * min(1, (2 / len(network.matrices)) ** 0.5)
    dropout = 0.0 if options.network else 0.0625
    if convolutional:
        return [recipe(1000, rate, 4, dropout if sparse else 0)]
    if classifier and validated and (sparse or inputs >= _MANY_INPUTS):
        return [recipe(2000 if small else 1000, rate, 5, dropout if small else 2 * dropout)]
    exact = recipe(2000 if classifier else 4000, rate if classifier else rate / 2, 0.3, 0)
    chosen = options.weight_decay is not None or options.input_dropout is not None
    if chosen or not validated or inputs < _FEW_INPUTS:
        return [exact]
    return [recipe(1000, rate / 3, 8, 2 * dropout), exact]
