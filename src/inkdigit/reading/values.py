"""What a written text stands for: a number or a date. Some texts, such as 1,234 and 01/02/24, may stand for two."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]

FRACTIONS = {"½": ".5", "¼": ".25", "¾": ".75"}
_PLAIN = re.compile(r"(?:[0-9]*[.,])?[0-9]+")
# Thousands in groups of three, or the Indian way in pairs before the last three; then perhaps decimals.
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([.,'])(?:(?:[0-9]{3}\2)*|(?:[0-9]{2}\2)+)[0-9]{3})(?:(?!\2)[.,]([0-9]+))?")
_DATE = re.compile(r"([0-9]{1,4})[./-]([0-9]{1,2})(?:[./-]([0-9]{1,4}))?\.?")
_LAST_YEAR_OF_THIS_CENTURY = 68  # as in POSIX, 69 is 1969
_LEAP_YEAR = "2000"


def values_of(text: str) -> list[Decimal]:
    """Return the numbers that `text` may stand for: none if it is no number, and two if it is like 1,234.

    >>> [str(value) for text in ("6½", "1'250", "1,25,000", "125-") for value in values_of(text)]
    ['6.5', '1250', '125000', '-125']
    """
    if text.startswith("-") or text.endswith("-"):
        return [value.copy_negate() for value in _unsigned_values(text[1:] if text[0] == "-" else text[:-1])]
    return _unsigned_values(text)


def _unsigned_values(text: str) -> list[Decimal]:
    if fraction := FRACTIONS.get(text[-1:]):
        wholes = _unsigned_values(text[:-1] or "0")
        return [Decimal(f"{whole:f}{fraction}") for whole in wholes if not decimals_of(whole)]
    values = []
    if _PLAIN.fullmatch(text):
        values.append(Decimal(text.replace(",", ".")))
    if grouped := _GROUPED.fullmatch(text):
        values.append(Decimal(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or ''}"))
    return values


def decimals_of(value: Decimal) -> int:
    """Return how many decimals a value was written with: 2 for 1.50."""
    return -int(value.as_tuple().exponent)


def plain(value: Decimal) -> str:
    """Return the one spelling of a value, so that 04, 4 and 4.0 are all 4."""
    text = f"{value:f}"
    return (text.rstrip("0").rstrip(".") if "." in text else text) if value else "0"


def dates_of(text: str, order: DateOrder | None = None) -> list[date]:
    """Return the dates that `text` may stand for. Without an `order`, the year comes last unless it has four digits."""
    if found := _DATE.fullmatch(text):
        parts = found.groups("")
    elif order and text.isdecimal() and len(text) in (6, 8):  # written in comb boxes, with no marks between
        parts = (text[:-4], text[-4:-2], text[-2:]) if order == "ymd" else (text[:2], text[2:4], text[4:])
    else:
        return []
    dates = []
    for one in ["ymd"] if len(parts[0]) == 4 else [order] if order else ["dmy", "mdy"]:
        year, month, day = (parts[one.index(letter)] for letter in "ymd")
        century = "" if len(year) != 2 else "20" if int(year) <= _LAST_YEAR_OF_THIS_CENTURY else "19"
        if re.fullmatch("(1[5-9]|20)..", century + year) and len(day) <= 2:
            with suppress(ValueError):
                dates.append(date(int(century + year), int(month), int(day)))
    return list(dict.fromkeys(dates))


def is_day_and_month(text: str, order: DateOrder | None = None) -> bool:
    """Return whether `text` is a date that lacks only its year, such as 16/12."""
    return bool(dates_of(f"{_LEAP_YEAR}/{text}" if order == "ymd" else f"{text.rstrip('.')}/{_LEAP_YEAR}", order))
