"""Mohapatra et al. (2015): Stockwell-transform features under a small network, beside two baselines."""

import time
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from inkdigit.core.errors import UsageError
from inkdigit.datasets import Dataset, Split
from inkdigit.models.recipe import DirectRecipe, FitInputs, Fitted, Protocol
from inkdigit.models.registry import register

CROP_PX = 20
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
    # Under the `paper` protocol, train on the whole training set before the pool, as the paper's Section IV says.
    two_stages: bool = True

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
        import torch

        from inkdigit.models.dcst.features import Features
        from inkdigit.models.dcst.patternnet import Examples, fit_network, nguyen_widrow

        started = time.perf_counter()
        splits = {"train": inputs.train, "validation": inputs.validation}
        stages, scaled_by = [splits], [inputs.train]
        if inputs.protocol == "paper":
            splits["held_out"] = paper_splits(inputs.data)[2]
            if self.two_stages:
                stages.insert(0, dict(zip(splits, toolbox_splits(inputs.data.train)[:2], strict=False)))
            # The paper's toolbox scales by all the data that it is first given, before it divides it.
            scaled_by = [inputs.data.train] if self.two_stages else list(splits.values())
        features = Features(
            self.bands, self.scaling, np.concatenate([each.images for each in scaled_by]), inputs.device
        )
        classes, samples_seen = len(inputs.data.classes), 0
        layers = nguyen_widrow(len(features.offsets), self.hidden, classes, inputs.seed, inputs.device)
        for stage in stages:
            examples = {
                name: Examples(features(split.images), torch.tensor(split.labels, device=inputs.device))
                for name, split in (stage | {"test": inputs.data.test} if stage is splits else stage).items()
                if len(split)
            }
            outcome = fit_network(
                layers,
                examples["train"],
                {name: each for name, each in examples.items() if name != "train"},
                epochs=self.epochs,
                max_failures=self.max_failures,
                on_epoch=lambda epoch: inputs.progress(self.name, epoch, self.epochs),
            )
            layers = outcome.layers
            samples_seen += len(stage["train"]) * (len(outcome.curves["epoch"]) - 1)
        train_seconds = time.perf_counter() - started

        def confusion(each: Examples) -> list[list[int]]:
            cells = each.truth * classes + outcome.layers.logits(each.features).argmax(dim=1)
            return cells.bincount(minlength=classes**2).view(classes, classes).tolist()

        return Fitted(
            graph=lambda: features.graph(outcome.layers),
            samples_seen=samples_seen,
            train_seconds=train_seconds,
            curves=outcome.curves,
            preprocessing={"crop_px": CROP_PX, "bands": list(self.bands)},
            details={
                "parameters": len(outcome.layers.flat()),
                "stages": len(stages),
                "best_epoch": outcome.best_epoch,
                "stopped_by": outcome.stopped_by,
                "confusion": {name: confusion(examples[name]) for name in splits if name in examples},
            },
        )


def paper_splits(data: Dataset) -> tuple[Split, Split, Split]:
    """Return the paper's pool, divided as its toolbox does."""
    return toolbox_splits(data.train.take(PAPER_POOL) if data.is_mnist else data.train)


def toolbox_splits(images: Split) -> tuple[Split, Split, Split]:
    """Return 70% of the images for training, 15% for validation and 15% held out."""
    train, rest = images.hold_out(0.3)
    return train, *rest.hold_out(0.5)


DCST = register(Dcst(name="dcst", summary="Mohapatra et al.: DCST features, 400-80-10, scaled conjugate gradient"))
register(replace(DCST, name="dcst-dct", summary="the baseline for dcst on the plain DCT", bands=(1,) * CROP_PX))
register(replace(DCST, name="dcst-pixels", summary="the baseline for dcst on raw pixels", bands=(CROP_PX,)))
