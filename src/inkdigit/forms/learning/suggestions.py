"""Suggests a field's type from what the sheets have in it, and the sums that hold on nearly every sheet."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple, get_args

from inkdigit.forms.crops import is_numeric
from inkdigit.forms.sums import Sum, could_hold
from inkdigit.forms.template import Template, template_from
from inkdigit.reading.results import Result
from inkdigit.reading.values import FRACTIONS, DateOrder, dates_of, decimals_of, values_of

Entry = dict[str, Any]  # one [[field]] or [[sum]]
Kind = Literal["empty", "word", "number", "labelled number", "id", "date"]

_LEGIBLE = 0.3  # the confidence from which a reading counts as a number
_CLEAR = 0.6  # and from which its form counts
_NUMERIC_SHARE = 0.4
_SHORTEST_ID = 5
_LONGEST_RUN = 12  # of lone fields that are tried as the parts of a sum
_ENOUGH_FOR_A_RANGE = 30
_MOST_TOTALS = 24


class Sample(NamedTuple):
    """What one sheet has in one place. `among_words` is the number that stands there beside letters, if any."""

    result: Result
    is_stroke: bool = False
    among_words: Result | None = None


def kind_of(samples: Sequence[Sample]) -> Kind:
    """Return what a field, or a column of fields, is for."""
    written = [sample for sample in samples if sample.result.text and not sample.is_stroke]
    numbers = [sample.result.text for sample in written if _is_legible(sample.result)]
    if not written:
        return "empty"
    if sum(_is_legible(sample.among_words) for sample in written) >= max(len(written) / 2, len(numbers) + 1, 2):
        return "labelled number"
    dates = sum(bool(dates_of(sample.result.text)) for sample in written)
    if dates >= max(2, len(written) / 4):  # a date has so many symbols that few are read with confidence
        return "date"
    if len(numbers) < _NUMERIC_SHARE * len(written):
        return "word" if len(written) > 1 or not is_numeric(written[0].result.text) else "empty"
    length, count = Counter(len(text) * text.isdecimal() for text in numbers).most_common(1)[0]
    is_padded = length >= _SHORTEST_ID - 1 and any(text[0] == "0" for text in numbers)
    is_id = count >= max(3, 0.8 * len(numbers)) and (length > _SHORTEST_ID or is_padded)
    return "id" if is_id or length > 2 * _SHORTEST_ID else "number"


def is_in_use(kind: Kind, samples: Sequence[Sample], sheets: int) -> bool:
    """Return whether a place has numbers beyond doubt. Stray strokes, ticks and blots read as a 1, a 7 or a 0."""
    results = [_reading(kind, sample) for sample in samples]
    legible = [result.text for result in results if _is_legible(result, _CLEAR)]
    telling = [result for result in results if _is_legible(result, 0.9) and not re.fullmatch("1+|[027]", result.text)]
    is_regular = len(legible) >= max(2, sheets / 2) and not all(re.fullmatch("1+|0", text) for text in legible)
    return kind == "date" or is_regular or len(telling) >= max(1, sheets // 8, len(legible) / 3)


def rules_for(kind: Kind, samples: Sequence[Sample]) -> Entry:
    """Return the keys of a [[field]] that suit its samples."""
    results = [_reading(kind, sample) for sample in samples]
    texts = [result.text for result in results if _is_legible(result, _CLEAR)]
    entry: Entry
    if kind == "date":
        entry = {"type": "date"} | _date_order([result.text for result in results])
    elif kind == "id":
        length, count = Counter(map(len, texts)).most_common(1)[0] if texts else (0, 0)
        entry = {"type": "id"} | ({"digits": length} if count >= max(3, 0.8 * len(texts)) else {})
    else:
        entry = _number_rules(texts)
    if kind == "labelled number":
        entry["ignore_words"] = True
    if sum(sample.is_stroke for sample in samples) >= 2:
        entry["stroke_is_blank"] = True
    return entry


def sums_for(entries: list[Entry], sheets: Sequence[Mapping[str, Result]]) -> list[Entry]:
    """Return the [[sum]] entries that hold on nearly every sheet, at most one for each total."""
    template = template_from({"reference": "blank.png", "field": entries})
    found, totals = [], set[object]()
    for candidate, sums in _candidates(entries, template):
        if not totals.issuperset(one.total for one in sums) and _hold(sums, template, sheets):
            found.append(candidate)
            _let_total_have_decimals(entries, sums[0])
            totals |= {one.total for one in sums}
    return found


def _reading(kind: Kind, sample: Sample) -> Result:
    return (sample.among_words if kind == "labelled number" else None) or sample.result


def _is_legible(result: Result | None, confidence: float = _LEGIBLE) -> bool:
    return bool(result and is_numeric(result.text) and result.confidence >= confidence)


def _date_order(texts: list[str]) -> Entry:
    """Choose the order in which the most texts are dates. A year of two digits is taken to come last."""
    orders: list[DateOrder] = [order for order in get_args(DateOrder) if order != "ymd"]
    counts = Counter({order: sum(bool(dates_of(text, order)) for text in texts) for order in orders})
    (best, most), (_, fewer) = counts.most_common()
    return {"date_order": best} if most > fewer else {}


def _number_rules(texts: list[str]) -> Entry:
    values = [found[0] for text in texts if len(found := values_of(text)) == 1]
    broken = [value for value in values if decimals_of(value)]
    if len(texts) - len(values) > len(texts) / 2:  # times, scores or codes, or all like 1.250
        return {}
    has_fractions = any(text[-1] in FRACTIONS for text in texts)
    if len(broken) < (1 if has_fractions or len(values) < 5 else 2):  # one point may be a speck
        return {"type": "integer"}
    if has_fractions or (len(broken) >= 4 and all(2 * one % 1 == 0 for one in broken)):
        quarters = sum(2 * value % 1 != 0 for value in broken)
        return {"type": "decimal", "step": 0.25 if quarters > len(broken) / 5 else 0.5} | _range_of_marks(values)
    decimals, count = Counter(map(decimals_of, values)).most_common(1)[0]
    if decimals and count >= max(4, 0.9 * len(values)):
        return {"type": "decimal", "decimals": decimals}
    most = max(map(decimals_of, values))
    return {"type": "decimal"} | ({"decimals": [0, 2]} if most <= 2 else {})


def _range_of_marks(values: list[Decimal]) -> Entry:
    """Return a generous ceiling for marks with halves, where a 6½ that is misread as 64 would otherwise pass."""
    if len(values) < _ENOUGH_FOR_A_RANGE or min(values) < 0:
        return {}
    usual = sorted(values)[round(0.8 * len(values))]
    return next(({"range": [0, ceiling]} for ceiling in (10, 20, 50, 100) if ceiling >= 2 * usual), {})


def _candidates(entries: list[Entry], template: Template) -> Iterator[tuple[Entry, list[Sum]]]:
    """Yield the sums that forms usually have: along a grid, of a grid or a line of it, and of neighbouring fields."""
    numeric = [entry for entry in entries if entry.get("type") in ("integer", "decimal")]
    cells = {entry["name"]: _cells_of(entry, template) for entry in numeric}
    groups: list[tuple[list[str], list[str]]] = []  # as the template would name them, and their fields
    for name, grid in cells.items():
        across = [list(column) for column in zip(*grid, strict=True)]
        for key, lines in (("each_row_of", grid), ("each_column_of", across)):
            for start in range(min(len(lines[0]) - 2, 3)):  # a first column may be a row's number
                sums = [Sum(tuple(line[start:-1]), line[-1]) for line in lines]
                parts = {"parts": [str(place) for place in range(start + 1, len(lines[0]))]} if start else {}
                yield {key: name, **parts, "equals": str(len(lines[0]))}, sums
        everything = [cell for row in grid for cell in row]
        groups += [([name], everything)] if len(everything) > 1 else []
        if min(len(grid), len(across)) > 1:
            groups += [([f"{name}.{len(grid)}.*"], grid[-1])]
            groups += [([f"{name}.*.{place}"], column) for place, column in enumerate(across, 1)]
    lone = [name for name, grid in cells.items() if len(grid) == len(grid[0]) == 1]
    groups += [
        (lone[start:end], lone[start:end])
        for end in range(2, min(len(lone), _MOST_TOTALS) + 1)
        for start in range(max(end - _LONGEST_RUN, 0), end - 1)
    ]
    small = [cell for grid in cells.values() if len(grid) * len(grid[0]) <= 4 for row in grid for cell in row]
    for total in small[-_MOST_TOTALS:]:
        for named, fields in groups:
            if total not in fields:
                yield {"parts": named, "equals": total}, [Sum(tuple(fields), total)]


def _let_total_have_decimals(entries: list[Entry], one: Sum) -> None:
    """A total of half marks may have a half, even if none of the sheets at hand does."""
    by_name = {entry["name"]: entry for entry in entries}
    total = by_name[str(one.total).partition(".")[0]]
    for part in (by_name[name.partition(".")[0]] for name in one.parts):
        if part["type"] == "decimal" and total["type"] == "integer":
            total |= {key: part[key] for key in ("type", "step") if key in part}


def _cells_of(entry: Entry, template: Template) -> list[list[str]]:
    names = [name for name in template.by_name if name.partition(".")[0] == entry["name"]]
    columns = entry.get("columns", 1)
    return [names[start : start + columns] for start in range(0, len(names), columns)]


def _hold(sums: list[Sum], template: Template, sheets: Sequence[Mapping[str, Result]]) -> bool:
    """Return whether sums hold nearly always. A misreading breaks them too, so only clear readings count against."""
    totals = []  # of the sums that hold
    clearly_broken = unclear = 0
    for one, sheet in ((one, sheet) for one in sums for sheet in sheets):
        parts = sum(any(values_of(sheet[name].text)) for name in one.parts)
        if not parts or not sheet[str(one.total)].text:
            continue
        if could_hold(one, sheet, template.rules):
            totals += [sheet[str(one.total)].text] * (parts > 1)  # a total that repeats its only part proves little
        elif all(sheet[name].confidence >= 0.9 for name in one.members):
            clearly_broken += 1
        else:
            unclear += 1
    is_varied = len(set(totals)) >= 3 or min(map(len, totals), default=0) > 1
    return is_varied and len(totals) >= max(3, 4 * clearly_broken, 0.6 * unclear)
