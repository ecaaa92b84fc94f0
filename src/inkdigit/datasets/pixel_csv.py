"""Tables with a row an image: a label and the pixels of a square, as on Kaggle."""

import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError
from inkdigit.core.tables import Row, delimiter_of, read_text, rows
from inkdigit.datasets.idx import emnist_names
from inkdigit.datasets.labelled import SPLIT_HEADINGS, RawSplit, check_size, class_names, is_missing

MIN_PIXELS = 16
_HEAD_ROWS = 100
_LABEL_HEADINGS = ("label", "labels", "class", "digit", "target", "character", "category", "y")


class NoLabelsError(InkdigitError):
    """A table holds pixels only, as a competition's test file does."""


@dataclass(frozen=True)
class _Columns:
    """Where things are in a row."""

    count: int
    label: int
    pixels: list[int]
    split: int | None = None


def read_pixel_csv(path: Path) -> RawSplit:
    """Return the images of a table. The header is optional, and titles above it are skipped."""
    check_size(path.stat().st_size)
    head = [row for row in islice(rows(path), _HEAD_ROWS) if sum(map(bool, row.cells)) >= MIN_PIXELS]
    if not head:
        raise InkdigitError("it has no rows of pixels; a row holds a label and a square's pixels, such as 1 + 784")
    header = head[0] if _is_header(head[0]) else None
    if header and len(head) == 1:
        raise InkdigitError("it has a header and no images")
    columns = _find_columns(header, head[1:] if header else head)

    text = read_text(path)
    delimiter = delimiter_of(text)
    lines = [line.rstrip(f" \t{delimiter}") for line in text.split("\n")]
    heading = lines[header.line - 1] if header else None
    numbered = enumerate(lines[head[0].line - 1 :], head[0].line)
    body = {number: line for number, line in numbered if line.strip(f' \t"{delimiter}') and line != heading}
    if delimiter != ",":
        body = {number: line.replace(",", ".") for number, line in body.items()}  # decimal commas

    values, texts = _parse(body, delimiter, columns)
    _check_labels(texts[columns.label], list(body))
    side_px = math.isqrt(len(columns.pixels))
    return RawSplit(
        values.take(columns.pixels, axis=1).reshape(-1, side_px, side_px),
        class_names(np.array(texts[columns.label]), emnist_names(path)),
        None if columns.split is None else np.array(texts[columns.split]),
    )


def _is_header(row: Row) -> bool:
    """A header is mostly words, or counts the columns as pandas does."""
    cells = [cell for cell in row.cells if cell]
    counting = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    counts_up = len(counting) >= MIN_PIXELS and counting[0] <= 1 and set(np.diff(counting)) == {1}
    return counts_up or 2 * sum(map(_is_number, cells)) < len(cells)


def _find_columns(header: Row | None, sample: list[Row]) -> _Columns:
    headings = [cell.casefold() for cell in header.cells] if header else []
    filled = sorted({at for row in ([header] if header else sample[:5]) for at, cell in enumerate(row.cells) if cell})
    label = next((headings.index(name) for name in _LABEL_HEADINGS if name in headings), None)
    if header:
        # By the numbers in their headings, which leaves out an index or an id: pixel0, pixel1, or 1x1, 1x2.
        places = {at: [int(n) for n in re.findall(r"[0-9]{1,9}", headings[at])] for at in filled}
        pixels = sorted((at for at in filled if places[at] and "unnamed" not in headings[at]), key=places.__getitem__)
    else:
        pixels = filled
    if label is None:
        if _is_square(len(pixels)):
            raise NoLabelsError("it has no column of labels; head one `label`")
        if not _is_square(len(pixels) - 1):
            raise InkdigitError(f"its {len(filled)} columns are not a label and a square's pixels, such as 1 + 784")
        label = _label_end(pixels[0], pixels[-1], sample)
    pixels = [at for at in pixels if at != label]
    if not _is_square(len(pixels)):
        raise InkdigitError(f"its {len(pixels)} columns of pixels do not make a square, as 784 do")
    split = next((headings.index(name) for name in SPLIT_HEADINGS if name in headings), None)
    return _Columns(filled[-1] + 1, label, pixels, split)


def _label_end(first: int, last: int, sample: list[Row]) -> int:
    """Of the two end columns, the one that is not the label is a corner pixel, which is nearly always background."""
    complete = [row.cells for row in sample if len(row.cells) > last]
    corners = {first: first + 1, last: last - 1}
    background = Counter(cells[at] for cells in complete for at in corners.values()).most_common(1)
    blank = {end: sum(cells[end] == value for cells in complete for value, _ in background) for end in corners}
    if 2 * max(blank.values()) < len(complete):
        raise InkdigitError("either the first or the last column could be the label; add a header with `label`")
    return last if blank[first] > blank[last] else first


def _parse(body: dict[int, str], delimiter: str, columns: _Columns) -> tuple[NDArray[Any], dict[int, list[str]]]:
    """Return the numbers of every line, and the text of the columns that are not pixels."""
    # NumPy's parser is many times faster than going cell by cell, and faster again on bytes than on floats.
    for kind in (np.float32,) if any("." in line for line in body.values()) else (np.uint8, np.float32):
        texts: dict[int, list[str]] = {at: [] for at in set(range(columns.count)) - set(columns.pixels)}
        keepers: dict[int | str, Callable[[str], int]] = {at: partial(_keep, cells) for at, cells in texts.items()}
        with suppress(ValueError):
            values = np.loadtxt(body.values(), kind, None, delimiter, keepers, ndmin=2, quotechar='"')
            if values.shape == (len(body), columns.count):
                return values, texts
    raise InkdigitError(_first_fault(body, delimiter, columns))


def _keep(cells: list[str], cell: str) -> int:
    cells.append(cell.strip().strip('"'))
    return 0


def _check_labels(labels: list[str], lines: list[int]) -> None:
    counts = Counter(labels)
    words = [label for label in counts if len(label) > 1 and not _is_number(label)]
    for label, count in counts.items():
        if is_missing(label):
            raise InkdigitError(f"line {lines[labels.index(label)]} has no label")
        if words == [label] and count == 1 < len(counts) and all(map(_is_number, counts.keys() - {label})):
            raise InkdigitError(f"line {lines[labels.index(label)]} has the label {label!r} among numbers")


def _first_fault(body: dict[int, str], delimiter: str, columns: _Columns) -> str:
    for number, line in body.items():
        cells = line.split(delimiter)
        if len(cells) != columns.count:
            return f"line {number} has {len(cells)} cells, where {columns.count} are expected"
        for at in columns.pixels:
            if not _is_number(cells[at].strip('"')):
                return f"line {number}, column {at + 1}: {cells[at]!r} is not a pixel value"
    return "its cells cannot be read; check its quotation marks"


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?\s*", cell) is not None


def _is_square(count: int) -> bool:
    return count >= MIN_PIXELS and math.isqrt(count) ** 2 == count
