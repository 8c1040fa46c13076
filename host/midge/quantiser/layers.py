"""Each float operator as integer ones."""

from dataclasses import replace
from functools import singledispatch
from math import prod

import numpy as np

from midge.errors import require
from midge.graph import Op, Outputs
from midge.quantiser.builder import Builder, Operand, Value
from midge.quantiser.regrid import made_uniform
from midge.quantiser.tensor import Tensor, joined


@singledispatch
def lower(op: Op, builder: Builder, result: Value, *inputs: Operand) -> Tensor:
    """Add the integer operators that compute `result`, and return how it is stored.

    An operator that only moves values stands for itself, and each value takes its scale along.
    """
    require(op.moves, f"{type(op).__name__} has no integer form")
    (x,) = inputs

    def moved(tensor: Tensor) -> np.ndarray:
        readings = np.stack([tensor.scale, tensor.offset])[:, None, None]
        return op.forward(np.broadcast_to(readings, (2, *x.value.shape))).reshape(2, -1, result.shape[2])

    tensor = made_uniform(builder, x) if np.ptp(moved(x.tensor), axis=1).any() else x.tensor
    scale, offset = moved(tensor)[:, 0]
    return builder.add(op, replace(tensor, scale=scale, offset=offset), tensor)


@lower.register
def _outputs(op: Outputs, builder: Builder, result: Value, *inputs: Operand) -> Tensor:
    def flat(x: Operand) -> Tensor:
        size = prod(x.value.shape)
        return replace(
            x.tensor, scale=np.resize(x.tensor.scale, size), offset=np.resize(x.tensor.offset, size)
        )

    parts = list(map(flat, inputs))
    return builder.add(op, joined(parts), *parts)
