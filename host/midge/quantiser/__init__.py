"""From the float graph to the integer graph."""

from midge.quantiser.choice import quantise

__all__ = ["quantise"]
