"""Read handwritten numbers, and train and compare digit classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inkdigit.core.errors import InkdigitError, UsageError, naming_extras

if TYPE_CHECKING:
    from inkdigit.datasets import load_dataset as load_dataset
    from inkdigit.evaluation.ensembles import build_ensemble as build_ensemble
    from inkdigit.evaluation.evaluate import evaluate as evaluate
    from inkdigit.reader_training.tuning import tune as tune
    from inkdigit.reading.reader import Reader, read
    from inkdigit.reading.results import Result
    from inkdigit.reading.rules import Rules
    from inkdigit.training.api import train as train
    from inkdigit.training.estimator import DigitClassifier as DigitClassifier

__version__ = "0.1.0"
__all__ = ["InkdigitError", "Reader", "Result", "Rules", "UsageError", "read"]  # what works without an extra

# Names load on first use, so that `--help` is quick and reading never imports PyTorch.
_HOMES = {
    "DigitClassifier": "training.estimator",
    "Reader": "reading.reader",
    "Result": "reading.results",
    "Rules": "reading.rules",
    "build_ensemble": "evaluation.ensembles",
    "evaluate": "evaluation.evaluate",
    "load_dataset": "datasets",
    "read": "reading.reader",
    "train": "training.api",
    "tune": "reader_training.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'inkdigit' has no attribute {name!r}")
    with naming_extras():
        return getattr(import_module(f"inkdigit.{_HOMES[name]}"), name)
