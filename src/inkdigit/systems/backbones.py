"""Frozen ImageNet networks as ONNX graphs from a digit's pixels to its features, each with its own preprocessing."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from safetensors.numpy import load

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.graphs import PIXELS, GraphBuilder, attributes_of
from inkdigit.systems.torch_graph import TorchGraph

CAFFE_MEANS_BGR = (104.0, 116.7, 122.7)
ALEXNET_OPERATORS = ["Conv", "Relu", "LRN", "MaxPool"] * 2 + ["Conv", "Relu"] * 3 + ["MaxPool"] + ["Gemm", "Relu"] * 2
# How many of those operators to run. Here and below, the default layer comes first.
ALEXNET_LAYERS = {"fc7": 18, "relu7": 19, "fc6": 16, "relu6": 17}
IMAGENET_MEANS = (0.485, 0.456, 0.406)
IMAGENET_DEVIATIONS = (0.229, 0.224, 0.225)
# How many stages to run, and the side of the grid that their output is averaged over. The first two give about as
# many features as fc7: 4 x 4 x 256 and 3 x 3 x 512. `pool` is the network's own 512.
RESNET_LAYERS = {"layer3": (3, 4), "layer4": (4, 3), "pool": (4, 1)}


@dataclass(frozen=True, eq=False)
class Backbone:
    """A network cut at `layer`. `features` names the value of `graph` that is (N, width)."""

    architecture: str
    layer: str
    side_px: int
    source: str
    sha256: str
    graph: GraphBuilder
    features: str
    width: int

    def describe(self) -> dict[str, str | int]:
        """Return which weights these are, for a model file's metadata."""
        return {
            "backbone": self.architecture,
            "layer": self.layer,
            "side_px": self.side_px,
            "weights": self.source,
            "sha256": self.sha256,
        }


def _alexnet(content: bytes, layer: str, side_px: int) -> tuple[GraphBuilder, str]:
    """Rebuild the ONNX model zoo's graph, which takes one 224-pixel picture, for batches of Caffe's 227."""
    source = onnx.load_model_from_string(content).graph
    weights = {tensor.name: tensor for tensor in source.initializer if not tensor.external_data}
    for node in source.node:
        if node.op_type == "ConstantOfShape":
            value = numpy_helper.to_array(attributes_of(node)["value"]).item()
            shape = numpy_helper.to_array(weights[node.input[0]])
            weights[node.output[0]] = numpy_helper.from_array(np.full(shape, value, np.float32))
    # Layers are found by position: Caffe rectifies in place, so converted graphs give the name fc7 to relu7.
    layers = [node for node in source.node if node.op_type in ALEXNET_OPERATORS]
    if [node.op_type for node in layers[: len(ALEXNET_OPERATORS)]] != ALEXNET_OPERATORS:
        raise ValueError("its layers differ")
    graph = GraphBuilder()
    value = graph.add("Sub", _enlarged(graph, side_px), np.reshape(CAFFE_MEANS_BGR, (3, 1, 1)))
    for node in layers[: ALEXNET_LAYERS[layer]]:
        arrays = [numpy_helper.to_array(weights[name]) for name in node.input[1:]]
        if node.op_type == "Conv":
            channels = len(arrays[0])
        if node.op_type == "LRN":
            value = _local_response_norm(graph, value, channels)
        else:
            value = graph.add("Flatten", value) if node.op_type == "Gemm" else value
            value = graph.add(node.op_type, value, *arrays, **attributes_of(node))
    return graph, value


def _local_response_norm(graph: GraphBuilder, value: str, channels: int) -> str:
    """Add x / (1 + 0.0001 mean(x^2))^0.75 over five channels. ONNX Runtime's LRN takes as long as all the rest."""
    neighbours = np.abs(np.subtract.outer(np.arange(channels), np.arange(channels))) <= 2
    squares = graph.add("Mul", value, value)
    root = graph.add("Sqrt", graph.add("Conv", squares, neighbours[..., None, None] * 0.0001 / 5, np.ones(channels)))
    return graph.add("Div", value, graph.add("Mul", root, graph.add("Sqrt", root)))


