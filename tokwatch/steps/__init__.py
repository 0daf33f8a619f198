"""Lasting changes of level in a history, and what caused them."""

from tokwatch.steps.find import Cause, Step, find_steps

__all__ = ["Cause", "Step", "find_steps"]
