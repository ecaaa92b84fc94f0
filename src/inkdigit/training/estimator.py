"""A scikit-learn classifier over any recipe."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from inkdigit.augment import Augmentation
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.files import write_atomically
from inkdigit.core.model_file import Model
from inkdigit.datasets import Dataset, Split
from inkdigit.datasets.frames import Framing, as_pictures
from inkdigit.evaluation.evaluate import predict
from inkdigit.models.custom import Trainable
from inkdigit.models.recipe import NetworkRecipe
from inkdigit.training.api import adjusted, train


class DigitClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains a recipe in `fit`. Works in `Pipeline`, `cross_val_score` and `GridSearchCV`.

    `X` is pictures (N, height, width) or flat squares such as (N, 784), in any scale, which `fit` learns.
    `augment`, `steps`, `epochs` and any other `settings` replace the recipe's own.

    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> DigitClassifier("fast", steps=50).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9
    True
    """

    def __init__(
        self,
        recipe: Trainable = "fast",
        *,
        augment: str | Augmentation | None = None,
        steps: int | None = None,
        epochs: float | None = None,
        settings: Mapping[str, Any] | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.recipe = recipe
        self.augment = augment
        self.steps = steps
        self.epochs = epochs
        self.settings = settings
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on all of `X`. Only a recipe that stops early holds validation images out of it."""
        values, targets = validate_data(self, X, y, allow_nd=True)
        check_classification_targets(targets)
        recipe = adjusted(self.recipe, self.settings, augment=self.augment, steps=self.steps, epochs=self.epochs)
        if isinstance(recipe, NetworkRecipe):
            recipe = recipe.with_settings(validation_share=0)
        classes, labels = np.unique(targets, return_inverse=True)
        if len(classes) < 2:
            raise UsageError("y holds one class; a classifier needs at least two")
        pictures = _pictures(values)
        framing = Framing.of(pictures)
        examples = Split(framing.apply(pictures), labels.astype(np.int64))
        data = Dataset("arrays", tuple(map(str, classes)), examples, examples.take(slice(0)))
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        trained = train(recipe, data, seed=seed, device=self.device)
        self.classes_, self.framing_, self.curves_, self.model_ = classes, framing, trained.curves, trained.model
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return each picture's probabilities, in the order of `classes_`."""
        check_is_fitted(self, "model_")
        pictures = _pictures(validate_data(self, X, reset=False, allow_nd=True))
        frames = self.framing_.suited_to(pictures).apply(pictures)
        probabilities = predict(_opened(self.model_), frames)[0].astype(np.float64)
        return np.asarray(probabilities / probabilities.sum(1, keepdims=True))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return each picture's most probable class."""
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def save(self, path: str | Path) -> None:
        """Write the model file, for `inkdigit read` and `inkdigit evaluate`."""
        check_is_fitted(self, "model_")
        write_atomically(Path(path), self.model_)


@lru_cache(maxsize=4)
def _opened(model: bytes) -> Model:
    """Kept outside the estimator, which then stays plain data that scikit-learn can send between processes."""
    return Model(model)


def _pictures(values: NDArray[Any]) -> NDArray[Any]:
    try:
        return as_pictures(values)
    except InkdigitError as error:
        raise UsageError(str(error)) from None  # a ValueError, as scikit-learn's callers expect
