"""Which files the results of a batch may replace."""

import json
import os
import stat
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.folders import is_named_as_picture
from inkdigit.core.tables import rows
from inkdigit.reading.results import Result
from inkdigit.reading.results_file import COLUMNS

_HEADERS = (COLUMNS, COLUMNS[: COLUMNS.index("format_version") + 1])  # of this version and of the first


def check_results_path(output: Path, inputs: Iterable[Path | str], *, overwrite: bool) -> None:
    """Refuse an output that is an input or, without `overwrite`, any file that reading again would not give back."""
    if output.is_dir():
        raise UsageError(f"--output {output} is a folder; name a file in it")
    if is_named_as_picture(output.name) or output.suffix.lower() in (".onnx", ".toml", ".zip"):
        raise UsageError(f"--output {output} is named as an input or a model is; use .csv, .json, .xlsx or .txt")
    if not output.is_file():
        return
    target = output.stat()
    if any(_is_same(target, path) for path in inputs) or is_named_as_picture(output.resolve().name):
        raise UsageError(f"--output {output} would overwrite an input; choose another name")
    if overwrite:
        return
    if not target.st_mode & stat.S_IWUSR:
        raise UsageError(f"{output} is read-only; choose another name, or pass --overwrite to replace it")
    if target.st_size and not _holds_own_results(output):
        raise UsageError(
            f"{output} exists, and is not inkdigit's own results with a row a field;"
            " choose another name, or pass --overwrite to replace it"
        )


def _is_same(target: os.stat_result, path: Path | str) -> bool:
    try:
        return os.path.samestat(target, Path(path).stat())
    except OSError:
        return False


def _holds_own_results(path: Path) -> bool:
    """Results that another program has saved again do not count, since they may hold someone's edits."""
    with path.open("rb") as stream:
        first, second = stream.readline(1000), stream.readline(1_000_000)
    with suppress(InkdigitError, ValueError, KeyError, TypeError, AttributeError, RecursionError, zipfile.BadZipFile):
        if first == b"[\n":
            stored = json.loads(second.rstrip(b",\n"))
            return bool(stored.pop("format_version", None) and Result.from_dict(stored))
        if first.startswith(b"PK"):
            # XlsxWriter, as we use it, signs as Excel 2007 and keeps text in its cells. No spreadsheet does both.
            with zipfile.ZipFile(path) as book:
                if "xl/sharedStrings.xml" in book.namelist() or b">12.0000<" not in book.read("docProps/app.xml"):
                    return False
            return tuple(next(rows(path), (0, ()))[1]) in _HEADERS
    return any(first == f"{gap.join(header)}\n".encode() for header in _HEADERS for gap in ",\t")
