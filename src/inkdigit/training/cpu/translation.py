"""Turns a sequence of PyTorch modules into the CPU engine's layers."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

from torch import Tensor, nn

from inkdigit.models import masks
from inkdigit.models.dropconnect import DropConnectLayer
from inkdigit.models.highway import CHANNELS, HighwayBlock
from inkdigit.training.cpu.activation import Activation, BatchNorm
from inkdigit.training.cpu.convolution import Convolution, Frame, PooledConvolution
from inkdigit.training.cpu.dense import Dense
from inkdigit.training.cpu.highway import Block, Elu
from inkdigit.training.cpu.layer import Layer, Maps
from inkdigit.training.cpu.masks import DropConnect, Dropout
from inkdigit.training.cpu.program import Offsets, Program
from inkdigit.training.cpu.updates import Updater

Module = TypeVar("Module", bound=nn.Module)


class UnsupportedError(Exception):
    """The network has something for which there is no kernel, so PyTorch must train it."""


def take(modules: deque[nn.Module], kind: type[Module]) -> Module | None:
    """Remove and return the first module if it is exactly of this kind. A subclass might compute anything."""
    return cast(Module, modules.popleft()) if modules and type(modules[0]) is kind else None


def translate(
    modules: deque[nn.Module], program: Program, updater: Updater, pixels: Maps, keys: Iterable[Offsets]
) -> list[Layer]:
    """Return the layers for `modules`. `keys` has the samples' keys for each masking module, in order.

    Kernels check no bounds, so sizes that do not fit are refused here too, and PyTorch is left to explain them.
    """
    layers: list[Layer] = []
    unused_keys = iter(keys)

    def source() -> Maps:
        return layers[-1].out if layers else pixels

    def add(kind: Callable[..., Layer], *arguments: object) -> None:
        layers.append(kind(program, updater, source(), *arguments))

    def finish(bias: Tensor | None) -> None:
        norm = take(modules, nn.BatchNorm2d) or take(modules, nn.BatchNorm1d)
        relu = take(modules, nn.ReLU) is not None
        if bias is not None or (relu and not norm):
            add(Activation, bias, relu and not norm)
        if norm:
            _require(norm.affine and norm.track_running_stats and norm.momentum is not None and len(pixels.values) > 1)
            _require(norm.num_features == source().channels)
            add(BatchNorm, norm, relu)

    while modules:
        if convolution := take(modules, nn.Conv2d):
            _check_convolution(convolution, source())
            if border_px := convolution.padding[0]:
                add(Frame, border_px)
            if pool := take(modules, nn.MaxPool2d):
                _require((pool.kernel_size, pool.stride, pool.padding, pool.dilation) == (2, 2, 0, 1))
                add(PooledConvolution, convolution, pool.ceil_mode)
            else:
                add(Convolution, convolution)
            finish(convolution.bias)  # A bias commutes with pooling, after which it costs a quarter.
        elif block := take(modules, HighwayBlock):
            _require(source().channels == (CHANNELS if layers else 1))
            add(Block, block)
            finish(None)
        elif layers and (elu := take(modules, nn.ELU)):
            _require(elu.alpha == 1)
            add(Elu)
        elif dense := take(modules, nn.Linear):
            _require(dense.in_features == source().features)
            add(Dense, dense)
            finish(dense.bias)
        elif dense := take(modules, DropConnectLayer):
            _require(dense.in_features == source().features)
            add(DropConnect, next(unused_keys), dense)
            add(Activation, None, True)
        elif layers and (dropout := take(modules, masks.Dropout)):
            add(Dropout, next(unused_keys), dropout.p, 1 / (1 - dropout.p))
        elif layers and take(modules, masks.HalfDropout):
            add(Dropout, next(unused_keys), 0.5, 1)
        else:
            _require(take(modules, nn.Flatten) is not None)
    _require(source().features == source().channels == updater.job.class_count)
    return layers


def _check_convolution(module: nn.Conv2d, source: Maps) -> None:
    square = all(len(set(pair)) == 1 for pair in (module.kernel_size, module.stride, module.padding))
    _require(square and module.groups == 1 and module.dilation == (1, 1) and module.padding_mode == "zeros")
    reach = source.values.shape[1] + 2 * int(module.padding[0]) - module.kernel_size[0]
    _require(module.in_channels == source.channels and reach >= 0 and source.values.size < 2**30)  # routes are int32


def _require(condition: bool) -> None:
    if not condition:
        raise UnsupportedError
