"""Fits a user's module to the trainer: finds the input that it takes, and what kind of scores it gives."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkdigit.core.errors import UsageError
from inkdigit.models.custom.files import explained

PROBES = 3


class Adapted(nn.Module):
    """A user's `module` as a network from pixels (N, 1, side, side), 0 to 255, to logits."""

    def __init__(self, module: nn.Module, side_px: int, mean: float, std: float) -> None:
        """The module gets `(pixels / 255 - mean) / std`, in the first of the usual shapes that it accepts."""
        super().__init__()
        self.module, self.mean, self.std = module, mean, std
        pixels, errors = 255 * torch.rand(PROBES, 1, side_px, side_px), []
        for padded_px in sorted({side_px, 28, 32}):
            square = padded_px, padded_px
            for shape in ((1, *square), (padded_px**2,), square, (3, *square)):
                self.border_px, self.shape = (padded_px - side_px) // 2, shape
                try:
                    with torch.no_grad():
                        self.module.eval()
                        scores = self._scores(self.module, pixels)  # which also sizes any lazy layers
                        training_scores = self._scores(copy.deepcopy(self.module).train(), pixels)
                except Exception as error:  # A wrong shape can raise anything.
                    errors.append(error)
                    continue
                # Some networks end in a softmax only when they are not training.
                self.gives_probabilities = {
                    False: _are_probabilities(scores),
                    True: _are_probabilities(training_scores),
                }
                self.train()
                return
        raise UsageError(
            f"{type(module).__name__} fails on images ({PROBES}, 1, {side_px}, {side_px}), and on the other usual"
            f" shapes: {explained(errors[0])}"
        ) from errors[0]

    def forward(self, pixels: Tensor) -> Tensor:
        scores = self._scores(self.module, pixels)
        return scores.clamp_min(1e-30).log() if self.gives_probabilities[self.training] else scores

    def _scores(self, module: nn.Module, pixels: Tensor) -> Tensor:
        values = functional.pad(pixels, [self.border_px] * 4) if self.border_px else pixels
        values = (values - 255 * self.mean) / (255 * self.std)
        if self.shape[0] == 3:
            values = values.repeat(1, 3, 1, 1)
        output: Any = module(values if len(self.shape) == 3 else values.reshape(-1, *self.shape))
        if isinstance(output, Mapping):
            output = output.get("logits", output)
        scores = output[0] if isinstance(output, tuple | list) else output
        if not isinstance(scores, Tensor):
            raise TypeError(f"it returns a {type(scores).__name__}, not a tensor")
        if scores.ndim == 4 and scores.shape[2:] == (1, 1):
            scores = scores.flatten(1)
        if scores.ndim != 2 or scores.shape[0] != pixels.shape[0]:
            raise ValueError(f"it returns {tuple(scores.shape)}, not a row of class scores for each image")
        return scores


def own_module(network: nn.Module) -> nn.Module:
    """Return a user's module out of its adapter, and any other network as it is."""
    return network.module if isinstance(network, Adapted) else network


def _are_probabilities(scores: Tensor) -> bool:
    return bool((scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-4).all())
