"""Finds out what a network does by watching one forward pass, so that the style in which it is written is no matter.

Each PyTorch function that the pass calls must be one that `_Recorder` knows, and must take the result of the one
before. Anything else, such as a branch or a look at a tensor's values, leaves the network to PyTorch.
"""

import copy
import random
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from inkdigit.models import masks
from inkdigit.models.highway.layers import HighwayBlock
from inkdigit.training.cpu import operations as ops
from inkdigit.training.cpu.operations import Chain, Operation, UnsupportedError, require
from inkdigit.training.networks import own_random_state

BATCH = 3
# Layers that are taken whole. A subclass might compute anything, and is looked into like any other module.
WHOLE = (HighwayBlock, masks.DropConnectLayer, masks.Dropout, masks.HalfDropout)
QUERIES = {"get", "size", "dim", "ndimension", "len", "numel", "nelement", "is_contiguous", "is_floating_point"}
RESHAPES = {"view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "contiguous", "float", "to", "clone"}
ALIASES = {"truediv": "div", "itruediv": "div", "imul": "mul", "rmul": "mul", "isub": "sub", "iadd": "add"}


def trace(network: nn.Module, side_px: int) -> Chain:
    """Return what `network` does in training, in terms of its own weights. It is left as it is."""
    for _ in range(3):  # Another thread may draw a number meanwhile, but hardly three times.
        with own_random_state(torch.device("cpu")), torch.enable_grad():
            before = _python_random_state()
            recorded = _record(network, side_px)
            if _python_random_state() == before:
                return recorded
    raise UnsupportedError("draws random numbers outside PyTorch")


def _record(network: nn.Module, side_px: int) -> Chain:
    require(not any(each._backward_hooks for each in network.parameters()), "has hooks on its weights")
    twin, pixels = copy.deepcopy(network).train(), torch.zeros(BATCH, 1, side_px, side_px)
    parts = (chain(each.parameters(), each.buffers(), each.modules()) for each in (twin, network))
    recorder = _Recorder(pixels, {id(copied): own for copied, own in zip(*parts, strict=True)})
    for module in twin.modules():
        if type(module) in WHOLE:
            module.forward = partial(recorder.whole, module, module.forward)
    attributes = _plain_attributes(twin)
    with recorder:
        logits = twin(pixels)
    require(logits is recorder.current and logits.ndim == 2 and recorder.operations, "is not one chain of layers")
    require(recorder.ending in ("", "log_softmax"), "ends in a softmax")
    require(_plain_attributes(twin) == attributes, "changes its own attributes as it runs")
    return Chain(recorder.mean, recorder.divisor, recorder.operations)


def _python_random_state() -> object:
    state: Any = np.random.get_state()
    return random.getstate(), state[1].tobytes(), state[2:]


def _plain_attributes(network: nn.Module) -> list[object]:
    values = (value for module in network.modules() for value in vars(module).values())
    return [len(each) if isinstance(each, list) else each for each in values if isinstance(each, int | float | list)]


def _square(size: Any) -> int:
    sizes = set(size) if isinstance(size, tuple | list) else {size}
    require(len(sizes) == 1, "has a window, stride or padding that is not square")
    return int(sizes.pop())


class _Recorder(TorchFunctionMode):
    """Has a method `on_NAME` for each function that it knows, with that function's arguments after the first."""

    def __init__(self, pixels: Tensor, originals: dict[int, Any]) -> None:
        super().__init__()
        self.current, self.originals, self.unused = pixels, originals, set(originals)
        self.shape = pixels.shape[1:]  # as the last layer left it, whatever reshaping has followed
        self.mean, self.divisor = torch.zeros(pixels.shape[2:]), 1.0
        self.operations: list[Operation] = []
        self.ending = ""  # the softmax that has been applied, after which no layer may come
        self.watching = True

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.__name__.strip("_")
        if not self.watching or (name in QUERIES and not isinstance(result, Tensor)):
            return result
        if name == "add" and args[0].dtype == torch.int64 and not args[0].ndim:
            return result  # batch norm counts its batches
        name, keywords = ALIASES.get(name, name), dict(kwargs or {})
        source, *rest = args or [keywords.pop("input", None)]
        handler = getattr(self, f"on_{name}", None)
        require(handler or name in RESHAPES, f"uses `{name}`")
        require(source is self.current, "is not one chain of layers")
        require(torch.is_grad_enabled(), "defines or stops gradients by itself")
        require(result.dtype == torch.float32 and result.shape[0] == BATCH, f"changes the batch or type in `{name}`")
        if handler:
            try:
                handler(*rest, **keywords)
            except TypeError as error:
                raise UnsupportedError(f"uses `{name}` with unusual arguments") from error
            if name == "linear" or result.shape != source.shape:
                self.shape = result.shape[1:]
        self.current = result
        return result

    def whole(self, module: nn.Module, forward: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
        """Run one of the package's own layers, and record it as one operation."""
        self.watching = False
        require(values is self.current, "is not one chain of layers")
        self.current = forward(values)
        if isinstance(module, masks.Dropout):
            self._add(ops.Drop(module.p, 1 / (1 - module.p)))
        elif isinstance(module, masks.HalfDropout):
            self._add(ops.Drop(0.5, 1))
        else:
            self._add(self._own(module))
            self.shape = self.current.shape[1:]
        self.watching = True
        return self.current

    def on_conv2d(
        self, weight: Tensor, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
    ) -> None:
        size = _square(weight.shape[2:])
        require(groups == 1 and _square(dilation) == 1, "has a grouped or dilated convolution")
        require(padding != "same" or size % 2, "pads one side more than the other")
        self.on_pad([{"valid": 0, "same": size // 2}[padding] if isinstance(padding, str) else _square(padding)] * 4)
        self._add(ops.Convolve(self._own(weight), self._own(bias), _square(stride)))

    def on_pad(self, pad: Any, mode: str = "constant", value: float | None = None) -> None:
        self._require_maps()
        require(len(pad) == 4 and _square(pad) >= 0 and mode == "constant" and not value, "pads other than with zeros")
        if pad[0]:
            self._add(ops.Pad(pad[0]))

    def on_max_pool2d(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> None:
        self._pool(ops.Subsample(_square(kernel_size), _square(stride or kernel_size), ceil_mode), padding, dilation)

    def on_avg_pool2d(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        require(not ceil_mode and not divisor_override, "has an average pool with unusual arguments")
        self._pool(ops.Subsample(_square(kernel_size), _square(stride or kernel_size), average=True), padding)

    def on_adaptive_avg_pool2d(self, output_size: Any) -> None:
        size, rest = divmod(self.shape[-1], _square(output_size))
        require(not rest, "has an adaptive pool with uneven windows")
        self._pool(ops.Subsample(size, size, average=True))

    def on_linear(self, weight: Tensor, bias: Any = None) -> None:
        require(self.current.ndim == 2, "applies a dense layer to values that it has not flattened")
        self._add(ops.Linear(self._own(weight), self._own(bias)))

    def on_batch_norm(
        self, running_mean: Any, running_var: Any, weight: Any, bias: Any, training: bool, momentum: float, eps: float
    ) -> None:
        tensors = bias, weight, running_mean, running_var
        # A momentum of 1 is how the first batch looks to a layer that averages over all its batches.
        usual = training and 0 < momentum < 1 and all(each is not None for each in tensors)
        require(usual and self.current.shape[1:] == self.shape, "has a batch norm that is fixed, or unusually set up")
        self._add(ops.Normalise(tuple(map(self._own, tensors)), eps, momentum))

    def on_dropout(self, p: float = 0.5, training: bool = True, inplace: bool = False, channels: bool = False) -> None:
        require(p < 1, "drops everything")
        if training and p:
            self._add(ops.Drop(p, 1 / (1 - p), channels))

    def on_dropout2d(self, p: float = 0.5, training: bool = True, inplace: bool = False) -> None:
        if self.current.ndim != 2:
            self._require_maps()
        self.on_dropout(p, training, channels=self.current.ndim == 4)

    def on_relu(self, inplace: bool = False) -> None:
        self._add(ops.Apply("relu"))

    def on_leaky_relu(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        require(negative_slope >= 0, "has a leaky ReLU that falls")
        self._add(ops.Apply("leaky_relu", negative_slope))

    def on_elu(self, alpha: float = 1.0, inplace: bool = False) -> None:
        require(alpha == 1, "has an ELU whose alpha is not 1")
        self._add(ops.Apply("elu"))

    def on_tanh(self) -> None:
        self._add(ops.Apply("tanh"))

    def on_sigmoid(self) -> None:
        self._add(ops.Apply("sigmoid"))

    # The loss takes the logarithm of a softmax itself, so the one that ends a network changes nothing.
    def on_log_softmax(self, dim: int | None = None, _stacklevel: int = 0, dtype: None = None) -> None:
        require(self.current.ndim == 2 and dim in (None, 1, -1) and self.ending != "softmax", "has an unusual softmax")
        self.ending = "log_softmax"

    def on_softmax(self, dim: int | None = None, _stacklevel: int = 0, dtype: None = None) -> None:
        self.on_log_softmax(dim)
        self.ending = "softmax"

    def on_clamp_min(self, min: float) -> None:
        require(self.ending == "softmax" and min < 1e-20, "uses `clamp_min`")

    def on_log(self) -> None:
        require(self.ending == "softmax", "uses `log`")
        self.ending = "log_softmax"

    # Scaling of the pixels. A border of zeros stays one under a factor, but not under a shift.
    def on_div(self, other: Any) -> None:
        scalable = all(isinstance(each, ops.Pad) for each in self.operations) and not self.ending
        require(scalable and isinstance(other, int | float) and other, "does arithmetic between its layers")
        self.divisor *= other

    def on_mul(self, other: Any) -> None:
        self.on_div(1 / other if isinstance(other, int | float) and other else None)

    def on_sub(self, other: Any) -> None:
        if isinstance(other, Tensor):
            fixed = id(other) in self.originals and not other.requires_grad and other.shape == self.mean.shape
            require(fixed and self.current.shape[1:] == self.shape, "is not one chain of layers")
        elif not other:
            return
        require(not self.operations, "does arithmetic between its layers")
        self.mean = self.mean + other * self.divisor

    def on_add(self, other: Any) -> None:
        require(not isinstance(other, Tensor), "is not one chain of layers")
        self.on_sub(-other)

    def _pool(self, pool: ops.Subsample, padding: Any = 0, dilation: Any = 1) -> None:
        self._require_maps()
        require(_square(padding) == 0 and _square(dilation) == 1, "has a padded or dilated pool")
        self._add(pool)

    def _require_maps(self) -> None:
        require(self.current.ndim == 4 and self.current.shape[1:] == self.shape, "reshapes its values into new maps")

    def _add(self, operation: Operation) -> None:
        require(not self.ending, "has layers after a softmax")
        self.operations.append(operation)

    def _own(self, copied: Any) -> Any:
        """Return the network's own tensor or module for its twin's."""
        if copied is None:
            return None
        require(id(copied) in self.originals, "computes its weights from other tensors")
        require(id(copied) in self.unused, "uses one layer twice")
        self.unused.remove(id(copied))
        return self.originals[id(copied)]
