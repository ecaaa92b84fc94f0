"""What the generator writes: numbers as people use them, and words."""

import string
from random import Random
from typing import NamedTuple

from inkdigit.reading.recognition.evidence import NOT_A_DIGIT

DIGIT_LOOKALIKES = "lIiOoSsZzgqbBGDQJjyT"  # no use alone as an example of what is not a digit
_LETTERS = "eeeeeeeetttttaaaaaaoooooiiiiinnnnnsssssrrrrhhhddddllllccuuummmwffggyppbvkjxqz"
_PLAIN_LETTERS = "aemnrtuwdkfAEFHKMNPRUVW"

_CLOSINGS = (".", ".", ".", ".-", ".-", ". -", "-", " -", "=", "=", " =", ".=", ",-", "_", " _", "._", ". _", ". _.")


class Text(NamedTuple):
    """The symbols to draw, and what the reader should say of them."""

    written: str
    label: str


def digits(rng: Random, count: int) -> str:
    """Return digits with more runs than chance gives, since repeats are what readers lose."""
    chosen = rng.choices(string.digits, (12, 14, 10, 9, 10, 11, 9, 10, 9, 10), k=count)
    for i in range(1, count):
        if rng.random() < 0.1:
            chosen[i] = chosen[i - 1]
    return "".join(chosen)


def number(rng: Random) -> Text:
    """Return a count, amount, measurement, date, time or code."""
    kind = rng.choices(
        ("lone", "count", "code", "amount", "decimal", "date", "time", "parts"), (10, 27, 5, 27, 20, 4, 2.5, 4.5)
    )[0]
    if kind == "amount":
        return _amount(rng)
    if kind == "decimal":
        text = digits(rng, rng.choice((1, 1, 2, 2, 3, 0 if rng.random() < 0.3 else 2)))
        text += rng.choice(".,") + digits(rng, rng.choice((1, 1, 1, 2, 2, 3)))
    elif kind == "date":
        parts = [f"{rng.randint(1, top):0{rng.randint(1, 2)}}" for top in (31, 12)] + [digits(rng, rng.choice((2, 4)))]
        text = rng.choice("//-.").join(parts[:: rng.choice((1, 1, -1))])
    elif kind == "time":
        text = ":".join(digits(rng, rng.randint(1, 2) if i == 0 else 2) for i in range(rng.choice((2, 2, 2, 3))))
    elif kind == "parts":
        mark = rng.choice("--/ ")
        text = mark.join(digits(rng, rng.randint(1, 3)) for _ in range(2 if mark == "/" else rng.choice((2, 2, 3))))
    else:
        text = digits(rng, {"lone": 1, "count": rng.choice((2, 2, 3, 3, 4, 4, 5)), "code": rng.randint(6, 12)}[kind])
    if kind in ("lone", "count", "decimal") and rng.random() < 0.1:
        text = "-" + text
    return Text(text + ("." if rng.random() < 0.05 else ""), text.replace(" ", ""))


def _amount(rng: Random) -> Text:
    """Money: thousands marks, round sums, and the signs and closing dashes that are no part of the value."""
    text = digits(rng, rng.choice((3, 4, 4, 4, 5, 5, 5, 6, 7)))
    if rng.random() < 0.3:
        zeros = rng.randint(2, len(text) - 1)
        text = text[:-zeros] + "0" * zeros
    mark = rng.choice(("", "", ".", ".", ".", ",", " "))
    text = mark.join(text[max(0, end - 3) : end] for end in reversed(range(len(text), 0, -3)))
    if rng.random() < 0.12:
        text += ("," if mark == "." else ".") + rng.choice(("00", digits(rng, 2)))
    closing = rng.choice(_CLOSINGS) if rng.random() < 0.42 else ""
    return Text(("$" if rng.random() < 0.05 else "") + text + closing, text.replace(" ", ""))


def word(rng: Random) -> Text:
    """Return letters that no one would take for a number."""
    letters = rng.choices(_LETTERS, k=rng.choice((1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 9)))
    style = rng.random()
    written = "".join(letters)
    written = written.upper() if style < 0.2 else written.capitalize() if style < 0.5 else written
    if not written.strip(DIGIT_LOOKALIKES + "xXhL"):
        written = written[:-1] + rng.choice(_PLAIN_LETTERS)
    return Text(written + (rng.choice(".,:") if rng.random() < 0.1 else ""), NOT_A_DIGIT * len(written))


def mixed(rng: Random) -> Text:
    """Return digits with letters or a sign against them, as in a unit or a serial number."""
    value = digits(rng, rng.randint(1, 4))
    other = rng.choice(("kg", "cm", "m", "ml", "th", "am", "pm", "?", rng.choice(_PLAIN_LETTERS), word(rng).written))
    unread = NOT_A_DIGIT * len(other.rstrip(".,:"))
    gap = " " if len(other) > 2 or rng.random() < 0.3 else ""
    if rng.random() < 0.5:
        return Text(value + gap + other, value + unread)
    return Text(other + gap + value, unread + value)
