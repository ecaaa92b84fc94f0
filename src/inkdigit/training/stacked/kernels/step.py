"""Strings the layers' kernels into one step."""

from itertools import pairwise

import torch
from torch import Tensor

from inkdigit.training.stacked.kernels.convolution import Convolution
from inkdigit.training.stacked.kernels.dense import Dense
from inkdigit.training.stacked.kernels.dropconnect import DropConnect
from inkdigit.training.stacked.layers import Stack


class FusedStep:
    """`PlainStep`, in about fifteen launches."""

    def __init__(self, stack: Stack, dtype: torch.dtype = torch.bfloat16) -> None:
        self.dtype = dtype
        self.convolutions = [Convolution(layer, stack, dtype) for layer in stack.layers if layer.pooled]
        self.hidden: list[Convolution | Dense | DropConnect] = [*self.convolutions]
        for below, layer in pairwise(stack.layers[len(self.hidden) - 1 : -1]):
            dense = DropConnect(layer, stack, dtype) if layer.drops_weights else Dense(layer, below, stack, dtype)
            self.hidden.append(dense)
        self.output = Dense(stack.layers[-1], stack.layers[-2], stack, dtype)

    def refresh(self) -> None:
        """Take note that the weights were changed from outside."""
        for convolution in self.convolutions:
            convolution.refresh()

    def __call__(self, images: Tensor, labels: Tensor, keys: Tensor, rates: Tensor) -> None:
        """Take one step."""
        inputs = [images, *(part.outputs for part in self.hidden)]
        input_gradients = [None, *(part.gradient for part in self.hidden)]
        for number, part in enumerate(self.hidden):
            part.forward(inputs[number], keys)
        self.output.score(inputs[-1], labels)
        for number, part in reversed(list(enumerate([*self.hidden, self.output]))):
            part.backward(inputs[number], input_gradients[number], keys, rates)
