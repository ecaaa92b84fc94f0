"""The stored form of results, a row a result, and loading it back from CSV or JSON."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from inkdigit.core.errors import InkdigitError, check_version
from inkdigit.core.tables import WORKBOOK_SUFFIXES, read_text, records
from inkdigit.reading.results import Alternative, Box, Result, Status, Writing

FORMAT_VERSION = 2
COLUMNS = (
    *("file", "page", "line", "field", "text", "confidence", "status", "x", "y", "width", "height", "reason"),
    *("alternatives", "table", "row", "column", "turn_deg", "character_confidences", "format_version"),
    *("writing", "tilt_deg", "form", "type", "value", "listed", "read_with"),  # since version 2
)
_STATUSES = get_args(Status)
_WRITINGS = ("", *get_args(Writing))
_ALTERNATIVE = re.compile(r"(.*?) ?\(([0-9.]+)\)(?: \| |$)")
_WHOLE = ("page", "line", *Box._fields, "turn_deg", "table", "row", "column")
_NO_BOX = (None, None, None, None)


def to_cells(result: Result) -> list[str | float | None]:
    """Return the value of each of `COLUMNS`."""
    # Loading takes a difference in length as the sign of a changed text, so none may be written.
    characters = result.character_confidences if len(result.character_confidences) == len(result.text) else ()
    return [
        *(result.file, result.page, result.line, result.field, result.text, _rounded(result.confidence)),
        *(result.status, *(result.box or _NO_BOX), result.reason),
        " | ".join(f"{text} ({_rounded(chance):.4f})".lstrip() for text, chance in result.alternatives),
        *(result.table, result.row, result.column, result.turn_deg),
        " ".join(f"{_rounded(chance):.4f}" for chance in characters),
        *(FORMAT_VERSION, result.writing, _tenths(result.tilt_deg), result.form, result.type, result.value),
        json.dumps(dict(result.listed), ensure_ascii=False) if result.listed else "",
        result.read_with,
    ]


def to_object(result: Result) -> dict[str, Any]:
    """Return the object that stands for `result` in a JSON file."""
    return {key: value for key, value in result.to_dict().items() if key != "fingerprint"} | {
        "confidence": _rounded(result.confidence),
        "character_confidences": [_rounded(chance) for chance in result.character_confidences],
        "alternatives": [{"text": text, "confidence": _rounded(chance)} for text, chance in result.alternatives],
        "tilt_deg": _tenths(result.tilt_deg),
        "format_version": FORMAT_VERSION,
    }


def load_results(path: Path | str) -> list[Result]:
    """Load a CSV, TSV or JSON file that `inkdigit read` wrote with a row a field."""
    path = Path(path)
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise InkdigitError(f"{path}: results load from CSV or JSON; read the pictures with --output results.csv")
    text = read_text(path)
    if text.lstrip().startswith(("[", "{")):
        return _load_json(text, path)
    results = []
    for line, cells in records(path, {name: [name] for name in ("file", "text", "status")}):
        try:
            check_version(path, float(cells.get("format_version") or 1), FORMAT_VERSION)
            results.append(_doubted_if_changed(_checked(_from_cells(cells))))
        except (ValueError, OverflowError) as error:
            raise InkdigitError(f"{path}, line {line}: {error}") from error
    return results


def _rounded(chance: float) -> float:
    """Round down, so that no chance is shown as higher than it is."""
    return int(chance * 10_000 + 1e-6) / 10_000


def _tenths(angle_deg: float) -> float:
    return round(float(angle_deg), 1) + 0.0  # adding zero turns -0.0 into 0.0


def _load_json(text: str, path: Path) -> list[Result]:
    try:
        results = []
        for stored in json.loads(text):
            check_version(path, stored.pop("format_version", 1), FORMAT_VERSION)
            results.append(_checked(Result.from_dict(stored)))
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InkdigitError(f"{path} is damaged, or is not a list of results with a row a field: {error}") from error
    return results


def _from_cells(cells: dict[str, str]) -> Result:
    page, line, x, y, width, height, turn_deg, table, row, column = [
        (int(value) if value.isdecimal() else _whole(value)) if value else None for value in map(cells.get, _WHOLE)
    ]
    return Result(
        file=cells["file"],
        page=page or 1,
        line=line,
        field=cells.get("field", ""),
        text=cells["text"],
        confidence=float(cells.get("confidence", "").replace(",", ".") or 0),
        status=cells["status"].lower(),  # type: ignore[arg-type]
        reason=cells.get("reason", ""),
        box=None if x is None or y is None or width is None or height is None else Box(x, y, width, height),
        turn_deg=turn_deg or 0,
        tilt_deg=float(cells.get("tilt_deg", "").replace(",", ".") or 0),
        writing=cells.get("writing", "").lower(),  # type: ignore[arg-type]
        form=cells.get("form", ""),
        type=cells.get("type", ""),
        value=cells.get("value", ""),
        read_with=cells.get("read_with", ""),
        listed=_listed(cells["listed"]) if cells.get("listed") else (),
        table=table,
        row=row,
        column=column,
        character_confidences=tuple(map(float, cells.get("character_confidences", "").replace(",", ".").split())),
        alternatives=tuple(
            Alternative(text, float(chance)) for text, chance in _ALTERNATIVE.findall(cells.get("alternatives", ""))
        ),
    )


def _listed(text: str) -> tuple[tuple[str, str], ...]:
    if not isinstance(cells := json.loads(text), dict):
        raise ValueError(f"{text!r} stands where a list's columns belong")
    return tuple((heading, str(cell)) for heading, cell in cells.items())


def _doubted_if_changed(result: Result) -> Result:
    """A spreadsheet turns 007 into 7 and 1/2 into a date, but leaves the confidence of each character."""
    count = len(result.character_confidences)
    if count in (0, len(result.text)):
        return result
    may_lack_zeros = result.text.isdecimal() and len(result.text) < count
    padded = [Alternative(result.text.zfill(count), 0.0)] if may_lack_zeros else []
    return replace(
        result,
        confidence=0.0,
        status="unsure",
        reason=f"{count} characters were read, but the text has changed since, as when a spreadsheet drops zeros",
        character_confidences=(),
        alternatives=(*padded, *result.alternatives),
    )


def _whole(text: str) -> int:
    digits = text.removesuffix(".0").removesuffix(",0")  # pandas writes 3.0 for 3 in a column that has gaps
    if not digits.removeprefix("-").isdecimal():
        raise ValueError(f"{text!r} stands where a whole number belongs")
    return int(digits)


def _checked(result: Result) -> Result:
    if result.status not in _STATUSES:
        raise ValueError(f"the status {result.status!r} is none of {', '.join(_STATUSES)}")
    if result.writing not in _WRITINGS:
        raise ValueError(f"the writing {result.writing!r} is neither handwritten nor printed")
    if not -180 <= result.tilt_deg <= 180:
        raise ValueError(f"the tilt {result.tilt_deg} is not between -180 and 180 degrees")
    if not 0 <= result.confidence <= 1:
        raise ValueError(f"the confidence {result.confidence} is not between 0 and 1")
    if not type(result.file) is type(result.field) is type(result.text) is type(result.reason) is str:
        raise ValueError("file, field, text and reason are strings")
    if set(map(type, (result.page, result.turn_deg, *(result.box or ())))) != {int}:
        raise ValueError("page, turn_deg and the box are whole numbers")
    return result
