"""From the float graph to the integer graph. An operator registers with `lower`, and may with `needs`."""

from midge.quantiser.builder import Builder, Operand, Value
from midge.quantiser.choice import quantise
from midge.quantiser.demand import Demand, needs
from midge.quantiser.layers import lower
from midge.quantiser.pruning import prune
from midge.quantiser.tensor import Tensor

__all__ = ["Builder", "Demand", "Operand", "Tensor", "Value", "lower", "needs", "prune", "quantise"]
