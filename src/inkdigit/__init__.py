"""Read handwritten numbers, and train and compare digit classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inkdigit.errors import InkdigitError

if TYPE_CHECKING:
    from inkdigit.reading.reader import Reader, read
    from inkdigit.reading.results import Result

__version__ = "0.1.0"
__all__ = ["InkdigitError", "Reader", "Result", "read"]

# Names load on first use, so that `--help` is quick and reading never imports PyTorch.
_HOMES = {
    "Reader": "inkdigit.reading.reader",
    "Result": "inkdigit.reading.results",
    "read": "inkdigit.reading.reader",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'inkdigit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
