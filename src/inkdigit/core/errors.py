"""The errors that users can cause. Each message is one line: what was wrong, and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class InkdigitError(Exception):
    """Bad input, such as a damaged file. The command prints the message and exits with 1."""


class UsageError(InkdigitError, ValueError):
    """A wrong name, option or combination of them. The command exits with 2."""


class PictureError(InkdigitError):
    """A picture cannot be decoded. `cause` is the message without the file's name."""

    def __init__(self, cause: str, name: str = "") -> None:
        super().__init__(f"{name}: {cause}" if name else cause)
        self.cause = cause


def check_version(name: object, version: float, newest: int, error: type[InkdigitError] = InkdigitError) -> None:
    """Refuse the file `name` if its format `version` is later than the `newest` that this release knows."""
    if version > newest:
        raise error(f"{name} was written by a newer inkdigit; upgrade to open it")


_TRAINING_MODULES = {"torch", "numba", "llvmlite", "onnx", "sklearn", "matplotlib", "safetensors"}
_TRAINING_MODULES |= {"filelock", "huggingface_hub", "threadpoolctl"}


@contextmanager
def naming_extras() -> Iterator[None]:
    """Turn the failed import of an optional library into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _TRAINING_MODULES:
            raise
        raise UsageError('this needs the training extra: in the source folder, run pip install ".[train]"') from error
