"""NumPy's npz files, in the layouts that are in common use."""

import re
from pathlib import Path

import numpy as np
from numpy.lib.npyio import NpzFile

from inkdigit.core.errors import InkdigitError
from inkdigit.core.progress import notify
from inkdigit.datasets.labelled import RawSplit, check_size, class_names
from inkdigit.datasets.roles import role_of, words_of

_IMAGE_WORDS = {"images", "image", "imgs", "x", "data", "pixels"}
_LABEL_WORDS = {"labels", "label", "y", "target", "targets"}


def read_npz(path: Path) -> dict[str, RawSplit]:
    """Return the pairs of arrays by split: `images` and `labels` under "", `x_train` and `y_train` under "train"."""
    with path.open("rb") as file:
        try:
            with NpzFile(file, allow_pickle=False) as stored:
                return _parts(stored)
        except InkdigitError:
            raise
        except Exception as error:  # zipfile, zlib and NumPy's header parser share no narrower base.
            if "allow_pickle" in str(error):
                raise InkdigitError("it holds pickled objects, which are never loaded; save plain arrays") from error
            raise InkdigitError("it is damaged, or is not an npz file") from error


def _parts(stored: NpzFile) -> dict[str, RawSplit]:
    assert stored.zip
    check_size(sum(member.file_size for member in stored.zip.infolist()))
    keys = {key.lower(): key for key in stored}
    image_keys, label_keys = _by_split(stored.files, _IMAGE_WORDS), _by_split(stored.files, _LABEL_WORDS)
    names = None
    if "class_names" in keys:
        names = {str(label): str(name) for label, name in enumerate(class_names(stored[keys["class_names"]]))}
    parts = {}
    for split in (split for split in image_keys if split in label_keys):
        labels = stored[label_keys[split]]
        parts[split] = RawSplit(
            np.asarray(stored[image_keys[split]]),
            class_names(labels, None if labels.dtype.kind in "SU" else names),
            class_names(stored[keys["split"]]) if "split" in keys and not split else None,
        )
    if parts and (lone := [key for split, key in image_keys.items() if split not in parts and role_of(split)]):
        notify(f"the array {lone[0]} has no labels, and is left out")
    if not parts:
        raise InkdigitError(f"it needs arrays named images and labels, or x_train and y_train; it has {stored.files}")
    return parts


def _by_split(keys: list[str], roles: set[str]) -> dict[str, str]:
    """Return the keys that hold one of the words `roles`, each under its other words."""
    words = {key: words_of(re.sub(r"(?i)^([xy])(?=train|val|test)", r"\1_", key)) for key in keys}
    return {"_".join(word for word in words[key] if word not in roles): key for key in keys if roles & set(words[key])}
