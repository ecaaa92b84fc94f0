"""Sums across a form's fields. Like any rule, a sum may choose among readings but never raises a confidence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from inkdigit.reading.recognition.judge import ALTERNATIVES, CLEARLY_WRITTEN, STEERING_ODDS
from inkdigit.reading.results import Alternative, Result
from inkdigit.reading.rules import Rules
from inkdigit.reading.values import values_of

_BEAM_WIDTH = 200


@dataclass(frozen=True)
class Sum:
    """The `parts` add up to `total`, a field's name or a number; or to no more than it. A blank part counts as 0."""

    parts: tuple[str, ...]
    total: str | Decimal
    at_most: bool = False

    @property
    def members(self) -> tuple[str, ...]:
        """The names of all the fields in the sum."""
        return (*self.parts, self.total) if isinstance(self.total, str) else self.parts


class _Way(NamedTuple):
    """One way to read a sum's fields: its odds against the first readings, and the readings that differ."""

    odds: float
    changes: tuple[tuple[str, Alternative], ...]


def check_sums(results: Mapping[str, Result], sums: Sequence[Sum], rules: Mapping[str, Rules]) -> dict[str, Result]:
    """Return `results` with each broken sum mended from the alternatives of unsure fields, or else marked unsure."""
    checked = dict(results)
    for broken in (one for one in sums if _complaint(one, checked)):
        trial = checked | _mended(broken, checked, rules)
        if not any(_complaint(other, trial) and not _complaint(other, checked) for other in sums):
            checked = trial
    complaints = [(one, complaint) for one in sums if (complaint := _complaint(one, checked))]
    for one, complaint in complaints:
        total_is_missing = isinstance(one.total, str) and not checked[one.total].text
        for name in one.members[-1:] if total_is_missing else one.members:
            reason = " | ".join(filter(None, (complaint, checked[name].reason)))
            checked[name] = replace(checked[name], status="unsure", reason=reason)
    return checked


def _complaint(one: Sum, results: Mapping[str, Result]) -> str:
    """Say how a sum is broken; "" if it holds, is all blank, or has a field that is already known to be unread."""
    members = [results[name] for name in one.members]
    if not any(member.text for member in members) or any(member.status == "failed" for member in members):
        return ""
    if unreadable := [name for name in one.members if not _values(results[name].text)]:
        is_known = any(results[name].status == "unsure" for name in unreadable)
        return "" if is_known else f"{unreadable[0]} is not a number that can be added"
    if _best_way(one, {}, results):
        return ""
    parts = " + ".join(one.parts) if len(one.parts) <= 3 else f"{one.parts[0]} + ... + {one.parts[-1]}"
    reached = sum(_values(results[name].text)[0] for name in one.parts)
    total = f"{one.total} is {results[one.total].text or 'blank'}" if isinstance(one.total, str) else None
    return f"{parts} is {reached}, but " + (total or f"must be {'at most ' * one.at_most}{one.total}")


def _mended(one: Sum, results: Mapping[str, Result], rules: Mapping[str, Rules]) -> dict[str, Result]:
    options = {
        name: [other for other in results[name].alternatives if other.text and not rules[name].objection(other.text)]
        for name in one.members
        if results[name].confidence < CLEARLY_WRITTEN
    }
    way = _best_way(one, options, results)
    mended = {}
    for name, chosen in way.changes if way else ():
        before = results[name]
        others = (Alternative(before.text, before.confidence), *(old for old in before.alternatives if old != chosen))
        mended[name] = replace(
            before,
            text=chosen.text,
            confidence=chosen.confidence,
            reason=f"chosen to fit a sum: it looks more like {before.text or 'an empty field'}",
            character_confidences=(),
            alternatives=others[:ALTERNATIVES],
        )
    return mended


def _best_way(one: Sum, options: Mapping[str, list[Alternative]], results: Mapping[str, Result]) -> _Way | None:
    """Search field by field, keeping the likeliest way to reach each balance of the parts less the total."""
    ways = {-one.total if isinstance(one.total, Decimal) else Decimal(0): _Way(1.0, ())}
    for name in one.members:
        first, sign = results[name], -1 if name == one.total else 1
        steps = [(value, _Way(1.0, ())) for value in _values(first.text)]
        for other in options.get(name, ()):
            odds = min(other.confidence / max(first.confidence, 1e-12), 0.999)
            steps += [(value, _Way(odds, ((name, other),))) for value in values_of(other.text)]
        grown = [
            (balance + sign * value, _Way(way.odds * step.odds, way.changes + step.changes))
            for balance, way in ways.items()
            for value, step in steps
            if way.odds * step.odds >= STEERING_ODDS
        ]
        ways = {}
        for balance, way in sorted(grown, key=lambda reached: -reached[1].odds)[:_BEAM_WIDTH]:
            ways.setdefault(balance, way)
    return next((way for balance, way in ways.items() if balance == 0 or (one.at_most and balance < 0)), None)


def _values(text: str) -> list[Decimal]:
    return values_of(text) if text else [Decimal(0)]
