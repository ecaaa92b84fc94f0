"""Read handwritten numbers, and train and compare digit classifiers."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from inkdigit.core.environment import prepare_environment
from inkdigit.core.errors import InkdigitError, UsageError, naming_extras

if TYPE_CHECKING:
    from inkdigit.augment import Augmentation as Augmentation
    from inkdigit.augment import Elastic as Elastic
    from inkdigit.augment import Warp as Warp
    from inkdigit.augment.torch_dataset import AugmentedDataset as AugmentedDataset
    from inkdigit.datasets import Dataset as Dataset
    from inkdigit.datasets import load_dataset as load_dataset
    from inkdigit.evaluation.ensembles import build_ensemble as build_ensemble
    from inkdigit.evaluation.evaluate import evaluate as evaluate
    from inkdigit.evaluation.metrics import Scores as Scores
    from inkdigit.evaluation.report import write_report as write_report
    from inkdigit.forms.checks import check_sheet
    from inkdigit.forms.learning import LearntTemplate, NotOneFormError, learn_template
    from inkdigit.forms.piles import PileReport, check_pile
    from inkdigit.forms.reader import FormReader
    from inkdigit.forms.template import Template, load_template
    from inkdigit.models import get_recipe as get_recipe
    from inkdigit.models.recipe import Architecture as Architecture
    from inkdigit.models.recipe import NetworkRecipe as NetworkRecipe
    from inkdigit.reader_training.tuning import tune as tune
    from inkdigit.reading.reader import Reader, read
    from inkdigit.reading.results import Alternative, Box, Result
    from inkdigit.reading.results_file import load_results
    from inkdigit.reading.rules import Rules
    from inkdigit.reading.writers import write_results
    from inkdigit.training.api import load_module as load_module
    from inkdigit.training.api import train as train
    from inkdigit.training.estimator import DigitClassifier as DigitClassifier
    from inkdigit.training.runs import Run as Run
    from inkdigit.training.runs import train_runs as train_runs

prepare_environment()

__version__ = "0.1.0"
# What works without the training extra.
__all__ = [
    "Alternative", "Box", "FormReader", "InkdigitError", "LearntTemplate", "NotOneFormError", "PileReport", "Reader",
    "Result", "Rules", "Template", "UsageError", "check_pile", "check_sheet", "learn_template", "load_results",
    "load_template", "read", "write_results",
]  # fmt: skip

# Names load on first use, so that `--help` is quick and reading never imports PyTorch. docs/api.md lists them.
_NAMES = {
    "augment": "Augmentation Elastic Warp",
    "augment.torch_dataset": "AugmentedDataset",
    "datasets": "Dataset load_dataset",
    "evaluation.ensembles": "build_ensemble",
    "evaluation.evaluate": "evaluate",
    "evaluation.metrics": "Scores",
    "evaluation.report": "write_report",
    "forms.checks": "check_sheet",
    "forms.learning": "LearntTemplate NotOneFormError learn_template",
    "forms.piles": "PileReport check_pile",
    "forms.reader": "FormReader",
    "forms.template": "Template load_template",
    "models": "get_recipe",
    "models.recipe": "Architecture NetworkRecipe",
    "reader_training.tuning": "tune",
    "reading.reader": "Reader read",
    "reading.results": "Alternative Box Result",
    "reading.results_file": "load_results",
    "reading.rules": "Rules",
    "reading.writers": "write_results",
    "training.api": "load_module train",
    "training.estimator": "DigitClassifier",
    "training.runs": "Run train_runs",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'inkdigit' has no attribute {name!r}")
    with naming_extras():
        return getattr(import_module(f"inkdigit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    # help() fetches every name that is listed, so those of training are listed only if they can load.
    return [*{*__all__, *(_HOMES if find_spec("torch") and find_spec("numba") else ())}, "__version__"]
