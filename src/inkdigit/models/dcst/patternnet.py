"""MATLAB's `patternnet`: one tanh layer under a softmax, trained in float64 by scaled conjugate gradient."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from inkdigit.models.dcst.scg import descend

SMALLEST_GRADIENT = 1e-6


class Examples(NamedTuple):
    """Features (N, inputs) and their class indices."""

    features: Tensor
    truth: Tensor


class Layers(NamedTuple):
    """The network's parameters, with inputs in rows."""

    hidden_weights: Tensor
    hidden_biases: Tensor
    output_weights: Tensor
    output_biases: Tensor

    def flat(self) -> Tensor:
        """Return them all as one vector."""
        return torch.cat([part.flatten() for part in self])

    def shaped(self, vector: Tensor) -> "Layers":
        """Return views of `vector` in the shapes of these layers."""
        pieces = vector.split([part.numel() for part in self])
        return Layers(*(piece.view(part.shape) for piece, part in zip(pieces, self, strict=True)))

    def hidden_sums(self, features: Tensor) -> Tensor:
        """Return the hidden layer before its tanh."""
        return torch.addmm(self.hidden_biases, features, self.hidden_weights)

    def logits(self, features: Tensor) -> Tensor:
        """Return the output before its softmax."""
        return torch.addmm(self.output_biases, self.hidden_sums(features).tanh_(), self.output_weights)


def nguyen_widrow(inputs: int, hidden: int, classes: int, seed: int, device: torch.device) -> Layers:
    """Return starting weights that spread the hidden units' steep regions over inputs in [-1, 1]."""
    generator = torch.Generator().manual_seed(seed)
    length = 0.7 * hidden ** (1 / inputs)
    directions = torch.randn(inputs, hidden, generator=generator, dtype=torch.float64)
    layers = (
        length * directions / directions.norm(dim=0),
        torch.linspace(-length, length, hidden, dtype=torch.float64),
        math.sqrt(3 / hidden) * (2 * torch.rand(hidden, classes, generator=generator, dtype=torch.float64) - 1),
        torch.zeros(classes, dtype=torch.float64),
    )
    return Layers(*(part.to(device) for part in layers))


class NetworkPoint:
    """The loss at one set of weights: cross-entropy averaged over the examples and, as in MATLAB, the outputs.

    The hidden sums are linear along a line, so one product with the features serves both the optimiser's probe and
    its step. That makes two large matrix products an epoch where two plain gradients take four.
    """

    def __init__(self, layers: Layers, train: Examples, sums: Tensor, heading: tuple[Layers, Tensor] | None) -> None:
        self.layers, self._train, self._sums, self._heading = layers, train, sums, heading
        self._hidden = sums.tanh()
        self._logs = torch.addmm(layers.output_biases, self._hidden, layers.output_weights).log_softmax(dim=1)
        self.loss = -float(self._logs.gather(1, train.truth[:, None]).sum()) / self._logs.numel()

    @cached_property
    def gradient(self) -> Tensor:
        """The gradient of the loss, as one flat vector."""
        at_sums, at_output_weights, at_output_biases = self._backward()
        return Layers(self._train.features.T @ at_sums, at_sums.sum(0), at_output_weights, at_output_biases).flat()

    def slope(self) -> float:
        """Return how fast the loss changes along the line that this point came from."""
        assert self._heading is not None
        direction, sums_change = self._heading
        changes = (sums_change, direction.output_weights, direction.output_biases)
        return sum(float(at.flatten() @ change.flatten()) for at, change in zip(self._backward(), changes, strict=True))

    def line(self, direction: Tensor) -> Callable[[float], "NetworkPoint"]:
        """Return the function from a step to the point that lies `step * direction` from here."""
        shaped = self.layers.shaped(direction)
        sums_change = shaped.hidden_sums(self._train.features)
        return lambda step: NetworkPoint(
            self.layers.shaped(self.layers.flat() + step * direction),
            self._train,
            self._sums.add(sums_change, alpha=step),
            (shaped, sums_change),
        )

    def _backward(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the gradient at the hidden sums, the output weights and the output biases."""
        at_logits = self._logs.exp()
        at_logits[torch.arange(len(at_logits), device=at_logits.device), self._train.truth] -= 1
        at_logits /= at_logits.numel()
        at_sums = torch.ops.aten.tanh_backward(at_logits @ self.layers.output_weights.T, self._hidden)
        return at_sums, self._hidden.T @ at_logits, at_logits.sum(0)


@dataclass(frozen=True)
class SolverResult:
    """The weights with the best validation loss, and how they were reached. Curves start at epoch 0."""

    layers: Layers
    best_epoch: int
    stopped_by: Literal["epochs", "gradient", "validation"]
    curves: dict[str, list[float]]


def fit_network(
    start: Layers,
    train: Examples,
    watched: dict[str, Examples],
    *,
    epochs: int,
    max_failures: int,
    on_epoch: Callable[[int], None],
) -> SolverResult:
    """Train until a stopping rule holds. Each of `watched` gets a loss curve, and only "validation" steers."""
    first = NetworkPoint(start, train, start.hidden_sums(train.features), None)
    curves: dict[str, list[float]] = {}
    best, best_epoch, best_loss, failures = start, 0, math.inf, 0
    for epoch, point in enumerate(chain([first], descend(first))):
        row = {"epoch": epoch, "train_loss": point.loss * len(start.output_biases)}
        for name, (features, truth) in watched.items():
            row[f"{name}_loss"] = float(torch.nn.functional.cross_entropy(point.layers.logits(features), truth))
        loss = row.get("validation_loss", row["train_loss"])
        if loss < best_loss:
            best, best_epoch, best_loss, failures = point.layers, epoch, loss, 0
        failures += loss > best_loss
        row |= {"gradient_norm": float(point.gradient.norm()), "validation_failures": failures}
        for name, value in row.items():
            curves.setdefault(name, []).append(value)
        on_epoch(epoch)
        if failures >= max_failures:
            return SolverResult(best, best_epoch, "validation", curves)
        if epoch >= epochs:
            return SolverResult(best, best_epoch, "epochs", curves)
        if row["gradient_norm"] < SMALLEST_GRADIENT:
            break
    return SolverResult(best, best_epoch, "gradient", curves)
