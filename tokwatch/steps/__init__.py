"""Lasting changes of level in a history, and what caused them."""

from tokwatch.steps.find import find_steps
from tokwatch.steps.step import Cause, Step

__all__ = ["Cause", "Step", "find_steps"]
