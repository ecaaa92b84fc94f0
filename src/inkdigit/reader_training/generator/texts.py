"""What the generator writes: numbers as people use them, and words.

Written text is a small language, which `hand` and `marks` draw. Beside the plain symbols it has `·` for a raised point,
`|` for an upright slash, `_` for a long closing dash, `$` for any currency sign, `x` and `•` for fillers,
`*` for times, `^` before raised digits, `¤` for a letter of another script, and a tab for a clear gap.
"""

import string
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from inkdigit.reading.recognition.alphabet import NOT_A_DIGIT, OPERATOR, SPACE

DIGIT_LOOKALIKES = "lIiOoSsZzgqbBGDQJjyT"  # no use alone as an example of what is not a digit
FOREIGN = "¤"
_LETTERS = "eeeeeeeetttttaaaaaaoooooiiiiinnnnnsssssrrrrhhhddddllllccuuummmwffggyppbvkjxqz"
_PLAIN_LETTERS = "aemnrtuwdkfAEFHKMNPRUVW"
_UNITS = "kg Kg g g g gm mg m m cm mm km ml L s s h th st am pm p c k V A B N % % % ° °C ?".split()  # noqa: SIM905
_CLOSINGS = ". . . .- .- .- ,- = = .= _ _ ._ ._. /- /- /- |- |- /= |= /_".split()  # noqa: SIM905


class Text(NamedTuple):
    """The symbols to draw, and what the recogniser should say of them."""

    written: str
    label: str


Format = Callable[[Random], Text]
_SPOKEN = str.maketrans({"·": ".", "|": "/", " ": None})


def plain(written: str) -> Text:
    """Return a text that is read as it is written."""
    return Text(written, written.translate(_SPOKEN))


def digits(rng: Random, count: int) -> str:
    """Return digits with more runs than chance gives, since repeats are what readers lose."""
    chosen = rng.choices(string.digits, (12, 14, 10, 9, 10, 11, 9, 10, 9, 10), k=count)
    for i in range(1, count):
        if rng.random() < 0.1:
            chosen[i] = chosen[i - 1]
    return "".join(chosen)


def number(rng: Random) -> Text:
    """Return a count, amount, measurement, mark, date, time or code."""
    kinds = (_lone, _count, _code, _amount, _decimal, _with_fraction, date, _time, _parts, _unusual)
    text = rng.choices(kinds, (7, 21, 3, 26, 29, 5.5, 4, 1.2, 2, 2.6))[0](rng)
    if text.written[-1].isdigit() and rng.random() < 0.04:
        return text._replace(written=text.written + rng.choice("..,"))
    return text


def column_format(rng: Random) -> Format:
    """Return a maker of numbers that are alike, as those of one column are."""
    whole, places, point = rng.choice((1, 1, 2, 2, 2, 3, 3, 4, 5)), rng.choice((1, 1, 2, 2, 3)), rng.choice("...,·")
    signed, ragged = rng.random() < 0.1, rng.choice((0, 0.3, 0.6))

    def count(rng: Random) -> Text:
        return plain("-" * (signed and rng.random() < 0.6) + digits(rng, max(1, whole - (rng.random() < ragged))))

    def decimal(rng: Random) -> Text:
        return plain(f"{count(rng).written[-2:]}{point}{digits(rng, places)}")

    def mark(rng: Random) -> Text:
        return (_with_fraction if rng.random() < 0.35 else _lone)(rng)

    formats: list[Format] = [count, decimal, mark, _amount, date, _time, number, mixed]
    return rng.choices(formats, (44, 33, 6, 7, 2, 2, 5, 3))[0]


def _signed(rng: Random, written: str) -> Text:
    chance = rng.random()
    if chance < 0.035:
        return Text(rng.choice(("+", "+ ", "=", "= ")) + written, plain(written).label)
    return plain(("-" if chance < 0.14 else "") + written)


def _lone(rng: Random) -> Text:
    return _signed(rng, digits(rng, 1))


def _count(rng: Random) -> Text:
    return _signed(rng, digits(rng, rng.choice((2, 2, 2, 3, 3, 4, 4, 5))))


def _code(rng: Random) -> Text:
    return plain(digits(rng, rng.randint(6, 12)))


def _decimal(rng: Random) -> Text:
    whole = digits(rng, rng.choice((1, 1, 2, 2, 2, 3, 0 if rng.random() < 0.7 else 1)))
    return _signed(
        rng, whole + rng.choice("....,,,··" if whole else ".·") + digits(rng, rng.choice((1, 1, 1, 2, 2, 3)))
    )


def _with_fraction(rng: Random) -> Text:
    whole, fraction = digits(rng, rng.choice((0, 1, 1, 1, 1, 2, 2))), rng.choice("½½½½½½¼¾")
    if rng.random() < 0.22:  # at full size, where only the space parts it from the whole number
        return Text(
            f"{whole or 1}  {dict(zip('½¼¾', ('1/2', '1/4', '3/4'), strict=True))[fraction]}", f"{whole or 1}{fraction}"
        )
    return plain(whole + fraction)


