"""Mohapatra et al. (2015): Stockwell-transform features under a small network, beside two baselines."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.datasets import Dataset, Split
from inkdigit.datasets.loading import MNIST_FINGERPRINT
from inkdigit.models.dcst.patternnet import Examples, Layers, fit_network, nguyen_widrow
from inkdigit.models.recipe import DirectRecipe, FitInputs, Fitted, Protocol
from inkdigit.models.registry import register

if TYPE_CHECKING:
    import onnx

CROP_PX = 20
MARGIN_PX = 4
# The paper's class counts are those of these MNIST training images, and of no other 10,000 in a row.
PAPER_POOL = slice(1, 10_001)


@dataclass(frozen=True, kw_only=True)
class Dcst(DirectRecipe):
    """The central 20 x 20 pixels, transformed, scaled and classified by a network with one tanh layer."""

    bands: tuple[int, ...] = (1, 1, 2, 4, 8, 1, 1, 1, 1)
    # MATLAB's `minmax` stretches each feature to [-1, 1], which makes the faint high frequencies as loud as the
    # strokes and costs several points of accuracy. `shared` scales them all as it would a pixel.
    scaling: Literal["shared", "minmax"] = "shared"
    hidden: int = 80
    epochs: int = 1000
    max_failures: int = 6  # epochs with a validation loss above the best, since that best
    validation_share: float = 0.15

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(self.bands) != CROP_PX or 0 in self.bands:
            raise UsageError(f"bands must be widths above 0 that add up to {CROP_PX}")
        if not min(self.hidden, self.epochs, self.max_failures):
            raise UsageError("hidden, epochs and max_failures must be above 0")
        if self.augment != "original":
            raise UsageError(f"{self.name} trains on the original images only")

    def split(self, data: Dataset, protocol: Protocol) -> tuple[Split, Split]:
        """Return the training and validation images. The `paper` protocol takes them from the paper's pool."""
        return super().split(data, protocol) if protocol == "clean" else paper_splits(data)[:2]

    def fit(self, inputs: FitInputs) -> Fitted:
        """Train one classifier. Its `details` have the confusion matrix of each split."""
        started = time.perf_counter()
        splits = {"train": inputs.train, "validation": inputs.validation}
        if inputs.protocol == "paper":
            splits["held_out"] = paper_splits(inputs.data)[2]
        # The paper's toolbox scales by the whole pool, before it divides it.
        scaled_by = splits.values() if inputs.protocol == "paper" else [inputs.train]
        features = _Features(self, np.concatenate([split.images for split in scaled_by]), inputs.device)
        examples = {
            name: Examples(features(split.images), torch.tensor(split.labels, device=inputs.device))
            for name, split in (splits | {"test": inputs.data.test}).items()
            if len(split)
        }
        classes = len(inputs.data.classes)
        outcome = fit_network(
            nguyen_widrow(len(features.offsets), self.hidden, classes, inputs.seed, inputs.device),
            examples["train"],
            {name: each for name, each in examples.items() if name != "train"},
            epochs=self.epochs,
            max_failures=self.max_failures,
            on_epoch=lambda epoch: inputs.progress(self.name, epoch, self.epochs),
        )
        train_seconds = time.perf_counter() - started

        def confusion(each: Examples) -> list[list[int]]:
            cells = each.truth * classes + outcome.layers.logits(each.features).argmax(dim=1)
            return cells.bincount(minlength=classes**2).view(classes, classes).tolist()

        return Fitted(
            graph=lambda: features.graph(outcome.layers),
            samples_seen=len(inputs.train) * (len(outcome.curves["epoch"]) - 1),
            train_seconds=train_seconds,
            curves=outcome.curves,
            preprocessing={"crop_px": CROP_PX, "bands": list(self.bands)},
            details={
                "parameters": len(outcome.layers.flat()),
                "best_epoch": outcome.best_epoch,
                "stopped_by": outcome.stopped_by,
                "confusion": {name: confusion(examples[name]) for name in splits if name in examples},
            },
        )


def dcst_matrix(band_widths: tuple[int, ...]) -> NDArray[np.float64]:
    """Return S: the DCT, and then an inverse DCT within each band. The transform of an image X is S X S^T.

    Bands of width 1 leave the plain DCT, and one band over everything gives back the pixels.
    """
    from scipy.fft import dct, idct

    bands = np.split(dct(np.eye(sum(band_widths)), axis=0, norm="ortho"), np.cumsum(band_widths)[:-1])
    return np.concatenate([idct(band, axis=0, norm="ortho") for band in bands])


def paper_splits(data: Dataset) -> tuple[Split, Split, Split]:
    """Return the paper's pool as 70% for training, 15% for validation and 15% held out."""
    pool = data.train.take(PAPER_POOL) if data.train.fingerprint == MNIST_FINGERPRINT else data.train
    train, rest = pool.hold_out(0.3)
    return train, *rest.hold_out(0.5)


class _Features:
    """Crop, transform and scale, with the features that never vary in `images` left out. All of it is linear."""

    def __init__(self, recipe: Dcst, images: NDArray[np.uint8], device: torch.device) -> None:
        self._device = device
        self._crop_and_transform = torch.tensor(
            np.pad(dcst_matrix(recipe.bands), ((0, 0), (MARGIN_PX,) * 2)), device=device
        )
        low, high = self._transformed(images).aminmax(dim=0)
        self._varies = high - low > 1e-6
        if not self._varies.any():
            raise InkdigitError("the training images are all alike in their central 20 x 20 pixels")
        widths = high - low if recipe.scaling == "minmax" else torch.full_like(low, 255)
        self.gains = 2 / widths[self._varies]
        self.offsets = -(low + high)[self._varies] / 2 * self.gains

    def __call__(self, images: NDArray[np.uint8]) -> torch.Tensor:
        return self._transformed(images)[:, self._varies].mul_(self.gains).add_(self.offsets)

    def graph(self, layers: Layers) -> onnx.ModelProto:
        """Return the whole classifier, with these features folded into its hidden layer."""
        from inkdigit.core.graphs import PIXELS, GraphBuilder

        from_pixels = torch.kron(self._crop_and_transform, self._crop_and_transform)[self._varies].T * self.gains
        folded = layers._replace(
            hidden_weights=from_pixels @ layers.hidden_weights,
            hidden_biases=self.offsets @ layers.hidden_weights + layers.hidden_biases,
        )
        parts = [part.cpu().numpy() for part in folded]
        graph = GraphBuilder()
        hidden = graph.add("Tanh", graph.add("Gemm", graph.add("Flatten", PIXELS), *parts[:2]))
        return graph.model(graph.add("Softmax", graph.add("Gemm", hidden, *parts[2:])))

    def _transformed(self, images: NDArray[np.uint8]) -> torch.Tensor:
        side = self._crop_and_transform
        blocks = torch.tensor(images, device=self._device).split(4096)
        return torch.cat([(side @ block.double() @ side.T).flatten(1) for block in blocks])


DCST = register(Dcst(name="dcst", summary="Mohapatra et al.: DCST features, 400-80-10, scaled conjugate gradient"))
register(replace(DCST, name="dcst-dct", summary="the baseline for dcst on the plain DCT", bands=(1,) * CROP_PX))
register(replace(DCST, name="dcst-pixels", summary="the baseline for dcst on raw pixels", bands=(CROP_PX,)))
