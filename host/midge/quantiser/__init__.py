"""From the float graph to the integer graph."""

from midge.quantiser import features
from midge.quantiser.choice import quantise
from midge.quantiser.prune import prune

__all__ = ["features", "prune", "quantise"]