def _resnet18(content: bytes, layer: str, side_px: int) -> tuple[GraphBuilder, str]:
    """Build ResNet-18 from weights under timm's names, with each batch norm folded into its convolution."""
    weights = {name: array.astype(np.float32) for name, array in load(content).items()}
    if "layer1.2.conv1.weight" in weights:
        raise ValueError("it has more layers")
    graph = GraphBuilder()

    def convolve(value: str, convolution: str, norm: str, stride: int = 1) -> str:
        kernels = weights[f"{convolution}.weight"]
        gains = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        biases = weights[f"{norm}.bias"] - gains * weights[f"{norm}.running_mean"]
        shape = {"strides": [stride] * 2, "pads": [kernels.shape[-1] // 2] * 4}
        return graph.add("Conv", value, kernels * gains[:, None, None, None], biases, **shape)

    value = graph.add("Sub", _enlarged(graph, side_px), 255 * np.reshape(IMAGENET_MEANS, (3, 1, 1)))
    value = graph.add("Div", value, 255 * np.reshape(IMAGENET_DEVIATIONS, (3, 1, 1)))
    value = graph.add("Relu", convolve(value, "conv1", "bn1", 2))
    value = graph.add("MaxPool", value, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    stages, grid = RESNET_LAYERS[layer]
    for block in (f"layer{stage + 1}.{index}" for stage in range(stages) for index in range(2)):
        halves = f"{block}.downsample.0.weight" in weights
        shortcut = convolve(value, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else value
        value = graph.add("Relu", convolve(value, f"{block}.conv1", f"{block}.bn1", 1 + halves))
        value = graph.add("Relu", graph.add("Add", convolve(value, f"{block}.conv2", f"{block}.bn2"), shortcut))
    cells = math.ceil(side_px / 2 ** (stages + 1))
    stride = cells // grid
    value = graph.add("AveragePool", value, kernel_shape=[cells - stride * (grid - 1)] * 2, strides=[stride] * 2)
    return graph, graph.add("Flatten", value)


class _Family(NamedTuple):
    architecture: str
    repository: str
    file: str
    layers: tuple[str, ...]
    sides_px: tuple[int, ...]  # the size that it was trained at comes first
    build: Callable[[bytes, str, int], tuple[GraphBuilder, str]]


FAMILIES = {
    "alexnet": _Family(
        "BVLC AlexNet", "onnxmodelzoo/bvlcalexnet-12", "bvlcalexnet-12.onnx", (*ALEXNET_LAYERS,), (227,), _alexnet
    ),
    "resnet18": _Family(
        "ResNet-18", "timm/resnet18.a1_in1k", "model.safetensors", (*RESNET_LAYERS,), (224, 160, 112), _resnet18
    ),
}


def load_backbone(choice: str, layer: str | None = None, side_px: int | None = None) -> Backbone:
    """Return `alexnet` or `resnet18` from Hugging Face, or the same from a local .onnx or .safetensors file."""
    by_suffix = {Path(family.file).suffix: family for family in FAMILIES.values()}
    family = FAMILIES.get(choice) or by_suffix.get(Path(choice).suffix.lower())
    if family is None:
        raise UsageError("backbone must be alexnet, resnet18, an AlexNet .onnx file or a ResNet-18 .safetensors file")
    layer = layer or family.layers[0]
    if layer not in family.layers:
        raise UsageError(f"{family.architecture} has no layer {layer!r}; choose from {', '.join(family.layers)}")
    side_px = side_px or family.sides_px[0]
    if side_px not in family.sides_px:
        raise UsageError(f"{family.architecture} takes a side_px of {' or '.join(map(str, family.sides_px))}")
    path = _download(family) if choice in FAMILIES else Path(choice)
    source = family.repository if choice in FAMILIES else path.name
    return _built(family, layer, side_px, source, path, path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _built(family: _Family, layer: str, side_px: int, source: str, path: Path, _modified_ns: int) -> Backbone:
    content = path.read_bytes()
    try:
        graph, features = family.build(content, layer, side_px)
        # One pass finds the number of features, and any weights of the wrong shape.
        width = TorchGraph(graph, features, torch.device("cpu"))(np.zeros((1, 28, 28), np.float32)).shape[1]
    except Exception as error:  # Protobuf, safetensors and PyTorch each have errors of their own.
        raise InkdigitError(f"{source} is damaged, or does not hold the weights of {family.architecture}") from error
    return Backbone(
        family.architecture, layer, side_px, source, hashlib.sha256(content).hexdigest(), graph, features, width
    )


@lru_cache
def _download(family: _Family) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(family.repository, family.file))
    except Exception as error:  # The hub's errors and those of its HTTP client share no narrower base.
        raise InkdigitError(
            f"could not download {family.architecture} from huggingface.co/{family.repository}; "
            f"give a copy of {family.file} with --set backbone=FILE, or choose from {', '.join(FAMILIES)}"
        ) from error


def _enlarged(graph: GraphBuilder, side_px: int) -> str:
    """Add the bicubic enlargement of the pixels to (N, 1, side, side), held to 0-255 as a byte image would be."""
    matrix = bicubic_matrix(28, side_px)
    enlarged = graph.add("MatMul", matrix, graph.add("MatMul", PIXELS, matrix.T))
    return graph.add("Unsqueeze", graph.add("Clip", enlarged, 0.0, 255.0), [1])


def bicubic_matrix(from_px: int, to_px: int) -> NDArray[np.float64]:
    """Return the (to, from) weights of Keys' cubic with a = -0.5, mirrored at the edges, as MATLAB resizes."""
    centres = (np.arange(to_px) + 0.5) * from_px / to_px - 0.5
    distance = np.abs(centres[:, None] - np.arange(-2, from_px + 2))
    near, far = np.polyval([1.5, -2.5, 0, 1], distance), np.polyval([-0.5, 2.5, -4, 2], distance)
    weights = np.select([distance <= 1, distance < 2], [near, far])
    return np.asarray(weights @ np.pad(np.eye(from_px), ((2, 2), (0, 0)), mode="symmetric"))
