"""Checked access to the keys of a template's tables. Each mistake gets a message that names it."""

import difflib
import math
import unicodedata
from collections.abc import Mapping
from typing import Any

from inkdigit.core.errors import UsageError
from inkdigit.reading.rules import Count

Table = dict[str, Any]
_KIND_NAMES = {str: "text in quotes", int: "a whole number", bool: "true or false", list: "a list in brackets"}


def entries(table: Table, key: str, limit: int) -> list[Table]:
    """Return the tables that each start with [[key]]."""
    found = table.get(key, [])
    if not isinstance(found, list | tuple) or not all(isinstance(entry, dict) for entry in found):
        raise UsageError(f"each {key} starts with a line [[{key}]], in double brackets")
    if len(found) > limit:
        raise UsageError(f"it has more {key}s than the limit of {limit:,}")
    return list(found)


def known_keys(stored: Mapping[str, Any], known: tuple[str, ...]) -> Table:
    """Return a table with lower-case keys. A misspelt rule must not be ignored."""
    table = {str(key).lower(): list(value) if isinstance(value, tuple) else value for key, value in stored.items()}
    if len(table) < len(stored):
        raise UsageError("one key is spelt in two letter cases; spell it one way throughout")
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            advice = f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(known)}"
            raise UsageError(f"{key!r} is not a key; {advice}")
    return table


def typed(table: Mapping[str, Any], key: str, kind: type) -> Any:
    """Return a key's value, which must be of `kind`, or None if the key is not there."""
    if key in table and type(table[key]) is not kind:
        raise UsageError(f"{key} is {_KIND_NAMES[kind]}, not {table[key]!r}")
    return table.get(key)


def keyword(table: Table, key: str) -> Any:
    """Return a key's text in lower case, or None if the key is not there."""
    return typed(table, key, str).strip().lower() if key in table else None


def is_number(value: object) -> bool:
    """Return whether `value` is a number of a sane size, or infinite."""
    return isinstance(value, int | float) and type(value) is not bool and (abs(value) < 1e100 or abs(value) == math.inf)


def numbers(table: Table, key: str, meaning: str) -> list[float] | None:
    """Return a key's list of numbers, one for each name in `meaning`, or None if the key is not there."""
    if key not in table:
        return None
    found = table[key]
    if not (isinstance(found, list | tuple) and len(found) == len(meaning.split(",")) and all(map(is_number, found))):
        raise UsageError(f"{key} is [{meaning}] in numbers, not {found!r}")
    return list(found)


def count(table: Table, key: str) -> Count | None:
    """Return a key's count, or its fewest and most, or None if the key is not there."""
    match table.get(key):
        case None:
            return None
        case int(exactly) if type(exactly) is int:
            return exactly
        case [int(fewest), int(most)]:
            return fewest, most
    raise UsageError(f"{key} is a whole number, or [fewest, most], not {table[key]!r}")


def name_from(text: str) -> str:
    """Return a name in the one spelling by which names are compared."""
    if not text.strip():
        raise UsageError("a name is missing")
    return unicodedata.normalize("NFC", text.strip())
