"""Runs a backbone's ONNX graph with PyTorch, since the ONNX Runtime that reading needs has no GPU support."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from torch import Tensor
from torch.nn import functional

from inkdigit.core.graphs import PIXELS, GraphBuilder, attributes_of

Attributes = dict[str, Any]


def _padded(values: Tensor, options: Attributes, fill: float) -> Tensor:
    top, left, bottom, right = options.get("pads", [0] * 4)
    return functional.pad(values, (left, right, top, bottom), value=fill)


def _convolve(options: Attributes, values: Tensor, kernels: Tensor, biases: Tensor) -> Tensor:
    strides, groups = options.get("strides", 1), options.get("group", 1)
    return functional.conv2d(_padded(values, options, 0), kernels, biases, strides, groups=groups)


OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": lambda _, left, right: left + right,
    "Sub": lambda _, left, right: left - right,
    "Mul": lambda _, left, right: left * right,
    "Sqrt": lambda _, values: values.sqrt(),
    "Div": lambda _, left, right: left / right,
    "MatMul": lambda _, left, right: left @ right,
    "Clip": lambda _, values, low, high: values.clamp(low, high),
    "Relu": lambda _, values: values.relu(),
    "Flatten": lambda _, values: values.flatten(1),
    "Unsqueeze": lambda _, values, axis: values.unsqueeze(int(axis)),
    "Gemm": lambda options, values, weights, biases: (
        values @ (weights.T if options.get("transB") else weights) + biases
    ),
    "Conv": _convolve,
    "MaxPool": lambda options, values: functional.max_pool2d(
        _padded(values, options, -torch.inf), options["kernel_shape"], options["strides"]
    ),
    "AveragePool": lambda options, values: functional.avg_pool2d(values, options["kernel_shape"], options["strides"]),
}


class TorchGraph:
    """The function from pixels to the value `output` of a graph, on `device`."""

    def __init__(self, graph: GraphBuilder, output: str, device: torch.device) -> None:
        self._nodes, self._output, self._device = graph.nodes, output, device
        self._constants = {each.name: torch.tensor(numpy_helper.to_array(each)).to(device) for each in graph.constants}
        self._last_use = {name: node.output[0] for node in graph.nodes for name in node.input}

    def __call__(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        values = {PIXELS: torch.from_numpy(pixels).to(self._device), **self._constants}
        for node in self._nodes:
            (output,) = node.output
            values[output] = OPERATORS[node.op_type](attributes_of(node), *(values[name] for name in node.input))
            values = {name: value for name, value in values.items() if self._last_use.get(name) != output}
        return values[self._output].cpu().numpy()
