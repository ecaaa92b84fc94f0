"""Sums across a form's fields. One that holds is evidence for its readings, and one that does not casts doubt."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from inkdigit.forms.doubts import doubted, other_readings, replaced
from inkdigit.reading.recognition.judge import PLAIN_DOUBT, STEERING_ODDS
from inkdigit.reading.results import Alternative, Result
from inkdigit.reading.rules import Rules
from inkdigit.reading.values import plain

COMPLAINTS = re.compile(r".+ is -?[0-9.]+, but .+|the sum cannot be checked: .+|.+ is not a number that can be added")
_BEAM_WIDTH = 200
# The chance that a misreading of unknown size is just the one that would balance a sum.
_COINCIDENCE = 0.15
# The odds that the writer added wrongly, and by one given amount: one sum in eight, times that coincidence.
_SLIP = 0.02
# One hand's habits cause the same misreading in a part and in the total, so a sum divides the odds of error by no more
# than this; and by far less if the total merely repeats its only part.
_MOST_GAIN, _MOST_GAIN_OF_A_COPY = 20, 3
_MERE_DOUBT = re.compile(f"{PLAIN_DOUBT}|it may be empty[^|]*")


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


def check_sums(
    results: Mapping[str, Result],
    sums: Sequence[Sum],
    rules: Mapping[str, Rules],
    max_error: float = 0.01,
    unweighed: Collection[Sum] | None = None,
) -> dict[str, Result]:
    """Return `results` with each broken sum mended from alternatives or else marked, and with the others as evidence.

    Only the `unweighed` sums, by default all, may raise a confidence, since evidence must not be counted twice.
    """
    checked = dict(results)
    for broken in (one for one in sums if _complaint(one, checked, rules)):
        trial = checked | _mended(broken, checked, rules)
        touched = [other for other in sums if any(trial[name] is not checked[name] for name in other.members)]
        if not any(_complaint(other, trial, rules) and not _complaint(other, checked, rules) for other in touched):
            checked = trial
    before = dict(checked)
    holding = []
    for one in sums:
        if complaint := _complaint(one, before, rules):
            checked |= {name: doubted(checked[name], complaint) for name in _suspects(one, before, rules, max_error)}
        elif not one.at_most and all(before[name] is results[name] for name in one.members):
            holding.append(one)
    for one in holding if unweighed is None else (one for one in holding if one in unweighed):
        for name, chance in _chances_given(one, before, rules).items():
            if chance >= 1 - max_error and _MERE_DOUBT.fullmatch(checked[name].reason):
                checked[name] = _confirmed(checked[name], chance)
    return checked


def could_hold(one: Sum, results: Mapping[str, Result], rules: Mapping[str, Rules]) -> bool:
    """Return whether a sum holds for the fields' readings, or for likely alternatives."""
    return bool(_best_way(one, results, rules, with_alternatives=True))


def _complaint(one: Sum, results: Mapping[str, Result], rules: Mapping[str, Rules]) -> str:
    """Say how a sum is broken, or why it cannot be checked; "" if it holds or is all blank."""
    if not any(results[name].text for name in one.members):
        return ""
    if unread := _unread(one, results, rules):
        return f"the sum cannot be checked: {unread[0]} is not read as a number"
    if _best_way(one, results, rules):
        return ""
    parts = " + ".join(one.parts) if len(one.parts) <= 3 else f"{one.parts[0]} + ... + {one.parts[-1]}"
    reached = sum((_values(results[name].text, rules[name])[0] for name in one.parts), Decimal(0))
    total = f"{one.total} is {results[one.total].text or 'blank'}" if isinstance(one.total, str) else None
    return f"{parts} is {plain(reached)}, but " + (total or f"must be {'at most ' * one.at_most}{one.total}")


def _unread(one: Sum, results: Mapping[str, Result], rules: Mapping[str, Rules]) -> list[str]:
    return [
        name for name in one.members if results[name].status == "failed" or not _values(results[name].text, rules[name])
    ]


