"""Weights in the kernels' own layout, and the optimiser steps that change them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from inkdigit.models.optimisers import AdamW, Muon, Sgd
from inkdigit.training.cpu import muon
from inkdigit.training.cpu.program import Floats, Offsets, Program, zeros
from inkdigit.training.cpu.vectors import WIDTH, load, root, splat, store
from inkdigit.training.engine import TrainingJob
from inkdigit.training.updates import hidden_weights

# A step's settings have a row for each kind of update, holding the numbers that its routine reads.
WEIGHTS, BIASES, AVERAGE, MUON = range(4)
SETTINGS_SHAPE = 4, 5


@dataclass(frozen=True, eq=False)
class Weights:
    """A module's tensor as the matrix `values[0]`. Its moments and its average follow, as `values[1:]`."""

    tensor: torch.Tensor
    places: Offsets  # where each element of the tensor is in the flat matrix
    values: Floats

    @property
    def matrix(self) -> Floats:
        """The weights being trained."""
        matrix: Floats = self.values[0]
        return matrix


class Updater:
    """Keeps all the weights of a job's network, and plans their updates."""

    def __init__(self, job: TrainingJob, settings: Floats) -> None:
        """Each step, `settings` will hold that step's part of `schedule`."""
        self.job, self.settings = job, settings
        self.weights: list[Weights] = []
        optimiser = job.recipe.optimiser
        self.routine: Callable[..., None] = adamw
        self.moments = 2
        if isinstance(optimiser, Sgd):
            self.routine, self.moments = (momentum_sgd, 1) if optimiser.momentum else (plain_sgd, 0)
        hidden = hidden_weights(job.members[0].network.parameters())
        self.orthogonal = {id(tensor) for tensor in hidden if isinstance(optimiser, Muon)}
        self.averaged = job.recipe.average_decay > 0

    def adopt(self, tensor: torch.Tensor, width: int, channels: int = 1) -> Weights:
        """Take over a tensor (outputs, inputs...) as a matrix with a row for each input and `width` columns.

        PyTorch counts the inputs with their `channels` first. The rows have them last.
        """
        outputs, inputs = len(tensor), tensor.numel() // len(tensor)
        rows = np.arange(inputs).reshape(-1, channels).T.ravel()
        places = (np.arange(outputs)[:, None] + rows * width).reshape(tensor.shape)
        weights = Weights(tensor, places, zeros(1 + self.moments + self.averaged, inputs, width))
        for copy in (0, -1) if self.averaged else (0,):
            weights.values[copy].reshape(-1)[places] = tensor.detach().numpy()
        self.weights.append(weights)
        return weights

    def write_back(self) -> None:
        """Put the trained weights, or their average, into the modules."""
        for weights in self.weights:
            trained = weights.values[-1 if self.averaged else 0]
            weights.tensor.detach().copy_(torch.from_numpy(trained.reshape(-1)[weights.places]))

    def plan(self, program: Program, lane: int, weights: Weights, rows: slice, gradient: Floats | None) -> None:
        """Plan the update of some rows. Batch norm's running statistics have no gradient, and are only averaged."""
        part = weights.values[:, rows]
        if not weights.tensor.requires_grad:  # a frozen layer
            gradient = None
        if gradient is not None and id(weights.tensor) in self.orthogonal:
            program.add(lane, muon.nesterov, part[1], part[2], gradient, self.settings[MUON], part[0].size)
            return  # The rest needs the whole matrix, and waits for `finish`.
        if gradient is not None:
            settings = self.settings[BIASES if weights.tensor.dim() == 1 else WEIGHTS]
            program.add(lane, self.routine, *part[: 1 + self.moments], gradient, settings, part[0].size)
        if self.averaged:
            program.add(lane, blend, part[-1], part[0], self.settings[AVERAGE], part[0].size)

    def finish(self, program: Program) -> None:
        """Plan what is left of the update once every layer has planned its own part."""
        if isinstance(optimiser := self.job.recipe.optimiser, Muon):
            hidden = [weights for weights in self.weights if id(weights.tensor) in self.orthogonal]
            directions = muon.plan_rounds(program, [weights.values[2] for weights in hidden], optimiser.rounds)
            for weights, direction in zip(hidden, directions, strict=True):
                for lane, rows in program.shares(len(direction)):
                    operands = weights.matrix[rows], direction[rows], self.settings[MUON]
                    program.add(lane, plain_sgd, *operands, direction[rows].size)
                    self.plan(program, lane, weights, rows, None)

    def schedule(self, start: int, stop: int) -> Floats:
        """Return the settings of steps `start` up to `stop`."""
        optimiser, rates = self.job.recipe.optimiser, self.job.rates(start, stop)
        rows: dict[int, list[ArrayLike]] = {AVERAGE: [self.job.average_shares(start, stop)]}
        if isinstance(optimiser, Muon):
            rows[MUON] = [rates, optimiser.weight_decay, optimiser.momentum]
            rates = rates * np.float32(optimiser.adam_rate_factor)
            optimiser = optimiser.adam()
        if isinstance(optimiser, AdamW):
            taken = np.arange(start, stop) + 1.0
            first, second = 1 - optimiser.beta1**taken, np.sqrt(1 - optimiser.beta2**taken)
            shared = [rates * second / first, optimiser.epsilon * second, 1 - optimiser.beta1, 1 - optimiser.beta2]
            rows[WEIGHTS], rows[BIASES] = [*shared, 1 - rates * optimiser.weight_decay], [*shared, 1]
        else:
            bias_decay = optimiser.weight_decay * optimiser.decay_biases
            rows[WEIGHTS] = [rates, optimiser.weight_decay, optimiser.momentum]
            rows[BIASES] = [rates * optimiser.bias_rate_factor, bias_decay, optimiser.momentum]
        table = np.zeros((stop - start, *SETTINGS_SHAPE), np.float32)
        for row, columns in rows.items():
            for column, values in enumerate(columns):
                table[:, row, column] = values
        return table


