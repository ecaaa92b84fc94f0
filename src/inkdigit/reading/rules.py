"""What a field may hold: a type, a pattern, a range, a list of choices and a Luhn check digit."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Literal, get_args

from inkdigit.core.errors import UsageError
from inkdigit.core.tables import MAX_LIST_ROWS
from inkdigit.reading.values import FRACTIONS, DateOrder, dates_of, decimals_of, is_day_and_month, plain, values_of

if TYPE_CHECKING:
    import regex

MAX_PATTERN_LENGTH = 1_000
MAX_PATTERN_REPEATS = 10_000
_MATCH_TIMEOUT_S = 2.0

_NUMBER_START = re.compile(rf"(-?)([0-9]*)[0-9.,']*[{''.join(FRACTIONS)}]?-?")
_DATE_START = re.compile(r"[0-9]{0,8}|[0-9]{1,4}(?:[./-][0-9]{0,2}(?:[./-][0-9]{0,4}\.?)?)?")
_ID = re.compile(r"[0-9]+(?:[./-][0-9]+)*")

FieldType = Literal["integer", "decimal", "id", "date"]
Count = int | tuple[int, int]  # exactly so many, or the fewest and the most


@dataclass(frozen=True)
class Rules:
    """A valid reading keeps every rule that is given.

    >>> Rules(range=(0, 300)).objection("350")
    'is outside 0 to 300'
    >>> Rules(type="decimal", step=0.5).meanings("6½")
    ['6.5']
    """

    pattern: str | None = None  # a regular expression for the whole text
    range: tuple[float, float] | None = None  # both ends count; either may be infinite
    choices: Sequence[str] | None = None  # integers and decimals match them by value, so that 04 is 4
    luhn: bool = False
    type: FieldType | None = None
    step: float | None = None  # the value is a multiple of it
    digits: Count | None = None  # as written, with leading zeros and without decimals
    decimals: Count | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        if self.pattern is not None:
            _ = self._compiled
        if self.range is not None and not (len(self.range) == 2 and self.range[0] <= self.range[1]):
            raise UsageError(f"a range is a lowest and a highest value, in that order, not {list(self.range)}")
        self._check_type()
        if self.choices is not None:
            if isinstance(self.choices, str) or not all(isinstance(choice, str) for choice in self.choices):
                raise UsageError('choices are a list of strings, such as ["007", "012"], so that leading zeros stay')
            if not 0 < len(self.choices) <= MAX_LIST_ROWS:
                raise UsageError(f"there are {len(self.choices):,} choices; the limits are 1 and {MAX_LIST_ROWS:,}")
            object.__setattr__(self, "choices", tuple(sorted(map(self.key, self.choices))))  # for binary search

    def _check_type(self) -> None:
        if self.type not in (None, *get_args(FieldType)):
            raise UsageError(f"the type is integer, decimal, id or date, not {self.type!r}")
        if self.date_order is not None and (self.type != "date" or self.date_order not in get_args(DateOrder)):
            raise UsageError('date_order is "dmy", "mdy" or "ymd", and needs type = "date"')
        if self.step is not None and not 0 < self.step < math.inf:
            raise UsageError(f"the step is a number above 0, such as 0.5, not {self.step}")
        for name, count in (("digits", self.digits), ("decimals", self.decimals)):
            if count is not None and not 0 <= _ends(count)[0] <= _ends(count)[1]:
                raise UsageError(f"{name} is a count, or the fewest and the most in that order, not {count}")
        if self.type == "date" and (self._is_number or self.digits is not None):
            raise UsageError("a date takes no range, step, digits or decimals")
        if self.type in ("id", "integer") and self.decimals:
            raise UsageError(f'an {self.type} has no decimals; use type = "decimal"')

    def __bool__(self) -> bool:
        return self.luhn or any(
            rule is not None
            for rule in (self.pattern, self.range, self.choices, self.type, self.step, self.digits, self.decimals)
        )

    def objection(self, text: str) -> str:
        """Return why `text` is not valid, worded to follow it in a sentence, or "" if it is valid."""
        if self.pattern is not None and not self._matches(text, partial=False):
            return f"does not match the pattern {self.pattern}"
        if self.type == "date" and not (dates_of(text, self.date_order) or is_day_and_month(text, self.date_order)):
            return "is not a date"
        if self.type == "id" and not _ID.fullmatch(text):
            return "is not an ID"
        if self._is_number:
            objections = [self._objection_to(value, text) for value in values_of(text)] or ["is not a number"]
            if all(objections):
                return objections[-1]
        elif not _allows(self.digits, _digits_in(text)):
            return f"does not have {_counted(self.digits, 'digit')}"
        if self.choices is not None and self._first_choice_from(key := self.key(text)) != key:
            bare = text.lstrip("0")
            lost_zeros = self._first_choice_from(bare) == bare
            return f"is not on the list{f', which has {bare} without the zeros' if lost_zeros else ''}"
        if self.luhn and not passes_luhn(text):
            return "fails the Luhn check"
        return ""

    def could_start(self, prefix: str) -> bool:
        """Return False only if no valid reading starts with `prefix`."""
        if self.choices is not None and not self._could_start_choice(prefix):
            return False
        if self.type == "date" and not _DATE_START.fullmatch(prefix):
            return False
        if self.type == "id" and prefix and not _ID.fullmatch(f"{prefix}0"):
            return False
        if self._is_number:
            if not (start := _NUMBER_START.fullmatch(prefix)):
                return False
            low, high = self.range or (-math.inf, math.inf)
            # Without a minus before it, a number may still get one after it.
            if float(start[2] or 0) > (-low if start[1] else max(high, -low, 0)):
                return False
        if self.digits is not None and prefix.isdecimal() and len(prefix) > _ends(self.digits)[1]:
            return False
        return self.pattern is None or self._matches(prefix, partial=True)

    def numbers(self, text: str) -> list[Decimal]:
        """Return the numbers that `text` may stand for: those that keep the rules, or else all of them."""
        values = values_of(text)
        return [value for value in values if not self._objection_to(value, text)] or values

    def meanings(self, text: str) -> list[str]:
        """Return what `text` may stand for in a field of this type, spelt as 6.5 or 2027-01-31. An ID is itself."""
        if self.type == "date":
            return [day.isoformat() for day in dates_of(text, self.date_order)]
        if self.type in ("integer", "decimal"):
            return [plain(value) for value in self.numbers(text)]
        return [text] if text else []

    def key(self, text: str) -> str:
        """Return the spelling by which `text` is compared with a list's entries and with other sheets."""
        meanings = self.meanings(text)
        return meanings[0] if len(meanings) == 1 else text

    @property
    def _is_number(self) -> bool:
        return self.type in ("integer", "decimal") or (self.range, self.step, self.decimals) != (None, None, None)

    def _objection_to(self, value: Decimal, text: str) -> str:
        decimals = decimals_of(value)
        is_fraction = any(fraction in text for fraction in FRACTIONS)
        if self.type == "integer" and decimals:
            return "is not a whole number"
        if self.range is not None and not self.range[0] <= float(value) <= self.range[1]:
            return f"is outside {self.range[0]:.15g} to {self.range[1]:.15g}"
        if self.step is not None and Fraction(value) % Fraction(str(self.step)):
            return f"is not a multiple of {self.step:.15g}"
        if not _allows(self.decimals, decimals):
            return f"does not have {_counted(self.decimals, 'decimal')}"
        if not _allows(self.digits, _digits_in(text) - (0 if is_fraction else decimals)):
            return f"does not have {_counted(self.digits, 'digit')}"
        return ""

    def _could_start_choice(self, prefix: str) -> bool:
        if self.type == "date" or (self.type in ("integer", "decimal") and not prefix.isdecimal()):
            return True  # the list spells its values in one way, and a writer in many
        start = prefix.lstrip("0") if self.type in ("integer", "decimal") else prefix
        starts = (start, f"-{start}") if self.type in ("integer", "decimal") else (start,)
        return any((self._first_choice_from(one) or "").startswith(one) for one in starts)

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