def _suspects(one: Sum, results: Mapping[str, Result], rules: Mapping[str, Rules], max_error: float) -> list[str]:
    """Return the fields that a sum with a complaint makes unsure: its total, and the parts that may be to blame."""
    total = [one.total] if isinstance(one.total, str) else []
    if unread := _unread(one, results, rules):
        return [*total, *(name for name in unread if results[name].status == "ok")]
    if total and not results[total[0]].text:
        return total
    has_culprit = any(results[name].status == "unsure" for name in one.members)
    odds = {name: _odds_of_error(results[name]) for name in one.members}
    explanations = sum(odds.values()) + _SLIP / _COINCIDENCE
    return total + [
        name
        for name in one.parts
        if odds[name] / explanations > max_error
        or results[name].status == "unsure"
        or (results[name].text and not has_culprit)
    ]


def _chances_given(one: Sum, results: Mapping[str, Result], rules: Mapping[str, Rules]) -> dict[str, float]:
    """Return the chance of each unsure reading, given that the sum holds.

    A wrong reading leaves a sum whole only if another is wrong by the opposite amount, or the writer's sum was.
    """
    if _unread(one, results, rules) or not any(results[name].text for name in one.members):
        return {}
    odds_by_shift: dict[Decimal, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for name in one.members:
        result, sign = results[name], -1 if name == one.total else 1
        for other in result.alternatives:
            for value in _values(other.text, rules[name]):
                shift = sign * (value - _values(result.text, rules[name])[0])
                odds_by_shift[shift][name] += other.confidence / max(result.confidence, 1e-6)
    all_right = math.prod(max(results[name].confidence, 1e-6) for name in one.members)
    is_copy = sum(any(_values(results[name].text, rules[name])) for name in one.parts) < 2
    chances = {}
    for name in (name for name in one.members if results[name].status == "unsure"):
        odds = _odds_of_error(results[name])
        others_right = max(all_right / max(results[name].confidence, 1e-6), 1e-12)
        unnoticed = odds * (_COINCIDENCE * (1 / others_right - 1) + _SLIP / others_right)
        for shift, by_name in odds_by_shift.items():
            opposite = sum(each for other, each in odds_by_shift.get(-shift, {}).items() if other != name)
            unnoticed += by_name.get(name, 0) * (opposite if shift else 1)
        least = odds / (_MOST_GAIN_OF_A_COPY if is_copy else _MOST_GAIN)
        chances[name] = 1 / (1 + min(max(unnoticed, least), odds))
    return chances


def _odds_of_error(result: Result) -> float:
    return (1 - result.confidence) / max(result.confidence, 1e-6)


def _confirmed(result: Result, chance: float) -> Result:
    return replace(
        result,
        status="ok" if result.text else "blank",
        confidence=chance,
        reason="",
        alternatives=(),
        character_confidences=tuple(max(each, chance) for each in result.character_confidences),
    )


def _mended(one: Sum, results: Mapping[str, Result], rules: Mapping[str, Rules]) -> dict[str, Result]:
    way = _best_way(one, results, rules, with_alternatives=True)
    return {name: replaced(results[name], chosen, "chosen to fit a sum") for name, chosen in way.changes} if way else {}


def _best_way(
    one: Sum, results: Mapping[str, Result], rules: Mapping[str, Rules], *, with_alternatives: bool = False
) -> _Way | None:
    """Search field by field, keeping the likeliest way to reach each balance of the parts less the total."""
    ways = {-one.total if isinstance(one.total, Decimal) else Decimal(0): _Way(1.0, ())}
    for name in one.members:
        first, sign = results[name], -1 if name == one.total else 1
        steps = [(value, _Way(1.0, ())) for value in _values(first.text, rules[name]) if first.status != "failed"]
        for other, odds in other_readings(first, rules[name]) if with_alternatives else ():
            steps += [(value, _Way(odds, ((name, other),))) for value in rules[name].numbers(other.text)]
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


def _values(text: str, rules: Rules) -> list[Decimal]:
    return rules.numbers(text) if text else [Decimal(0)]
