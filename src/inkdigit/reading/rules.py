"""What a field may hold: a pattern, a range, a list of choices and a Luhn check digit."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

from inkdigit.core.errors import UsageError
from inkdigit.core.tables import MAX_LIST_ROWS

if TYPE_CHECKING:
    import regex

MAX_PATTERN_LENGTH = 1_000
MAX_PATTERN_REPEATS = 10_000
_MATCH_TIMEOUT_S = 2.0

_PLAIN = re.compile(r"-?(?:[0-9]*[.,])?[0-9]+")
_GROUPED = re.compile(r"(-?[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?")
_NUMBER_START = re.compile(r"(-?)([0-9]*)[0-9.,]*")


@dataclass(frozen=True)
class Rules:
    """A valid reading keeps every rule that is given.

    >>> Rules(range=(0, 300)).objection("350")
    'is outside 0 to 300'
    """

    pattern: str | None = None  # a regular expression for the whole text
    range: tuple[float, float] | None = None  # both ends count; either may be infinite
    choices: Sequence[str] | None = None
    luhn: bool = False

    def __post_init__(self) -> None:
        if self.pattern is not None:
            _ = self._compiled
        if self.range is not None and not (len(self.range) == 2 and self.range[0] <= self.range[1]):
            raise UsageError(f"a range is a lowest and a highest value, in that order, not {list(self.range)}")
        if self.choices is not None:
            if isinstance(self.choices, str) or not all(isinstance(choice, str) for choice in self.choices):
                raise UsageError('choices are a list of strings, such as ["007", "012"], so that leading zeros stay')
            if not 0 < len(self.choices) <= MAX_LIST_ROWS:
                raise UsageError(f"there are {len(self.choices):,} choices; the limits are 1 and {MAX_LIST_ROWS:,}")
            object.__setattr__(self, "choices", tuple(sorted(self.choices)))  # for binary search

    def __bool__(self) -> bool:
        return self.pattern is not None or self.range is not None or self.choices is not None or self.luhn

    def objection(self, text: str) -> str:
        """Return why `text` is not valid, worded to follow it in a sentence, or "" if it is valid."""
        if self.pattern is not None and not self._matches(text, partial=False):
            return f"does not match the pattern {self.pattern}"
        if self.range is not None:
            low, high = self.range
            if not (values := values_of(text)):
                return "is not a number"
            if not any(low <= float(value) <= high for value in values):
                return f"is outside {low:.15g} to {high:.15g}"
        if self.choices is not None and self._first_choice_from(text) != text:
            bare = text.lstrip("0")
            lost_zeros = self._first_choice_from(bare) == bare
            return f"is not on the list{f', which has {bare} without the zeros' if lost_zeros else ''}"
        if self.luhn and not passes_luhn(text):
            return "fails the Luhn check"
        return ""

    def could_start(self, prefix: str) -> bool:
        """Return False only if no valid reading starts with `prefix`."""
        if self.choices is not None and not (self._first_choice_from(prefix) or "").startswith(prefix):
            return False
        if self.range is not None:
            start = _NUMBER_START.fullmatch(prefix)
            if not start or float(start[2] or 0) > (-self.range[0] if start[1] else max(self.range[1], 0)):
                return False
        return self.pattern is None or self._matches(prefix, partial=True)

    def _first_choice_from(self, text: str) -> str | None:
        choices = self.choices or ()
        place = bisect_left(choices, text)
        return choices[place] if place < len(choices) else None

    def _matches(self, text: str, *, partial: bool) -> bool:
        try:
            return self._compiled.fullmatch(text, partial=partial, timeout=_MATCH_TIMEOUT_S) is not None
        except TimeoutError as error:
            raise UsageError(f"the pattern {self.pattern} is too slow to match; avoid nested repeats") from error

    @cached_property
    def _compiled(self) -> "regex.Pattern[str]":
        import regex  # Unlike `re`, it can tell whether a text is the start of a match, and can give up in time.

        pattern = self.pattern or ""
        if not pattern:
            raise UsageError("the pattern is empty")
        if len(pattern) > MAX_PATTERN_LENGTH:
            raise UsageError(f"the pattern has {len(pattern):,} characters; the limit is {MAX_PATTERN_LENGTH:,}")
        if _repeats(pattern) > MAX_PATTERN_REPEATS:
            raise UsageError(f"the pattern's counted repeats multiply past the limit of {MAX_PATTERN_REPEATS:,}")
        try:
            return regex.compile(pattern)
        except (regex.error, RecursionError, ValueError, KeyError) as error:
            raise UsageError(f"the pattern {pattern} is not a regular expression: {error}") from error


def parse_range(text: str) -> tuple[float, float]:
    """Parse `LOW:HIGH`, where an end that is left out is open."""
    try:
        low, high = (end.strip() for end in text.split(":"))
        return float(low or -math.inf), float(high or math.inf)
    except ValueError as error:
        raise UsageError(f"a range is LOW:HIGH, such as 0:300 or 35.5:42, not {text!r}") from error


def values_of(text: str) -> list[Decimal]:
    """Return what `text` may stand for: nothing if it is no number, and two values if it is like 1,234."""
    values = []
    if _PLAIN.fullmatch(text):
        values.append(Decimal(text.replace(",", ".")))
    if grouped := _GROUPED.fullmatch(text):
        values.append(Decimal(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or ''}"))
    return values


def passes_luhn(text: str) -> bool:
    """Return whether the last digit is the Luhn check digit of the others. Hyphens may group them."""
    digits = text.replace("-", "")
    if len(digits) < 2 or not digits.isdecimal():
        return False
    doubled = (0, 2, 4, 6, 8, 1, 3, 5, 7, 9)
    return (sum(map(int, digits[::-2])) + sum(doubled[int(digit)] for digit in digits[-2::-2])) % 10 == 0


def _repeats(pattern: str) -> int:
    """Bound how far compiling unrolls `pattern`: the counts on groups may multiply each other and any one other."""
    counts = [(bool(group), int(count) or 1) for group, count in re.findall(r"(\)?)\s*\{\s*([0-9]+)", pattern)]
    on_groups = math.prod(count for on_group, count in counts if on_group)
    return on_groups * max((count for on_group, count in counts if not on_group), default=1)
