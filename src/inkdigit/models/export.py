"""From PyTorch modules to the graph of a model file."""

from __future__ import annotations

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from inkdigit.augment import Augmentation, named
from inkdigit.augment.device import as_presented
from inkdigit.core.model_file import OPSET
from inkdigit.datasets import SIDE_PX

if TYPE_CHECKING:
    import onnx

TRACED_BATCH = 11  # a size that hardly any layer has
_EXPORTER = threading.Lock()  # PyTorch's exporter keeps its state in globals.


class Classifier(nn.Module):
    """A trained network as its model file has it: from pixels (N, 28, 28) to probabilities."""

    def __init__(self, network: nn.Module, augmentation: Augmentation | None = None) -> None:
        """`augmentation` is the training set, whose centering every picture then gets."""
        super().__init__()
        self.network, self.augmentation = network, augmentation or named("original")
        self.temperature = 1.0

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.network(as_presented(self.augmentation, pixels).unsqueeze(1))
        return (logits / self.temperature).softmax(1)


def to_onnx(classifier: nn.Module) -> bytes:
    """Return the graph of a module on the CPU that maps pixels (N, 28, 28), 0 to 255, to probabilities."""
    example, batch = torch.zeros(TRACED_BATCH, SIDE_PX, SIDE_PX), {0: "images"}
    axes = {"pixels": batch, "probabilities": batch}
    # Unfolded, the file holds every weight under its own name, so that training can go on from it.
    content = _traced(classifier, example, "pixels", "probabilities", axes, fold=False)
    return _with_any_batch(content) if np.int64(TRACED_BATCH).tobytes() in content else content


def trace_graph(
    module: nn.Module, example: Tensor, input_name: str, output_name: str, dynamic_axes: dict[str, dict[int, str]]
) -> onnx.ModelProto:
    """Return the graph of what `module` does to `example`. `dynamic_axes` names the sizes that may vary."""
    import onnx

    return onnx.load_from_string(_traced(module, example, input_name, output_name, dynamic_axes, fold=True))


def _with_any_batch(content: bytes) -> bytes:
    """The tracer takes `x.view(len(x), -1)` for a fixed size. In ONNX, a size of 0 keeps the input's."""
    import onnx

    model = onnx.load_from_string(content)
    shapes = {node.input[1] for node in model.graph.node if node.op_type == "Reshape"}
    for tensor in (n.attribute[0].t for n in model.graph.node if n.op_type == "Constant" and n.output[0] in shapes):
        if (shape := onnx.numpy_helper.to_array(tensor).tolist())[:1] == [TRACED_BATCH]:
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.array([0, *shape[1:]], np.int64)))
    return bytes(model.SerializeToString())


@contextmanager
def _replaced(owner: Any, name: str, function: object) -> Iterator[None]:
    usual = getattr(owner, name)
    setattr(owner, name, function)
    try:
        yield
    finally:
        setattr(owner, name, usual)


def _traced(
    module: nn.Module,
    example: Tensor,
    input_name: str,
    output_name: str,
    dynamic_axes: dict[str, dict[int, str]],
    fold: bool,
) -> bytes:
    from torch.onnx._internal.torchscript_exporter import onnx_proto_utils

    content = io.BytesIO()
    with (
        _EXPORTER,
        warnings.catch_warnings(),
        # The exporter would print its whole graph on a failure, and import `onnx` for functions that we never have.
        _replaced(torch._C, "_jit_onnx_log", lambda *_: None),
        _replaced(onnx_proto_utils, "_add_onnxscript_fn", lambda graph, _: graph),
    ):
        # Tracing takes a fraction of a second, where the exporter that deprecates it takes longer than `fast` trains.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding|Exporting a model to ONNX with a batch|ONNX export mode")
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        torch.onnx.export(
            module.eval(),
            (example,),
            content,  # type: ignore[arg-type]
            input_names=[input_name],
            output_names=[output_name],
            dynamic_axes=dynamic_axes,
            opset_version=OPSET,
            do_constant_folding=fold,
            dynamo=False,
        )
    return content.getvalue()
