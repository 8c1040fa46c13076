"""The device's arithmetic in NumPy, bit for bit. It shares no code with the kernels, so it can judge them."""

from midge.simulator import features
from midge.simulator.ops import step
from midge.simulator.run import Result, simulate, stored_values

__all__ = ["Result", "features", "simulate", "step", "stored_values"]
