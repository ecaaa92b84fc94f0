"""Takes a network's weights back out of its model file."""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from inkdigit.core.errors import InkdigitError
from inkdigit.core.progress import notify
from inkdigit.evaluation.evaluate import open_classifier


def load_weights(network: nn.Module, file: str | Path, classes: tuple[str, ...]) -> None:
    """Give `network`, which tells `classes` apart, the weights in a model file of the same architecture.

    If the file has other classes, the output layer takes only the rows of those that both have.
    """
    labels, stored = open_classifier(file, threads=1).info.labels, _stored_tensors(file)
    own = {name: tensor for name, tensor in network.state_dict().items() if tensor.is_floating_point()}
    if not stored or any(name.startswith("onnx::") for name in stored):
        raise InkdigitError(
            f"{file} does not hold one network's weights by name; a network trained again with this release will"
        )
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


def _stored_tensors(file: str | Path) -> dict[str, Tensor]:
    """Return the file's weights under their names in the network, in the order in which it uses them."""
    graph = onnx.load_model_from_string(Path(file).read_bytes()).graph
    tensors = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in tensors:  # Equal tensors are stored once.
            tensors[node.output[0]] = tensors[node.input[0]]
    used = [name for node in graph.node if node.op_type != "Identity" for name in node.input if name in tensors]
    named = [name for name in used if name.startswith(("network.", "onnx::")) and tensors[name].is_floating_point()]
    return {name.removeprefix("network."): tensors[name] for name in named}


def _output_tensors(stored: dict[str, Tensor], class_count: int) -> set[str]:
    """Return the names of the last layer with a matrix of weights, and of the batch norm after it if there is one."""
    names = list(stored)
    last = max(place for place, name in enumerate(names) if stored[name].ndim > 1)
    return {name for name in names[last:] if stored[name].shape[:1] == (class_count,)}
