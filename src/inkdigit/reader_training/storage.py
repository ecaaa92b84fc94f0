"""Between the reader's networks in PyTorch and their model files."""

import copy
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from inkdigit.core.errors import InkdigitError
from inkdigit.core.model_file import Model
from inkdigit.models.export import trace_graph
from inkdigit.reader_training.networks import EXTRAS, RecogniserNetwork, fold
from inkdigit.reading.framing import FIELD_HEIGHT_PX
from inkdigit.reading.recognition.alphabet import LABELS

_HALF = ".half"
_UNLEARNT_LOGIT = -6.0


def to_graph(network: nn.Module) -> onnx.ModelProto:
    """Return the network's graph. Weights are stored as float16, which halves the file, and widened on opening."""
    is_recogniser = isinstance(network, RecogniserNetwork)
    example = torch.zeros(1, 1, FIELD_HEIGHT_PX if is_recogniser else 64, 64)
    axes = {"ink": {3: "width"} if is_recogniser else {2: "height", 3: "width"}}
    model = trace_graph(fold(copy.deepcopy(network).cpu().float()), example, "ink", "scores", axes)
    del model.graph.output[0].type.tensor_type.shape.dim[:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT:
            name = weight.name
            weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), name + _HALF))
            model.graph.node.insert(0, helper.make_node("Cast", [name + _HALF], [name], to=onnx.TensorProto.FLOAT))
    return model


def load_recogniser(path: Path) -> RecogniserNetwork:
    """Return the network in a recogniser's file, with its batch norms folded in and outputs for all of `LABELS`."""
    info = Model(path).info
    if info.kind != "recogniser":
        raise InkdigitError(f"{path} is a {info.kind}; only a recogniser can be tuned")
    stored = onnx.load(path, load_external_data=False).graph.initializer
    weights = {w.name.removesuffix(_HALF): torch.tensor(numpy_helper.to_array(w), dtype=torch.float32) for w in stored}
    try:
        network = RecogniserNetwork(len(LABELS) + 1, tuple(info.origin["widths"]))
        for name, unlearnt in (("head.weight", 0.0), ("head.bias", _UNLEARNT_LOGIT)):
            weights[name] = _with_every_output(weights[name], info.labels, unlearnt)
        fold(network).load_state_dict(weights)
    except (KeyError, RuntimeError, ValueError) as error:
        raise InkdigitError(f"{path} holds a network that this version cannot tune") from error
    return network


def _with_every_output(head: Tensor, labels: tuple[str, ...], unlearnt: float) -> Tensor:
    """Give the last layer rows for the symbols and outputs that a stored recogniser does not have."""
    stored = head.unflatten(0, (2, -1))
    rows = [0, *(LABELS.index(label) + 1 for label in labels), *range(-EXTRAS, 0)][: stored.shape[1]]
    full: Tensor = stored.new_full((2, 1 + len(LABELS) + EXTRAS, *stored.shape[2:]), unlearnt)
    full[:, -1] = 0  # no opinion on print
    full[:, rows] = stored
    return full.flatten(0, 1)
