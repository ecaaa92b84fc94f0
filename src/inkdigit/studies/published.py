"""The figures that the four papers print, from published.csv. Its notes flag those that cannot be right."""

import csv
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from inkdigit.evaluation.wording import NOTHING


def published_rows(paper: str, **wanted: str) -> Iterator[dict[str, str]]:
    """Yield the rows of one paper whose columns have the `wanted` values."""
    return (row for row in _rows() if row["paper"].startswith(paper) and wanted.items() <= row.items())


def published(paper: str, **wanted: str) -> str:
    """Return one figure as printed, with a word of warning if it is flagged."""
    row = next(published_rows(paper, **wanted), None)
    if row is None:
        return NOTHING
    flag = re.match("TYPO|SUSPECT|CONFLICT", row["note"])
    return f"{row['value']} ({flag[0].lower()})" if flag else row["value"]


def published_confusion(paper: str) -> NDArray[np.int64]:
    """Return a paper's confusion matrix, with true classes in rows."""
    cells = {row["metric"]: row["value"] for row in published_rows(paper)}
    return np.array([[int(cells[f"confusion_true{row}_pred{column}"]) for column in range(10)] for row in range(10)])


@cache
def _rows() -> list[dict[str, str]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
