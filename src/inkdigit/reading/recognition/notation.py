"""From the recogniser's symbols to the text of a result, and the reason if that text cannot be taken as it stands."""

import re
from typing import NamedTuple

from inkdigit.reading.recognition.alphabet import (
    BRACKETS,
    CANCELLED,
    DIGITS,
    FRACTIONS,
    MARKS,
    NOT_A_DIGIT,
    OPERATOR,
    RAISED,
)

CROSSED_OUT = "it is crossed out"
_GROUPED_BY_APOSTROPHES = re.compile(r"-?\d{1,3}(?:'\d{2,3})*'\d{3}(?:[.,]\d+)?")
_WHOLE_AND_FRACTION = re.compile(rf"-?\d*[{FRACTIONS}]")


class Spelling(NamedTuple):
    """A text, the place among the symbols that each of its characters comes from, and why it is unsure, if it is."""

    text: str
    places: tuple[int, ...]
    objection: str = ""


def has_value(symbols: str) -> bool:
    """Say whether there is a digit or a fraction among the symbols."""
    return any(symbol in DIGITS + FRACTIONS for symbol in symbols)


def spelt(symbols: str) -> Spelling:
    """Return what the symbols say. Labels of a user's own classifier pass unchanged."""
    if symbols.isalnum() and symbols.isascii():
        return Spelling(symbols, tuple(range(len(symbols))))
    kept = [(place, symbol) for place, symbol in enumerate(symbols) if symbol not in BRACKETS]
    # What is no digit at either end is left out, so that the value is there to be confirmed.
    while has_value(symbols) and kept[0][1] in (NOT_A_DIGIT, CANCELLED, OPERATOR, RAISED):
        del kept[0]
    while has_value(symbols) and kept[-1][1] in (NOT_A_DIGIT, CANCELLED, OPERATOR, RAISED):
        del kept[-1]
    shown = {
        CANCELLED: NOT_A_DIGIT,
        OPERATOR: NOT_A_DIGIT,
        RAISED: "." if re.search(r"\^\d\d$", symbols) else NOT_A_DIGIT,
    }
    text = "".join(shown.get(symbol, symbol) for _, symbol in kept)
    if symbols and not text:
        return Spelling(NOT_A_DIGIT, (0,), "there is a mark and no digit")
    return Spelling(text, tuple(place for place, _ in kept), _objection(symbols, text))


def _objection(symbols: str, text: str) -> str:
    if CANCELLED in symbols:
        return "a part of it is crossed out" if has_value(symbols) else CROSSED_OUT
    if NOT_A_DIGIT in symbols:
        return "some of the ink is not a digit" if NOT_A_DIGIT in text else "letters or a sign stand beside it"
    if text and not symbols.strip(MARKS + OPERATOR + BRACKETS):
        return "there is a mark and no digit"
    if OPERATOR in symbols:
        return "it is two numbers with a sign between them"
    if RAISED in symbols:
        return "its last digits are raised, as cents or an exponent are"
    if all(bracket in symbols for bracket in BRACKETS):
        return "it is in brackets, which may mean that it is negative"
    if text.endswith("-"):
        return "the dash after it may be a minus"
    if "'" in text and not _GROUPED_BY_APOSTROPHES.fullmatch(text):
        return "its apostrophe marks no thousands, and may mean feet or minutes"
    if set(FRACTIONS) & set(text) and not _WHOLE_AND_FRACTION.fullmatch(text):
        return "its fraction is out of place"
    return ""
