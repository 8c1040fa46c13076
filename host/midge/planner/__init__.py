"""From an integer graph to kernel calls over planned memory."""

from midge.planner import features, filters, simple
from midge.planner.layer import Layer, lower
from midge.planner.plan import OWN_BUFFERS, Plan, plan
from midge.planner.program import Buffer, Call, Program, Registers, Same, View

__all__ = [
    "OWN_BUFFERS",
    "Buffer",
    "Call",
    "Layer",
    "Plan",
    "Program",
    "Registers",
    "Same",
    "View",
    "features",
    "filters",
    "lower",
    "plan",
    "simple",
]
