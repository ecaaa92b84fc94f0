"""From PyTorch modules to the graph of a model file."""

import io
import threading
import warnings

import onnx
import torch
from torch import Tensor, nn

from inkdigit.augment.device import center
from inkdigit.core.graphs import OPSET
from inkdigit.datasets import SIDE_PX

_EXPORTER = threading.Lock()  # PyTorch's exporter keeps its state in globals.


class Classifier(nn.Module):
    """A trained network as its model file has it: from pixels (N, 28, 28) to probabilities."""

    def __init__(self, network: nn.Module, centered: bool = False, temperature: float = 1.0) -> None:
        super().__init__()
        self.network = network
        self.centered, self.temperature = centered, temperature

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.network((center(pixels) if self.centered else pixels).unsqueeze(1))
        return (logits / self.temperature).softmax(1)


def to_onnx(classifier: nn.Module) -> onnx.ModelProto:
    """Return the graph of a module on the CPU that maps pixels (N, 28, 28), 0 to 255, to probabilities."""
    example = torch.zeros(2, SIDE_PX, SIDE_PX)
    batch = {0: "images"}
    return trace_graph(classifier, example, "pixels", "probabilities", {"pixels": batch, "probabilities": batch})


def trace_graph(
    module: nn.Module, example: Tensor, input_name: str, output_name: str, dynamic_axes: dict[str, dict[int, str]]
) -> onnx.ModelProto:
    """Return the graph of what `module` does to `example`. `dynamic_axes` names the sizes that may vary."""
    content = io.BytesIO()
    with _EXPORTER, warnings.catch_warnings():
        # Tracing takes a fraction of a second, where the exporter that deprecates it takes longer than `fast` trains.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")
        torch.onnx.export(
            module.eval(),
            (example,),
            content,  # type: ignore[arg-type]
            input_names=[input_name],
            output_names=[output_name],
            dynamic_axes=dynamic_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(content.getvalue())
