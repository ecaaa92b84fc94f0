"""What a network does to its input, as a chain of the operations that the CPU engine has kernels for."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

Function = Literal["relu", "leaky_relu", "elu", "tanh", "sigmoid"]


class UnsupportedError(Exception):
    """The network does something for which there is no kernel, so PyTorch must train it. The message says what."""


def require(condition: object, otherwise: str) -> None:
    """Leave the network to PyTorch unless `condition` holds."""
    if not condition:
        raise UnsupportedError(otherwise)


@dataclass(frozen=True, eq=False)
class Convolve:
    """A square convolution over a border of zeros."""

    weight: Tensor
    bias: Tensor | None
    stride: int


@dataclass(frozen=True)
class Pad:
    """A border of zeros."""

    border_px: int


@dataclass(frozen=True)
class Subsample:
    """The largest or the mean value of each square window."""

    size: int
    stride: int
    round_up: bool = False
    average: bool = False


@dataclass(frozen=True, eq=False)
class Linear:
    """A dense layer on the flattened input."""

    weight: Tensor
    bias: Tensor | None


@dataclass(frozen=True, eq=False)
class Normalise:
    """Batch norm. `tensors` are its bias, gain, running mean and running variance."""

    tensors: tuple[Tensor, ...]
    epsilon: float
    momentum: float


@dataclass(frozen=True)
class Apply:
    """An activation function. None of them ever falls as its input rises."""

    function: Function
    leak: float = 0.0


@dataclass(frozen=True)
class Drop:
    """Dropout of single values or of whole channels, which multiplies what it keeps by `gain`."""

    rate: float
    gain: float
    channels: bool = False


# A module stands for itself where it has kernels of its own, as DropConnect and the highway blocks do.
Operation = Convolve | Pad | Subsample | Linear | Normalise | Apply | Drop | nn.Module


@dataclass(frozen=True, eq=False)
class Chain:
    """A network: `(pixels - mean) / divisor`, and then each operation in turn."""

    mean: Tensor
    divisor: float
    operations: list[Operation]
