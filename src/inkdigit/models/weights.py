"""Takes a network's weights back out of its model file."""

import re
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from inkdigit.core.errors import InkdigitError
from inkdigit.core.progress import notify
from inkdigit.evaluation.evaluate import open_classifier


def load_weights(network: nn.Module, file: str | Path, classes: tuple[str, ...], pixels: Tensor | None = None) -> None:
    """Give `network`, which tells `classes` apart, the weights in a model file of the same architecture.

    If the file has other classes, the output layer takes only the rows of those that both have.
    `pixels` are some of the images on which the network is to be trained further.
    """
    labels = open_classifier(file, threads=1).info.labels
    stored, folded = _stored_tensors(file, network)
    own = {name: tensor for name, tensor in network.state_dict().items() if tensor.is_floating_point()}
    if not stored:
        raise InkdigitError(f"{file} does not hold the weights of one trained network")
    if strange := stored.keys() - own.keys():
        raise InkdigitError(f"{file} holds another network: this one has no {min(strange)}")
    if missing := {name for name, _ in network.named_parameters()} - stored.keys():
        notify(f"{file} has no values for {', '.join(sorted(missing))}, which keep their initial ones")
    for name, values in stored.items():
        target = own[name]
        by_class = labels != classes and name in _output_tensors(stored, len(labels))
        if target.shape != ((len(classes), *values.shape[1:]) if by_class else values.shape):
            raise InkdigitError(
                f"{file} holds another network: its {name} is {tuple(values.shape)}, not {tuple(target.shape)}"
            )
        if by_class:
            shared = [label for label in classes if label in labels]
            target[list(map(classes.index, shared))] = values[list(map(labels.index, shared))]
        else:
            target.copy_(values)
    if pixels is not None and folded:
        _measure_norms(network, folded, pixels)


def _stored_tensors(file: str | Path, network: nn.Module) -> tuple[dict[str, Tensor], list[nn.Module]]:
    """Return the file's weights under their names in `network`, in the order of their use, and any folded norms."""
    graph = onnx.load_model_from_string(Path(file).read_bytes()).graph
    tensors = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in tensors:  # Equal tensors are stored once.
            tensors[node.output[0]] = tensors[node.input[0]]
    stored, layers = {}, dict(network.named_children())
    folded: list[nn.Module] = []
    following = dict(pairwise(layers))
    for node in (node for node in graph.node if node.op_type != "Identity"):
        for name in node.input:
            if name.startswith("network.") and name in tensors and tensors[name].is_floating_point():
                stored[re.sub(r"^(network\.){1,2}", "", name)] = tensors[name]
        # Release 0.1.0 folded each batch norm into the convolution before it, and only their node kept a name.
        if node.op_type in ("Conv", "MatMul") and node.input[1].startswith("onnx::") and node.input[1] in tensors:
            layer = re.sub(r"_[0-9]+$", "", node.name.split("/")[-2]) if node.name.startswith("/network/") else ""
            weight = tensors[node.input[1]]
            stored[f"{layer}.weight"] = weight.T if node.op_type == "MatMul" else weight
            if isinstance(norm := layers.get(following.get(layer, "")), nn.BatchNorm2d) and len(node.input) == 3:
                bias = tensors[node.input[2]]
                unchanged: dict[str, Tensor | float] = {"weight": 1, "bias": bias, "running_mean": 0}
                unchanged["running_var"] = 1 - norm.eps
                stored |= {f"{following[layer]}.{key}": 0 * bias + value for key, value in unchanged.items()}
                stored |= {f"{layer}.bias": 0 * bias} if layers[layer].bias is not None else {}
                folded += [norm] * (norm not in folded)
    return stored, folded


def _measure_norms(network: nn.Module, norms: list[nn.Module], pixels: Tensor) -> None:
    """Give batch norms that only add a bias the statistics of their input, so that they do the same in training."""

    def measure(norm: Any, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        norm.bias += mean - norm.running_mean
        norm.running_mean[:], norm.running_var[:], norm.weight[:] = mean, variance, (variance + norm.eps).sqrt()

    with ExitStack() as hooks, torch.no_grad():
        for norm in norms:
            hooks.enter_context(norm.register_forward_pre_hook(measure))
        network.eval()(pixels)
    network.train()


def _output_tensors(stored: dict[str, Tensor], class_count: int) -> set[str]:
    """Return the names of the last layer with a matrix of weights, and of the batch norm after it if there is one."""
    names = list(stored)
    last = max(place for place, name in enumerate(names) if stored[name].ndim > 1)
    return {name for name in names[last:] if stored[name].shape[:1] == (class_count,)}
