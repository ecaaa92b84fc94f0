"""What every reader of a data set returns, before the pictures are framed and the labels numbered."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError

# Five times the largest EMNIST set. A file that declares more is refused before any of it is unpacked.
MAX_BYTES = 3 * 2**30
SPLIT_HEADINGS = ("split", "subset", "set", "partition", "usage")
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]*|(\.[0-9]*)?[eE][-+][0-9]{1,2})")  # "007" is none, and keeps its zeros
_MISSING = re.compile(r"|nan|-?inf|n/a|null|#[a-z/0]+[!?]?", re.IGNORECASE)
_FULL_WIDTH_DIGITS = {0xFF10 + digit: str(digit) for digit in range(10)}


@dataclass(frozen=True, eq=False)
class RawSplit:
    """Pictures in any size and scale, a class name for each, and the name of the split that each is in."""

    images: NDArray[Any]
    labels: NDArray[np.str_]
    splits: NDArray[np.str_] | None = None


def check_size(byte_count: int) -> None:
    """Refuse a file that would take too much memory."""
    if byte_count > MAX_BYTES:
        raise InkdigitError(f"it holds {byte_count / 2**30:,.1f} GB, more than the limit of {MAX_BYTES // 2**30} GB")


def class_names(labels: NDArray[Any], names: dict[str, str] | None = None) -> NDArray[np.str_]:
    """Return labels of any type, one-hot rows included, as text. 7.0 is "7". `names` says what each stands for."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim == 2 and labels.size and labels.dtype.kind in "buif" and ((labels != 0).sum(1) == 1).all():
        labels = (labels != 0).argmax(1)
    if labels.ndim != 1 or labels.dtype.kind not in "buifSU":
        raise InkdigitError(f"labels must be one number or name an image, not {labels.dtype} {labels.shape}")
    distinct, which = np.unique(labels, return_inverse=True)
    texts = [_as_text(label) for label in distinct.tolist()]
    if names is not None:
        if unnamed := [text for text in texts if text not in names]:
            raise InkdigitError(f"the class names do not cover the label {unnamed[0]}")
        texts = [names[text] for text in texts]
    return np.array(texts, np.str_)[which]


def is_missing(label: str) -> bool:
    """Return whether `label` is empty, or is what a spreadsheet or NumPy writes in place of a value."""
    return _MISSING.fullmatch(label) is not None


def _as_text(label: bytes | str | float) -> str:
    text = (label.decode(errors="replace") if isinstance(label, bytes) else str(label)).strip()
    if is_missing(text):
        raise InkdigitError("an image has no label")
    text = text.translate(_FULL_WIDTH_DIGITS)
    return str(int(float(text))) if _DECIMAL.fullmatch(text) and float(text).is_integer() else text
