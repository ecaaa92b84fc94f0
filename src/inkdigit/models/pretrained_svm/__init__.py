"""Shima and Nakashima: linear SVMs on the features of a frozen ImageNet network."""

import time
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import UsageError
from inkdigit.models.recipe import DirectRecipe, FitInputs, Fitted
from inkdigit.models.registry import register
from inkdigit.models.temperature import fit_temperature

# MNIST keeps 90% when balanced. Data with one rare class would keep next to nothing.
LEAST_KEPT_BY_BALANCING = 0.8


@dataclass(frozen=True, kw_only=True)
class PretrainedSvm(DirectRecipe):
    """One SVM a class, against the rest."""

    backbone: str = "alexnet"  # alexnet, resnet18, or a local file with the weights of either
    layer: str | None = None  # None is fc7 before its ReLU for AlexNet, and layer3 for ResNet-18
    side_px: int | None = None  # None is the backbone's own size. ResNet-18 at 112 takes a quarter of the time.
    fraction: float = 1.0  # of each class, drawn by the seed
    balance: Literal["auto", "always", "never"] = "auto"  # cut every class to the size of the smallest
    solver: Literal["dual", "sgd"] = "dual"
    passes: int = 10  # the dual solver stops sooner if it converges
    cost: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.fraction <= 1:
            raise UsageError("fraction must be above 0 and at most 1")
        if not min(self.passes, self.cost):
            raise UsageError("passes and cost must be above 0")
        if self.augment != "original":
            raise UsageError(f"{self.name} trains on the original images only")

    def fit(self, inputs: FitInputs) -> Fitted:
        """Train one classifier. The time leaves out features that were already in the cache."""
        from scipy.special import softmax

        from inkdigit.models.pretrained_svm import svm
        from inkdigit.models.pretrained_svm.backbones import load_backbone
        from inkdigit.models.pretrained_svm.features import Extractor

        began = time.perf_counter()
        backbone = load_backbone(self.backbone, self.layer, self.side_px)
        svm.compile_solver()
        started = time.perf_counter()
        extract = Extractor(backbone, inputs.device, inputs.progress)
        # One file for the whole training set serves every protocol, fraction and seed.
        whole = inputs.data.train
        features = extract(whole.images)
        row_of = {image.tobytes(): row for row, image in enumerate(whole.images)}

        def rows_of(images: NDArray[np.uint8]) -> NDArray[np.int64]:
            return np.array([row_of.get(image.tobytes(), -1) for image in images], np.int64)

        rng = np.random.default_rng(inputs.seed)
        drawn = inputs.train.take(self.draw(inputs.train.labels, rng))
        solve = svm.fit_dual if self.solver == "dual" else svm.fit_sgd
        solving = time.perf_counter()
        classes = len(inputs.data.classes)
        weights = solve(features, rows_of(drawn.images), drawn.labels, classes, self.cost, self.passes, rng)
        scores = svm.margins(features, weights)

        def margins(images: NDArray[np.uint8]) -> NDArray[np.float32]:
            rows = rows_of(images)
            return scores[rows] if (rows >= 0).all() else svm.margins(extract(images), weights)

        judged_on = inputs.validation if len(inputs.validation) else inputs.train
        temperature = fit_temperature(margins(judged_on.images), judged_on.labels)
        finished = time.perf_counter()

        def predict(images: NDArray[np.uint8]) -> NDArray[np.float32]:
            return np.asarray(softmax(margins(images) / temperature, axis=1), np.float32)

        return Fitted(
            graph=lambda: backbone.classifier(weights / temperature),
            samples_seen=len(drawn),
            train_seconds=finished - started,
            setup_seconds=started - began,
            preprocessing=backbone.describe(),
            details={
                **backbone.describe(),
                "svm_seconds": finished - solving,
                "whole_training_set_accuracy": float((scores.argmax(axis=1) == whole.labels).mean()),
            },
            predict=predict,
        )

    def draw(self, labels: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
        """Return the indices of the images to train on."""
        members = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
        smallest = min(map(len, members))
        affordable = smallest * len(members) >= LEAST_KEPT_BY_BALANCING * len(labels)
        if self.balance == "always" or (self.balance == "auto" and affordable):
            members = [each[:smallest] for each in members]
        return np.concatenate([each[: max(1, round(self.fraction * len(each)))] for each in members])


ALEXNET_SVM = register(
    PretrainedSvm(name="alexnet-svm", summary="Shima and Nakashima: linear SVMs on frozen BVLC AlexNet features")
)
register(replace(ALEXNET_SVM, name="resnet18-svm", summary="the same method on ResNet-18", backbone="resnet18"))
