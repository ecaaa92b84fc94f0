"""Trains many runs of a small network at once, since one alone leaves a GPU almost idle."""

from inkdigit.training.stacked.engine import StackedEngine, engine_for

__all__ = ["StackedEngine", "engine_for"]
