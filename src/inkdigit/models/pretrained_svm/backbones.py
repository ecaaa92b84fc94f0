"""Frozen ImageNet networks as modules from a digit's pixels to its features, each with its own preprocessing."""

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
from numpy.typing import ArrayLike, NDArray
from onnx import numpy_helper
from safetensors.torch import load
from torch import Tensor, nn

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.models.export import Classifier, to_onnx

CAFFE_MEANS_BGR = (104.0, 116.7, 122.7)
# The stride, padding and groups of each convolution.
ALEXNET_CONVOLUTIONS = ((4, 0, 1), (1, 2, 2), (1, 1, 1), (1, 1, 2), (1, 1, 2))
# How many of the dense layers and their ReLUs to run. Here and below, the default layer comes first.
ALEXNET_LAYERS = {"fc7": 3, "relu7": 4, "fc6": 1, "relu6": 2}
IMAGENET_MEANS = (0.485, 0.456, 0.406)
IMAGENET_DEVIATIONS = (0.229, 0.224, 0.225)
# How many stages to run, and the side of the grid that their output is averaged over. The first two give about as
# many features as fc7: 4 x 4 x 256 and 3 x 3 x 512. `pool` is the network's own 512.
RESNET_LAYERS = {"layer3": (3, 4), "layer4": (4, 3), "pool": (4, 1)}


@dataclass(frozen=True, eq=False)
class Backbone:
    """A network cut at `layer`. It maps pixels (N, 1, 28, 28), from 0 to 255, to features (N, width)."""

    architecture: str
    layer: str
    side_px: int
    source: str
    sha256: str
    network: nn.Sequential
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

    def classifier(self, weights: NDArray[np.float32]) -> bytes:
        """Return the graph of this network under a linear layer, whose `weights` have the biases last."""
        return to_onnx(
            Classifier(nn.Sequential(*self.network, _dense(*map(torch.tensor, (weights[:, :-1], weights[:, -1])))))
        )


class _Input(nn.Module):
    """Enlarges the pixels bicubically, holds them to 0-255 as a byte image would be, and normalises three channels."""

    def __init__(self, side_px: int, means: ArrayLike, deviations: ArrayLike = 1.0) -> None:
        super().__init__()
        self.matrix = nn.Buffer(torch.tensor(bicubic_matrix(28, side_px)).float())
        self.means, self.deviations = (nn.Buffer(torch.tensor(v).float().view(-1, 1, 1)) for v in (means, deviations))

    def forward(self, pixels: Tensor) -> Tensor:
        enlarged = (self.matrix @ pixels @ self.matrix.T).clamp(0, 255)
        return ((enlarged - self.means) / self.deviations).contiguous(memory_format=torch.channels_last)


class _LocalResponseNorm(nn.Module):
    """x / (1 + 0.0001 mean(x^2))^0.75 over five channels. As a convolution it is far quicker than the stock layer."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        neighbours = (torch.arange(channels)[:, None] - torch.arange(channels)).abs() <= 2
        self.mean = _convolution(neighbours[..., None, None] * 0.0001 / 5, torch.ones(channels))

    def forward(self, values: Tensor) -> Tensor:
        root: Tensor = self.mean(values * values).sqrt()
        return values / (root * root.sqrt())


def _alexnet(content: bytes, layer: str, side_px: int) -> nn.Sequential:
    """Build BVLC AlexNet from the weights in the ONNX model zoo's file."""
    graph = onnx.load_model_from_string(content).graph
    stored = {
        each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer if not each.external_data
    }
    # Layers are found by position: Caffe rectifies in place, so converted graphs give the name fc7 to relu7.
    weights = [[stored[name] for name in node.input[1:]] for node in graph.node if node.op_type in ("Conv", "Gemm")]
    *convolutions, fc6, fc7, _ = weights
    network = nn.Sequential(_Input(side_px, CAFFE_MEANS_BGR))
    for number, ((kernels, biases), shape) in enumerate(zip(convolutions, ALEXNET_CONVOLUTIONS, strict=True), 1):
        network.extend([_convolution(kernels, biases, *shape), nn.ReLU()])
        if number <= 2:
            network.extend([_LocalResponseNorm(len(kernels)), nn.MaxPool2d(3, 2)])
    head = [_dense(*fc6), nn.ReLU(), _dense(*fc7), nn.ReLU()]
    return network.extend([nn.MaxPool2d(3, 2), nn.Flatten(), *head[: ALEXNET_LAYERS[layer]]])


