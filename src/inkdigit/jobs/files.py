"""Which files a job reads, and which it must never write."""

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from inkdigit.core.errors import UsageError
from inkdigit.core.folders import is_named_as_picture, visible_files
from inkdigit.core.model_file import METADATA_KEY
from inkdigit.reading.overlay import ENDINGS

# What lies beside pictures as a matter of course, so that skipping it is no news.
_COMPANIONS = (".csv", ".json", ".xlsx", ".txt", ".md", ".toml", ".sqlite", *ENDINGS)
_MODEL_TAIL_BYTES = 4_000_000


def list_inputs(paths: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return the files to read, with folders expanded, and the files in those folders that were passed over."""
    inputs: list[str] = []
    skipped: list[str] = []
    for path in paths:
        pictures: list[str] = []
        for found in visible_files(path) if Path(path).is_dir() else ():
            if not found.lower().endswith(_COMPANIONS):
                (pictures if is_named_as_picture(found) else skipped).append(found)
        inputs += pictures or [path]  # an empty folder gets a row that says so
    return inputs, skipped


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


def check_overlay_folder(folder: Path, inputs: Sequence[str], others: Iterable[Path]) -> None:
    """Refuse a folder that is a file, or where an overlay could replace an input."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file; name a folder")
    for path in chain(inputs, map(str, others)):
        if path.endswith(ENDINGS) and Path(path).resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"pictures saved in {folder} could overwrite the input {path}; choose another folder")


def _is_same(target: os.stat_result, path: Path | str) -> bool:
    try:
        return os.path.samestat(target, Path(path).stat())
    except OSError:
        return False


def _is_model(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - _MODEL_TAIL_BYTES))
        return b"\x08" + METADATA_KEY.encode() + b"\x12" in stream.read()  # the metadata's key, as ONNX stores it
