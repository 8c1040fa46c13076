"""From an integer graph to kernel calls over planned memory."""

from midge.planner import boundary
from midge.planner.layer import Layer, lower
from midge.planner.plan import Plan, plan

__all__ = ["Layer", "Plan", "boundary", "lower", "plan"]