class _ResidualBlock(nn.Module):
    def __init__(self, weights: dict[str, Tensor], name: str) -> None:
        super().__init__()
        halves = f"{name}.downsample.0.weight" in weights
        self.first = _folded(weights, f"{name}.conv1", f"{name}.bn1", 1 + halves)
        self.second = _folded(weights, f"{name}.conv2", f"{name}.bn2", 1)
        self.shortcut = _folded(weights, f"{name}.downsample.0", f"{name}.downsample.1", 2) if halves else nn.Identity()

    def forward(self, values: Tensor) -> Tensor:
        return torch.relu_(self.second(self.first(values).relu_()).add_(self.shortcut(values)))


def _resnet18(content: bytes, layer: str, side_px: int) -> nn.Sequential:
    """Build ResNet-18 from weights under timm's names."""
    weights = {name: tensor.float() for name, tensor in load(content).items()}
    if "layer1.2.conv1.weight" in weights:
        raise ValueError("it has more layers")
    stages, grid = RESNET_LAYERS[layer]
    cells = math.ceil(side_px / 2 ** (stages + 1))
    return nn.Sequential(
        _Input(side_px, np.multiply(IMAGENET_MEANS, 255), np.multiply(IMAGENET_DEVIATIONS, 255)),
        *(_folded(weights, "conv1", "bn1", 2), nn.MaxPool2d(3, 2, 1), nn.ReLU()),
        *(_ResidualBlock(weights, f"layer{stage + 1}.{index}") for stage in range(stages) for index in range(2)),
        nn.AvgPool2d(cells - cells // grid * (grid - 1), cells // grid),
        nn.Flatten(),
    )


def _folded(weights: dict[str, Tensor], convolution: str, norm: str, stride: int) -> nn.Module:
    """Return a convolution with its batch norm folded in."""
    gains = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
    kernels = weights[f"{convolution}.weight"] * gains[:, None, None, None]
    biases = weights[f"{norm}.bias"] - gains * weights[f"{norm}.running_mean"]
    return _convolution(kernels, biases, stride, kernels.shape[-1] // 2)


def _convolution(kernels: Tensor, biases: Tensor, stride: int = 1, padding: int = 0, groups: int = 1) -> nn.Module:
    outputs, inputs, side, _ = kernels.shape
    layer = nn.Conv2d(inputs * groups, outputs, side, stride, padding, groups=groups, device="meta")
    layer.load_state_dict({"weight": kernels.to(memory_format=torch.channels_last), "bias": biases}, assign=True)
    return layer


def _dense(weights: Tensor, biases: Tensor) -> nn.Module:
    layer = nn.Linear(weights.shape[1], len(weights), device="meta")
    layer.load_state_dict({"weight": weights, "bias": biases}, assign=True)
    return layer


class _Family(NamedTuple):
    architecture: str
    repository: str
    file: str
    layers: tuple[str, ...]
    sides_px: tuple[int, ...]  # the size that it was trained at comes first
    build: Callable[[bytes, str, int], nn.Sequential]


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
        network = family.build(content, layer, side_px).requires_grad_(False)
        # One pass finds the number of features, and any weights of the wrong shape.
        width = network(torch.zeros(1, 1, 28, 28)).shape[1]
    except Exception as error:  # Protobuf, safetensors and PyTorch each have errors of their own.
        raise InkdigitError(f"{source} is damaged, or does not hold the weights of {family.architecture}") from error
    return Backbone(family.architecture, layer, side_px, source, hashlib.sha256(content).hexdigest(), network, width)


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


def bicubic_matrix(from_px: int, to_px: int) -> NDArray[np.float64]:
    """Return the (to, from) weights of Keys' cubic with a = -0.5, mirrored at the edges, as MATLAB resizes."""
    centres = (np.arange(to_px) + 0.5) * from_px / to_px - 0.5
    distance = np.abs(centres[:, None] - np.arange(-2, from_px + 2))
    near, far = np.polyval([1.5, -2.5, 0, 1], distance), np.polyval([-0.5, 2.5, -4, 2], distance)
    weights = np.select([distance <= 1, distance < 2], [near, far])
    return np.asarray(weights @ np.pad(np.eye(from_px), ((2, 2), (0, 0)), mode="symmetric"))
