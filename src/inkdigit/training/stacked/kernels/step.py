"""Strings the layers' kernels into one step."""

from itertools import pairwise

import torch
from torch import Tensor

from inkdigit.training.engine import Job
from inkdigit.training.stacked.kernels.convolution import Convolution
from inkdigit.training.stacked.kernels.dense import Dense, score
from inkdigit.training.stacked.kernels.dropconnect import DropConnect
from inkdigit.training.stacked.layers import SgdStep


class FusedStep(SgdStep):
    """`PlainStep`, in about fifteen launches."""

    def __init__(self, job: Job, dtype: torch.dtype = torch.bfloat16) -> None:
        super().__init__(job, dtype)
        self.convolutions = [Convolution(layer, self) for layer in self.layers if layer.pooled]
        self.hidden: list[Convolution | Dense | DropConnect] = [*self.convolutions]
        for below, layer in pairwise(self.layers[len(self.convolutions) - 1 : -1]):
            self.hidden.append(DropConnect(layer, self) if layer.drops_weights else Dense(layer, below, self))
        self.output = Dense(self.layers[-1], self.layers[-2], self)

    def refresh(self) -> None:
        """Round the convolutions' weights afresh."""
        for convolution in self.convolutions:
            convolution.refresh()

    def __call__(self, images: Tensor, labels: Tensor, keys: Tensor, settings: Tensor) -> None:
        """Take one step."""
        inputs = [images, *(part.outputs for part in self.hidden)]
        input_gradients = [None, *(part.gradient for part in self.hidden)]
        for number, part in enumerate(self.hidden):
            part.forward(inputs[number], keys)
        score(self, inputs[-1], self.output.layer.values, labels, self.output.gradient)
        for number, part in reversed(list(enumerate([*self.hidden, self.output]))):
            part.backward(inputs[number], input_gradients[number], keys, settings)
