"""Draws samples with ordinary PyTorch operations, on any device. They equal those of `cpu`, up to rounding."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from inkdigit.augment.draws import STAGE_STREAM, draw, stream_key
from inkdigit.augment.sets import AFFINE_DRAWS, CENTERED_MARGIN, CENTERED_SIDE, SIDE, STRENGTH, TO_PEAK, Augmentation
from inkdigit.core.errors import UsageError


class Augmenter:
    """Draws batches for several runs at once, each with its own set and seed.

    A call has fixed shapes and never waits for the device, so a CUDA graph can capture it.
    """

    def __init__(self, augmentations: Sequence[Augmentation], seeds: Sequence[int], images: Tensor) -> None:
        """`images` are the uint8 originals, (n, 28, 28), already on the device."""
        if len({(each.side, each.keep_aspect, each.center_first) for each in augmentations}) != 1:
            raise UsageError("runs that share a batch must all be centered in one way, or none of them")
        tables = [each.table() for each in augmentations]
        stages, warps, columns = np.max([table.shape for table in tables], axis=0)
        padded = np.zeros((len(tables), stages, warps, columns), np.float32)
        for run, table in enumerate(tables):
            padded[run, : table.shape[0], : table.shape[1]] = table
        device = images.device
        self.images = images
        self.framing = augmentations[0]
        self.bends = [bool(padded[:, stage, :, STRENGTH].any()) for stage in range(stages)]
        self.table = torch.tensor(padded, device=device)
        self.smoothing = torch.tensor(np.stack([each.smoothing() for each in augmentations]), device=device)
        self.choices = torch.tensor([[table.shape[1]] for table in tables], device=device)
        self.redrawn = torch.tensor([[each.redrawn] for each in augmentations], device=device)
        keys = [[stream_key(seed, STAGE_STREAM + stage) for stage in range(stages)] for seed in seeds]
        self.keys = torch.tensor(keys, dtype=torch.int64, device=device)

    def __call__(self, indices: Tensor) -> Tensor:
        """Return the samples at `indices` (runs, batch), as uint8 (runs, batch, side, side)."""
        with torch.autocast(indices.device.type, enabled=False):
            drawn = self.images[indices % len(self.images)].float()
            first = self.framing.centered and self.framing.center_first
            if first:
                drawn = functional.pad(self._presented(drawn), [CENTERED_MARGIN] * 4)
            before = torch.full_like(self.choices, len(self.images))
            for stage, bends in enumerate(self.bends):
                choice = indices // before % self.choices
                warps = self.table[:, stage].take_along_dim(choice[..., None], dim=1)
                before = before * self.choices
                keys = draw(self.keys[:, stage, None], torch.where(self.redrawn, indices, indices % before))
                sources = _affine_sources(warps, keys)
                if bends:
                    sources = sources + _displacements(warps, keys, self.smoothing)
                drawn = _resample(drawn, sources)
            inner = slice(CENTERED_MARGIN, -CENTERED_MARGIN)
            return (drawn[..., inner, inner] if first else self._presented(drawn)).to(torch.uint8)

    def _presented(self, drawn: Tensor) -> Tensor:
        presented: Tensor = as_presented(self.framing, drawn.flatten(0, 1)).unflatten(0, drawn.shape[:2])
        return presented


def as_presented(augmentation: Augmentation, images: Tensor) -> Tensor:
    """Return `images` (n, 28, 28) as a network that was trained on this set sees them: centered, or as they are."""
    return center(images, augmentation.keep_aspect) if augmentation.centered else images


def center(images: Tensor, keep_aspect: bool = False) -> Tensor:
    """Crop each of `images` (n, 28, 28), floats from 0 to 255, to its ink, and stretch that to 20 x 20."""
    (top, height), (left, width) = _extent(images.amax(2)), _extent(images.amax(1))
    if keep_aspect:
        side = torch.maximum(height, width)
        top, left = top - ((side - height) / 2).floor(), left - ((side - width) / 2).floor()
        height = width = side
    rows, columns = _overlaps(top, height), _overlaps(left, width)
    # The small extra keeps an exact half from being rounded down by an inexact division.
    return torch.floor(rows @ images @ columns.transpose(1, 2) / (height * width) + 0.5001)


def _extent(profile: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first inked line, and how many lines the ink spans."""
    lines = torch.arange(SIDE, dtype=profile.dtype, device=profile.device)
    inked = (profile > 0).to(profile.dtype)[:, None]
    first = SIDE - (inked * (SIDE - lines)).amax(2, keepdim=True)
    return first, ((inked * (lines + 1)).amax(2, keepdim=True) - first).clamp(min=1)


def _overlaps(first: Tensor, count: Tensor) -> Tensor:
    """Return how much of each output cell each source line covers, in twentieths of a line."""
    lines = torch.arange(SIDE, dtype=first.dtype, device=first.device)
    cells = torch.arange(CENTERED_SIDE, dtype=first.dtype, device=first.device)[:, None]
    starts = (lines - first) * CENTERED_SIDE
    overlaps = torch.minimum((cells + 1) * count, starts + CENTERED_SIDE) - torch.maximum(cells * count, starts)
    return overlaps.clamp(min=0)


def _signed(half_words: Tensor) -> Tensor:
    return (half_words.float() - 32767.5) / 32768


def _affine_sources(warps: Tensor, keys: Tensor) -> Tensor:
    """Return the source row and column of each output pixel, as (runs, batch, 2, 28, 28)."""
    counters = torch.arange(AFFINE_DRAWS, AFFINE_DRAWS + 5, device=keys.device)
    draws = _signed(draw(keys[..., None], counters) >> 16)[..., None, None].unbind(2)
    down, right, angle, max_shift, max_angle, max_shear, max_scale, _, _ = warps[..., None, None].unbind(2)
    middle = (SIDE - 1) / 2
    lines = torch.arange(SIDE, device=keys.device) - middle
    y, x = lines[:, None] - (down + max_shift * draws[0]), lines - (right + max_shift * draws[1])
    angle, shear, scale = angle + max_angle * draws[2], torch.tan(max_shear * draws[3]), 1 + max_scale * draws[4]
    cos, sin = torch.cos(angle) / scale, torch.sin(angle) / scale
    source_y = cos * y + sin * x
    return torch.stack([source_y, cos * x - sin * y + shear * source_y], dim=2) + middle


def _displacements(warps: Tensor, keys: Tensor, smoothing: Tensor) -> Tensor:
    words = draw(keys[..., None], torch.arange(SIDE * SIDE, device=keys.device))
    noise = _signed(torch.stack([words >> 16, words & 0xFFFF], dim=2)).unflatten(3, (SIDE, SIDE))
    fields = torch.einsum("rik,rbakl,rjl->rbaij", smoothing, noise, smoothing)
    strength, to_peak = (warps[..., column, None, None, None] for column in (STRENGTH, TO_PEAK))
    peak = fields.abs().amax((3, 4), keepdim=True).clamp(min=1e-12)
    return fields * torch.where(to_peak > 0, strength / peak, strength)


def _resample(images: Tensor, sources: Tensor) -> Tensor:
    grid = (sources.flatten(0, 1).flip(1).permute(0, 2, 3, 1) + 0.5) * (2 / SIDE) - 1
    sampled = functional.grid_sample(images.reshape(-1, 1, SIDE, SIDE), grid, align_corners=False)
    return torch.floor(sampled + 0.5).view_as(images)
