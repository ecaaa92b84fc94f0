"""Which files the results of a batch must never replace."""

import os
from collections.abc import Iterable
from pathlib import Path

from inkdigit.core.errors import UsageError
from inkdigit.core.folders import is_named_as_picture
from inkdigit.core.model_file import METADATA_KEY

_MODEL_TAIL_BYTES = 4_000_000


def check_results_path(output: Path, inputs: Iterable[Path | str]) -> None:
    """Refuse an output that is an input, a picture, a model or a label table. Earlier results may be replaced."""
    if output.is_dir():
        raise UsageError(f"--output {output} is a folder; name a file in it")
    if is_named_as_picture(output.name) or output.suffix.lower() in (".onnx", ".toml"):
        raise UsageError(f"--output {output} is named as an input or a model is; use .csv, .json, .xlsx or .txt")
    if not output.is_file():
        return
    target = output.stat()
    if any(_is_same(target, path) for path in inputs) or is_named_as_picture(output.resolve().name):
        raise UsageError(f"--output {output} would overwrite an input; choose another name")
    if output.name.casefold() == "labels.csv":
        raise UsageError(f"--output {output} would overwrite a table of labels; choose another name")
    if _is_model(output):
        raise UsageError(f"--output {output} would overwrite a model; choose another name")


def _is_same(target: os.stat_result, path: Path | str) -> bool:
    try:
        return os.path.samestat(target, Path(path).stat())
    except OSError:
        return False


def _is_model(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - _MODEL_TAIL_BYTES))
        return b"\x08" + METADATA_KEY.encode() + b"\x12" in stream.read()  # the metadata's key, as ONNX stores it
