"""From PyTorch modules to the graph of a model file."""

from __future__ import annotations

import io
import warnings
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from inkdigit.augment.device import center
from inkdigit.datasets import SIDE_PX

if TYPE_CHECKING:
    import onnx

OPSET = 17


class Classifier(nn.Module):
    """A trained network as its model file has it: from pixels (N, 28, 28) to probabilities."""

    def __init__(self, network: nn.Module, centered: bool) -> None:
        super().__init__()
        self.network = network
        self.centered = centered

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.network((center(pixels) if self.centered else pixels).unsqueeze(1))
        return logits.softmax(1)


def to_onnx(classifier: nn.Module) -> onnx.ModelProto:
    """Return the graph of a module on the CPU that maps pixels (N, 28, 28), 0 to 255, to probabilities."""
    import onnx

    content = io.BytesIO()
    with warnings.catch_warnings():
        # Tracing takes a fraction of a second, where the exporter that deprecates it takes longer than `fast` trains.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")
        torch.onnx.export(
            classifier.eval(),
            (torch.zeros(2, SIDE_PX, SIDE_PX),),
            content,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=["probabilities"],
            dynamic_axes={"pixels": {0: "images"}, "probabilities": {0: "images"}},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(content.getvalue())
