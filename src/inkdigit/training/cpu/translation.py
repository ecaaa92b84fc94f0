"""Turns a chain of operations into the CPU engine's layers, joining those that one kernel can do together."""

from collections import deque
from collections.abc import Callable, Iterable

from torch import Tensor

from inkdigit.models.highway.layers import CHANNELS, HighwayBlock
from inkdigit.models.masks import DropConnectLayer
from inkdigit.training.cpu import operations as ops
from inkdigit.training.cpu.activation import Activation, BatchNorm, Pointwise
from inkdigit.training.cpu.convolution import Convolution, Frame, PooledConvolution
from inkdigit.training.cpu.dense import Dense
from inkdigit.training.cpu.highway import Block
from inkdigit.training.cpu.layer import Layer, Maps
from inkdigit.training.cpu.masks import MaskedDense, MaskedValues
from inkdigit.training.cpu.operations import Operation, require
from inkdigit.training.cpu.pooling import Pooling
from inkdigit.training.cpu.program import Offsets, Program
from inkdigit.training.cpu.updates import Updater

RELU = ops.Apply("relu")


def mask_count(operations: Iterable[Operation]) -> int:
    """Return how many of the operations need a random key for each sample."""
    return sum(isinstance(each, ops.Drop | DropConnectLayer) for each in operations)


def translate(
    operations: Iterable[Operation], program: Program, updater: Updater, pixels: Maps, keys: Iterable[Offsets]
) -> list[Layer]:
    """Return the layers for `operations`. `keys` has the samples' keys for each one that masks, in order."""
    waiting = deque(_pools_first(operations))
    layers: list[Layer] = []
    unused_keys = iter(keys)

    def source() -> Maps:
        return layers[-1].out if layers else pixels

    def add(kind: Callable[..., Layer], *arguments: object) -> None:
        layers.append(kind(program, updater, source(), *arguments))

    def take(*wanted: Operation) -> Operation | None:
        return waiting.popleft() if waiting and waiting[0] in wanted else None

    def add_bias(bias: Tensor | None) -> None:
        if bias is not None:
            add(Activation, bias, take(RELU) is not None)

    while waiting:
        operation = waiting.popleft()
        require(source().values.size < 2**30, "has too large a batch")  # routes are int32
        if isinstance(operation, ops.Pad):
            add(Frame, operation.border_px)
        elif isinstance(operation, ops.Convolve):
            if isinstance(pool := take(ops.Subsample(2, 2), ops.Subsample(2, 2, round_up=True)), ops.Subsample):
                add(PooledConvolution, operation, pool.round_up)
            else:
                add(Convolution, operation)
            add_bias(operation.bias)  # A bias commutes with pooling, after which it costs a quarter.
        elif isinstance(operation, ops.Linear):
            add(Dense, operation.weight)
            add_bias(operation.bias)
        elif isinstance(operation, DropConnectLayer):
            add(MaskedDense, next(unused_keys), operation)
            add(Activation, None, True)
        elif isinstance(operation, HighwayBlock):
            require(source().channels == (CHANNELS if layers else 1), "has a highway block in an unusual place")
            add(Block, operation)
        elif isinstance(operation, ops.Drop):
            add(MaskedValues, next(unused_keys), operation)
        else:
            require(source().gradient is not None, "starts with neither a convolution nor a dense layer")
            if isinstance(operation, ops.Normalise):
                require(len(pixels.values) > 1, "normalises a batch of one")
                add(BatchNorm, operation, take(RELU) is not None)
            elif operation == RELU:
                add(Activation, None, True)
            else:
                add(Pooling if isinstance(operation, ops.Subsample) else Pointwise, operation)
    # Kernels check no bounds.
    fits = source().gradient is not None and source().features == source().channels == updater.job.class_count
    require(fits, "does not end in one channel for each class")
    return layers


def _pools_first(operations: Iterable[Operation]) -> list[Operation]:
    """Move each max-pool ahead of the activations and channel dropouts before it, which changes no result."""
    ordered: list[Operation] = []
    for operation in operations:
        place = len(ordered)
        if isinstance(operation, ops.Subsample) and not operation.average:
            while place and (
                isinstance(last := ordered[place - 1], ops.Apply) or (isinstance(last, ops.Drop) and last.channels)
            ):
                place -= 1
        ordered.insert(place, operation)
    return ordered
