"""Checks one sheet's results against its template's types, rules and sums, also after someone has corrected them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from inkdigit.forms.doubts import cleared, doubted
from inkdigit.forms.sums import COMPLAINTS, check_sums
from inkdigit.forms.template import Field, Template
from inkdigit.reading.results import Result, Status
from inkdigit.reading.rules import Rules
from inkdigit.reading.values import FRACTIONS, dates_of, values_of

_TYPED_FRACTIONS = {"1/2": "½", "1/4": "¼", "3/4": "¾"}
_GROUPS_OF_DIGITS = re.compile(r"[0-9]+(?:[./:-][0-9]+)+")  # a date, a time, a score or a code


def check_sheet(
    template: Template, results: Iterable[Result], typed: Mapping[str, str] | None = None, max_error: float = 0.01
) -> list[Result]:
    """Return the results of one sheet, checked again with the texts that a person `typed` for some fields.

    Give the results as they were read, and every correction so far. A typed text is `ok`, or `blank` if it is empty,
    unless it breaks a rule or a sum: then it is `unsure`, and `reason` says why. Complaints that no longer hold go.

        check_sheet(template, form.read("sheet.jpg"), {"total": "45"})
    """
    results, typed, fields = list(results), typed or {}, template.by_name
    named = {result.field: cleared(result, COMPLAINTS) for result in results if result.field in fields}
    for name in typed.keys() & named.keys():
        named[name] = _as_typed(named[name], typed[name], fields[name])
    sums = [one for one in template.sums if named.keys() >= set(one.members)]
    changed = {one for one in sums if not typed.keys().isdisjoint(one.members)}
    checked = check_sums(named, sums, template.rules, max_error, unweighed=changed)
    return [
        with_value(checked[result.field], fields[result.field].rules) if result.field in checked else result
        for result in results
    ]


def objection_to_typed(text: str, rules: Rules | None = None) -> str:
    """Return why a text that a person typed cannot stand, or "" if it can. An empty text always can.

    >>> objection_to_typed("1..5")
    '1..5 is not a number'
    """
    if not text:
        return ""
    if not (values_of(text) or dates_of(text) or _GROUPS_OF_DIGITS.fullmatch(text) or (rules and rules.pattern)):
        return f"{text} is not a number"
    objection = rules.objection(text) if rules else ""
    return objection and f"{text} {objection}"


def with_value(result: Result, rules: Rules) -> Result:
    """Return `result` with its field's type and its value. A text that may stand for two values is unsure."""
    if not rules.type:
        return result
    meanings = rules.meanings(result.text)
    if len(meanings) > 1:
        advice = "date_order" if rules.type == "date" else "decimals"
        result = doubted(result, f"{result.text} may be {' or '.join(meanings)}; set {advice} in the template")
    return replace(result, type=rules.type, value=meanings[0] if len(meanings) == 1 else "")


def _as_typed(result: Result, text: str, field: Field) -> Result:
    text = text.strip()
    if field.rules.type == "decimal" and not any(fraction in text for fraction in FRACTIONS):
        text = re.sub(r"(?:^| +)([13]/[24])$", lambda found: _TYPED_FRACTIONS.get(found[1], found[0]), text)
    if field.stroke_is_blank and text in ("-", "/"):
        text = ""
    status: Status = "ok" if text else "blank"
    sure = replace(
        result, text=text, status=status, confidence=1.0, reason="", alternatives=(), character_confidences=()
    )
    return doubted(sure, objection_to_typed(text, field.rules))
