"""From an integer graph to kernel calls over planned memory."""

from midge.planner import boundary
from midge.planner.layer import Layer, lower
from midge.planner.plan import Schedule, plan

__all__ = ["Layer", "Schedule", "boundary", "lower", "plan"]
