"""Weights in the kernels' own layout, and the optimiser steps that change them."""

from dataclasses import dataclass

import numpy as np
import torch

from inkdigit.models.optimisers import AdamW, Sgd
from inkdigit.training.cpu.program import Floats, Offsets, Program, zeros
from inkdigit.training.cpu.vectors import WIDTH, load, root, splat, store
from inkdigit.training.engine import Job

SETTINGS = 6  # numbers that an update routine reads for one step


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

    def __init__(self, job: Job, settings: Floats) -> None:
        """Each step, `settings` will hold that step's part of `schedule`."""
        self.job, self.settings = job, settings
        self.weights: list[Weights] = []
        optimiser = job.recipe.optimiser
        self.routine = adamw if isinstance(optimiser, AdamW) else momentum_sgd if optimiser.momentum else plain_sgd
        self.moments = 2 if isinstance(optimiser, AdamW) else 1 if optimiser.momentum else 0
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
        if gradient is not None:
            settings = self.settings[int(weights.tensor.dim() == 1)]
            program.add(lane, self.routine, *part[: 1 + self.moments], gradient, settings, part[0].size)
        if self.averaged:
            program.add(lane, blend, part[-1], part[0], self.settings[2], part[0].size)

    def schedule(self, start: int, stop: int) -> Floats:
        """Return for each step the settings of the weights' update, of the biases', and of the average."""
        optimiser, rates = self.job.recipe.optimiser, self.job.rates(start, stop)
        table = np.zeros((stop - start, 3, SETTINGS), np.float32)
        for is_bias in (False, True):
            if isinstance(optimiser, Sgd):
                decay = optimiser.weight_decay if optimiser.decay_biases or not is_bias else 0
                columns = [rates * (optimiser.bias_rate_factor if is_bias else 1), decay, optimiser.momentum]
            else:
                taken = np.arange(start, stop) + 1.0
                first, second = 1 - optimiser.beta1**taken, np.sqrt(1 - optimiser.beta2**taken)
                kept = 1 - rates * (0 if is_bias else optimiser.weight_decay)
                betas = [1 - optimiser.beta1, 1 - optimiser.beta2]
                columns = [rates * second / first, kept, optimiser.epsilon * second, *betas]
            for column, values in enumerate(columns):
                table[:, int(is_bias), column] = values
        table[:, 2, 0] = self.job.average_shares(start, stop)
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
    rate, kept, epsilon = splat(settings[0]), splat(settings[1]), splat(settings[2])
    mean_share, square_share = splat(settings[3]), splat(settings[4])
    for at in range(0, count, WIDTH):
        slope, mean, square = load(gradient, at), load(means, at), load(squares, at)
        mean += mean_share * (slope - mean)
        square += square_share * (slope * slope - square)
        store(means, at, mean)
        store(squares, at, square)
        store(weights, at, load(weights, at) * kept - rate * mean / (root(square) + epsilon))


def blend(average: Floats, weights: Floats, share: Floats, count: int) -> None:
    """Move `average` a share of the way to `weights`."""
    for at in range(0, count, WIDTH):
        store(average, at, load(average, at) + splat(share[0]) * (load(weights, at) - load(average, at)))
