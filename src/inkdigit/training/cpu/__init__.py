"""Training on the CPU with Numba kernels, for any network that is a plain sequence of common layers."""

from inkdigit.training.cpu.engine import engine_for

__all__ = ["engine_for"]