def passes_luhn(text: str) -> bool:
    """Return whether the last digit is the Luhn check digit of the others. Hyphens may group them."""
    digits = text.replace("-", "")
    if len(digits) < 2 or not digits.isdecimal():
        return False
    doubled = (0, 2, 4, 6, 8, 1, 3, 5, 7, 9)
    return (sum(map(int, digits[::-2])) + sum(doubled[int(digit)] for digit in digits[-2::-2])) % 10 == 0


def _ends(count: Count) -> tuple[int, int]:
    return (count, count) if isinstance(count, int) else count


def _allows(count: Count | None, found: int) -> bool:
    return count is None or _ends(count)[0] <= found <= _ends(count)[1]


def _counted(count: Count | None, noun: str) -> str:
    fewest, most = _ends(count or 0)
    return f"{f'{fewest} to ' if fewest < most else ''}{most} {noun}{'' if most == 1 else 's'}"


def _digits_in(text: str) -> int:
    return sum(map(str.isdecimal, text))


def _repeats(pattern: str) -> int:
    """Bound how far compiling unrolls `pattern`: the counts on groups may multiply each other and any one other."""
    counts = [(bool(group), int(count) or 1) for group, count in re.findall(r"(\)?)\s*\{\s*([0-9]+)", pattern)]
    on_groups = math.prod(count for on_group, count in counts if on_group)
    return on_groups * max((count for on_group, count in counts if not on_group), default=1)
