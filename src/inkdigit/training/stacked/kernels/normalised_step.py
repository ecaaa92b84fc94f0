"""The step of `fast`. Its time goes on waiting for one small kernel after another, so it has few, on two streams."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from triton import cdiv, next_power_of_2

from inkdigit.models.optimisers import AdamW
from inkdigit.training.engine import Job
from inkdigit.training.stacked.kernels import normalised
from inkdigit.training.stacked.kernels.dense import score
from inkdigit.training.stacked.layers import aligned
from inkdigit.training.stacked.step import Step


class NormalisedStep(Step):
    """Trains convolutions and dense layers, each with batch norm and ReLU, under a dense output, by AdamW."""

    def __init__(self, job: Job, dtype: torch.dtype = torch.bfloat16) -> None:
        super().__init__(job, dtype)
        assert isinstance(job.recipe.optimiser, AdamW)
        self.adam = job.recipe.optimiser
        self.layers: list[_Layer] = []
        side, channels = job.side_px, 1
        for (name, module), norm in pairwise([*job.members[0].network.named_children(), None]):  # type: ignore[misc]
            if isinstance(module, nn.Conv2d | nn.Linear):
                self.layers.append(_Layer(self, name, module, norm, side, channels))
                side, channels = self.layers[-1].output_side, self.layers[-1].units
        self.side_stream = torch.cuda.Stream(job.device) if job.device.type == "cuda" else None

    def settings(self, start: int, stop: int) -> NDArray[np.float64]:
        """Return the corrected rate, the correction of the squares, and what decay leaves of weights and of biases."""
        adam, rates, counts = self.adam, self.job.rates(start, stop).astype(np.float64), np.arange(start, stop) + 1
        columns = (rates / (1 - adam.beta1**counts), 1 / (1 - adam.beta2**counts), 1 - rates * adam.weight_decay, 1)
        return np.stack(np.broadcast_arrays(*columns), axis=1)

    def __call__(self, images: Tensor, labels: Tensor, keys: Tensor, settings: Tensor) -> None:
        """Take one step."""
        *hidden, output = self.layers
        inputs = images
        for layer in hidden:
            inputs = layer.forward(inputs)
        score(self, inputs, output.values, labels, output.gradient)
        for below, layer in reversed(list(pairwise(self.layers))):
            layer.pass_down(below)
            with self._aside():
                layer.update(below.outputs, settings)
            below.denormalise(layer.shares_below)
        hidden[0].update(images, settings)
        if self.side_stream:
            torch.cuda.current_stream().wait_stream(self.side_stream)

    def state(self) -> dict[str, Tensor]:
        """Return the weights, Adam's moments and batch norm's statistics."""
        parts = ("values", "moments", "statistics")
        return {f"{layer.name}.{part}": getattr(layer, part) for layer in self.layers for part in parts}

    def views(self) -> dict[str, Tensor]:
        """Return the weights and running statistics."""
        return {name: view for layer in self.layers for name, view in layer.views.items()}

    def refresh(self) -> None:
        """Round the weights afresh."""
        for layer in self.layers:
            layer.rounded.copy_(layer.values)

    @contextmanager
    def _aside(self) -> Iterator[None]:
        """Launch work that follows all so far, and that nothing later in the step waits for."""
        if self.side_stream:
            self.side_stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.side_stream):
            yield


class _Layer:
    """One layer's buffers and launches. `values` are its weights, then its norm's gains if it has one, then biases."""

    def __init__(
        self,
        step: NormalisedStep,
        name: str,
        module: nn.Conv2d | nn.Linear,
        norm: tuple[str, nn.Module] | None,
        side: int,
        channels: int,
    ) -> None:
        self.name, self.adam, self.runs, self.norm = name, step.adam, step.runs, norm and norm[1]
        real_units, dense = len(module.weight), isinstance(module, nn.Linear)
        if isinstance(module, nn.Linear):
            kernel, window = side, (1, module.in_features, 1, 1, 0)
        else:
            kernel = module.kernel_size[0]
            window = (side, channels, kernel, module.stride[0], int(module.padding[0]))
        self.side, self.channels, reach, stride, padding = window
        self.output_side = (self.side + 2 * padding - reach) // stride + 1
        self.units, self.fan_in = aligned(real_units), kernel**2 * channels
        self.rows, self.rows_below = step.batch * self.output_side**2, step.batch * self.side**2
        self.length = self.units * (self.fan_in + (2 if norm else 1))
        self.shape = (step.batch, *window, self.output_side, self.units, self.length)
        self.tiles = _tiles(dense, self.fan_in, reach**2 * self.units, self.rows)

        with step.job.device:
            self.values, self.moments = torch.zeros(self.runs, self.length), torch.zeros(self.runs, 2, self.length)
            self.statistics = torch.zeros(self.runs, 4, self.units)
            self.sums = torch.zeros(self.runs, step.batch, self.output_side**2 * self.units)
            self.shares = torch.zeros(self.runs, 2, self._grid("convolve", self.rows)[0], self.units)
            tiles_below = self._grid("input_gradient", self.rows_below)[0]
            self.shares_below = torch.zeros(self.runs, 2, tiles_below, self.channels)
            self.parts = self._grid("weight_gradient", self.rows)[0]
            self.partial_sums = torch.zeros(self.runs, self.parts, self.length)
        self.rounded = torch.zeros_like(self.values, dtype=step.dtype)
        self.outputs, self.gradient = (torch.zeros_like(self.sums, dtype=step.dtype) for _ in range(2))

        weights, others = self.values.tensor_split([self.units * self.fan_in], dim=1)
        views = {f"{name}.weight": weights.unflatten(1, (self.units, kernel, kernel, channels)).movedim(4, 2)}
        if norm:
            parts = (*others.split(self.units, dim=1), *self.statistics[:, :2].unbind(1))
            names = (f"{norm[0]}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
            views |= dict(zip(names, parts, strict=True))
        else:
            views[f"{name}.bias"] = others
        self.views = {name: view[:, :real_units] for name, view in views.items()}

    def forward(self, inputs: Tensor) -> Tensor:
        assert isinstance(self.norm, nn.BatchNorm1d | nn.BatchNorm2d)
        buffers = (inputs, self.rounded, self.sums, self.shares)
        normalised.convolve[self._grid("convolve", self.rows)](*buffers, *self.shape, **self.tiles["convolve"])
        state = (self.sums, self.shares, self.values, self.statistics, self.outputs)
        shape = (self.rows, self.units, self.length, self.shares.shape[2], self.norm.eps, self.norm.momentum)
        normalised.normalise[self._grid("normalise", self.rows)](*state, *shape, **self.tiles["normalise"])
        return self.outputs

    def pass_down(self, below: "_Layer") -> None:
        grid = self._grid("input_gradient", self.rows_below, self.channels)
        buffers = (self.gradient, self.rounded, below.outputs, below.sums, below.gradient, self.shares_below)
        normalised.input_gradient[grid](*buffers, *self.shape, **self.tiles["input_gradient"])

    def denormalise(self, shares: Tensor) -> None:
        # A dense layer above leaves a share for each pixel too.
        shape = (self.rows, self.units, self.length, shares[0, 0].numel() // self.units, self.parts)
        buffers = (self.gradient, self.sums, shares, self.values, self.statistics, self.partial_sums)
        normalised.denormalise[self._grid("normalise", self.rows)](*buffers, *shape, **self.tiles["normalise"])

    def update(self, inputs: Tensor, settings: Tensor) -> None:
        adam, tile = self.adam, self.tiles["weight_gradient"]
        parts, unit_tiles, runs = self._grid("weight_gradient", self.rows)
        grid = (parts, unit_tiles * cdiv(self.fan_in, tile["TAPS"]), runs)
        normalised.weight_gradient[grid](inputs, self.gradient, self.partial_sums, *self.shape, not self.norm, **tile)
        rows = next_power_of_2(parts)
        columns = min(1024, max(8, 4096 // rows))
        buffers = (self.values, self.moments, self.rounded, self.partial_sums, settings)
        shape = (self.length, self.units * self.fan_in, parts, adam.beta1, adam.beta2, adam.epsilon, rows, columns)
        normalised.adamw[cdiv(self.length, columns), 1, runs](*buffers, *shape)

    def _grid(self, kernel: str, rows: int, columns: int | None = None) -> tuple[int, int, int]:
        tile = self.tiles[kernel]
        return cdiv(rows, tile["ROWS"]), cdiv(columns or self.units, tile["COLUMNS"]), self.runs


def _tiles(dense: bool, fan_in: int, fan_out: int, rows: int) -> dict[str, dict[str, int]]:
    """Return tiles small enough to spread one run over the whole chip, with few turns of any loop."""
    up, down, every_row = (max(16, next_power_of_2(count)) for count in (fan_in, fan_out, rows))
    return {
        "convolve": {"ROWS": 16 if dense else 128 if up <= 32 else 64, "COLUMNS": 16, "TAPS": min(up, 256)},
        "normalise": {"ROWS": min(every_row, 256), "COLUMNS": 16},
        "input_gradient": {"ROWS": 64 if dense else 128, "COLUMNS": 32 if dense else 16, "TAPS": min(down, 128)},
        "weight_gradient": {"ROWS": min(every_row, 256), "COLUMNS": 64 if dense else 16, "TAPS": 32},
    }