def plan_sum(program: Program, lane: int, out: Floats, parts: Floats, rows: slice = slice(None)) -> None:
    """Plan `out[rows] = parts[:, rows].sum(0)`, leaving those parts zero for the next step."""
    program.add(lane, add_up, out[rows], parts[0, rows], out[rows].size, len(parts), out.size)


def add_up(out: Floats, parts: Floats, count: int, lanes: int, stride: int) -> None:
    """The routine behind `plan_sum`."""
    for at in range(0, count, WIDTH):
        value = splat(0.0)
        for lane in range(lanes):
            value += load(parts, lane * stride + at)
            store(parts, lane * stride + at, splat(0.0))
        store(out, at, value)


def plain_sgd(weights: Floats, gradient: Floats, settings: Floats, count: int) -> None:
    """Take a step of `Sgd` without momentum."""
    rate, decay = splat(settings[0]), splat(settings[1])
    for at in range(0, count, WIDTH):
        weight = load(weights, at)
        store(weights, at, weight - rate * (load(gradient, at) + decay * weight))


def momentum_sgd(weights: Floats, velocities: Floats, gradient: Floats, settings: Floats, count: int) -> None:
    """Take a step of `Sgd`."""
    rate, decay, momentum = splat(settings[0]), splat(settings[1]), splat(settings[2])
    for at in range(0, count, WIDTH):
        weight = load(weights, at)
        velocity = momentum * load(velocities, at) + rate * (load(gradient, at) + decay * weight)
        store(velocities, at, velocity)
        store(weights, at, weight - velocity)


def adamw(weights: Floats, means: Floats, squares: Floats, gradient: Floats, settings: Floats, count: int) -> None:
    """Take a step of `AdamW`, whose bias corrections are folded into the rate and epsilon."""
    rate, epsilon, kept = splat(settings[0]), splat(settings[1]), splat(settings[4])
    mean_share, square_share = splat(settings[2]), splat(settings[3])
    for at in range(0, count, WIDTH):
        grad, mean, square = load(gradient, at), load(means, at), load(squares, at)
        mean += mean_share * (grad - mean)
        square += square_share * (grad * grad - square)
        store(means, at, mean)
        store(squares, at, square)
        store(weights, at, load(weights, at) * kept - rate * mean / (root(square) + epsilon))


def blend(average: Floats, weights: Floats, share: Floats, count: int) -> None:
    """Move `average` a share of the way to `weights`."""
    for at in range(0, count, WIDTH):
        store(average, at, load(average, at) + splat(share[0]) * (load(weights, at) - load(average, at)))
