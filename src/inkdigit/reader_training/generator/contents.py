"""What stands in a field or a cell, as ink with its label: a value, a word, or a value that was cancelled."""

from random import Random

from inkdigit.reader_training.generator import texts
from inkdigit.reader_training.generator.bank import CROSSED_OUT, WORD
from inkdigit.reader_training.generator.hand import Hand
from inkdigit.reader_training.generator.marks import circling, crossing_out, scribble
from inkdigit.reader_training.generator.strokes import Ink, bounds, merge, moved
from inkdigit.reading.recognition.alphabet import CANCELLED, NOT_A_DIGIT, OPERATOR


def content(rng: Random, hand: Hand, longest: int, word_share: float = 0.05) -> tuple[Ink, str]:
    """Write a number of at most `longest` symbols or, now and then, something that must not pass for one."""
    kind = rng.choices((texts.number, texts.word, texts.mixed, texts.pair), (0.88, word_share, 0.045, 0.035))[0]
    if longest > 10 and rng.random() < 0.035:
        return _among_words(rng, hand)
    if rng.random() < 0.012:  # a sign of a sum, which the detector may take for a digit
        return hand.write(rng.choice("++**=")), OPERATOR
    if kind is texts.word:
        return word(rng, hand), NOT_A_DIGIT
    text = kind(rng)
    while len(text.written) > longest:
        text = kind(rng)
    return value(rng, hand, text)


def _among_words(rng: Random, hand: Hand) -> tuple[Ink, str]:
    """Write a number in running text, for the times when the detector takes the whole line for words."""
    text = texts.plain(texts.digits(rng, rng.randint(1, 4))) if rng.random() < 0.6 else texts.number(rng)
    parts = [(word(rng, hand), NOT_A_DIGIT), (hand.write(text.written), text.label), (word(rng, hand), NOT_A_DIGIT)]
    parts = rng.choice((parts, parts[1:], parts[:2]))
    line, x = [], 0.0
    for ink, _ in parts:
        left, _, right, _ = bounds(ink)
        line.append(moved(ink, x - left))
        x += right - left + rng.uniform(0.25, 0.8)
    return merge(line), "".join(label for _, label in parts)


def word(rng: Random, hand: Hand, foreign_share: float = 0.1) -> Ink:
    """Write a word, or copy a real one."""
    real = hand.copied(WORD) if rng.random() < 0.5 * (1 - foreign_share) else None
    return hand.write(texts.word(rng, foreign_share).written) if real is None else real


def value(rng: Random, hand: Hand, text: texts.Text) -> tuple[Ink, str]:
    """Write a value, which is sometimes circled, struck out or corrected."""
    ink, chance = hand.write(text.written), rng.random()
    if hand.printed or chance > (0.1 if len(text.label) > 2 else 0.13) or not text.label[0].isdigit():
        return ink, text.label
    if chance < 0.02:
        return (merge([ink, circling(rng, ink)]) if len(text.written) < 4 else ink), text.label
    if chance < 0.028:  # a false start, inked out
        wrong = hand.write(texts.digits(rng, rng.randint(1, 2)))
        left, _, right, _ = bounds(wrong)
        blot = merge([wrong, scribble(rng, left - 0.05, right + 0.05), scribble(rng, left, right)])
        if rng.random() < 0.6:
            return merge([moved(blot, -right - rng.uniform(0.15, 0.5)), ink]), CANCELLED + text.label
        return merge([ink, moved(blot, bounds(ink)[2] - left + rng.uniform(0.15, 0.5))]), text.label + CANCELLED
    real = hand.copied(CROSSED_OUT) if chance < 0.031 else None
    return (merge([ink, crossing_out(rng, ink)]) if real is None else real), CANCELLED


def line_bounds(ink: Ink) -> tuple[float, float, float, float]:
    """Return bounds that leave room for a digit even around a lone dash."""
    left, top, right, bottom = bounds(ink)
    return left, min(top, 0.2), right, max(bottom, 0.9)