def date(rng: Random) -> Text:
    """Return a date, with the day or the year first."""
    year = rng.choice(("", "", "19", "20", "20")) + digits(rng, 2)
    parts = [f"{rng.randint(1, top):0{rng.randint(1, 2)}}" for top in (31, 12)] + [year]
    return plain(
        rng.choice(("/", "/", "|", "|", " | ", " / ", "-", " - ", ".", "·")).join(parts[:: rng.choice((1, 1, -1))])
    )


def _time(rng: Random) -> Text:
    return plain(":".join(digits(rng, rng.randint(1, 2) if i == 0 else 2) for i in range(rng.choice((2, 2, 2, 3)))))


def _parts(rng: Random) -> Text:
    mark = rng.choice("--// .")
    parts = [digits(rng, rng.randint(1, 3)) for _ in range(2 if mark == "/" else rng.choice((2, 3, 3)))]
    return plain(mark.join(parts))


def _unusual(rng: Random) -> Text:
    """Notations in which the digits alone would give another value."""
    value = rng.choice((_count, _decimal, _lone))(rng).written.lstrip("-+= ")
    kind = rng.randrange(7)
    if kind == 0:
        feet = f"{digits(rng, 1)}'{digits(rng, rng.randint(1, 2))}"
        return Text(feet + '"', feet + NOT_A_DIGIT)
    if kind < 3:
        return plain(f"{digits(rng, rng.randint(1, 3))}^{digits(rng, rng.choice((1, 2, 2)))}")
    return plain(value + "-" if kind < 5 else rng.choice(("({})", "({})", "({}", "{})")).format(value))


def _amount(rng: Random) -> Text:
    """Money: thousands marks, round sums, and the signs and closing strokes that are no part of the value."""
    text = digits(rng, rng.choice((2, 3, 3, 4, 4, 4, 5, 5, 5, 6, 7)))
    if len(text) > 2 and rng.random() < 0.33:
        zeros = rng.randint(2, len(text) - 1)
        text = text[:-zeros] + "0" * zeros
    mark = rng.choice(("", "", "", ".", ".", ".", ",", ",", " ", "'"))
    group = 2 if mark in (",", "'") and rng.random() < 0.3 else 3  # lakhs and crores go in twos
    head = text[:-3]
    text = mark.join([*(head[max(0, end - group) : end] for end in reversed(range(len(head), 0, -group))), text[-3:]])
    if rng.random() < 0.12:
        text += ("," if mark == "." else ".") + rng.choice(("00", digits(rng, 2)))
    closing = rng.choice(("", "", " ")) + rng.choice(_CLOSINGS) if rng.random() < 0.42 else ""
    return Text((rng.choice(("$", "$ ")) if rng.random() < 0.1 else "") + text + closing, plain(text).label)


def word(rng: Random, foreign_share: float = 0.1) -> Text:
    """Return letters that no one would take for a number."""
    if rng.random() < foreign_share:
        return Text(FOREIGN * rng.randint(2, 6), NOT_A_DIGIT)
    letters = rng.choices(_LETTERS, k=rng.choice((1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 9)))
    style = rng.random()
    written = "".join(letters)
    written = written.upper() if style < 0.27 else written.capitalize() if style < 0.55 else written
    if not written.strip(DIGIT_LOOKALIKES + "xXhL"):
        written = written[:-1] + rng.choice(_PLAIN_LETTERS)
    return Text(written + (rng.choice(".,:") if rng.random() < 0.1 else ""), NOT_A_DIGIT)


def grade(rng: Random) -> Text:
    """Return the letter or two of a grade, a wind or someone's initials."""
    letters = rng.choice("AABBCCDEEFMNNPRWYabcemr") + rng.choice(("", "", "", "+", "-", rng.choice("ABCEMNSWY")))
    return Text(letters, NOT_A_DIGIT)


def mixed(rng: Random) -> Text:
    """Return digits with letters or a sign against them, as in a unit or a serial number."""
    value = plain(digits(rng, rng.randint(1, 3)) + (f".{digits(rng, 1)}" if rng.random() < 0.15 else ""))
    if rng.random() < 0.7:
        return Text(value.written + rng.choice(("", "", " ")) + rng.choice(_UNITS), value.label + NOT_A_DIGIT)
    prefix = rng.choice((rng.choice(_PLAIN_LETTERS), word(rng, 0).written[:3] + rng.choice(_PLAIN_LETTERS)))
    return Text(prefix + rng.choice(("", " ")) + value.written, NOT_A_DIGIT + value.label)


def pair(rng: Random) -> Text:
    """Return two numbers with a sign or a clear gap between them."""
    first, second = (plain(digits(rng, rng.choice((1, 2, 2, 3, 4)))) for _ in range(2))
    if rng.random() < 0.5 and len(first.written + second.written) > 2:
        return Text(f"{first.written}\t{second.written}", first.label + SPACE + second.label)
    pad = rng.choice(("", "", " "))
    return Text(
        f"{first.written}{pad}{rng.choice('***++=')}{pad}{second.written}", first.label + OPERATOR + second.label
    )
