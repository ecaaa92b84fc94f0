"""Training on the CPU with Numba kernels, for any network that is one chain of common layers."""

from inkdigit.training.cpu.engine import CpuEngine
from inkdigit.training.cpu.operations import UnsupportedError

__all__ = ["CpuEngine", "UnsupportedError"]
