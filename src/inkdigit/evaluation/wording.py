"""Measurements in words, the same in the terminal, the report and the studies."""

from typing import Any

import numpy as np

from inkdigit.evaluation.metrics import CONFIDENCE_LEVEL, PairedTest, Scores

NOTHING = "-"


def percent(share: float | None, decimals: int = 2) -> str:
    """Return a share of 1 as a percentage."""
    return NOTHING if share is None else f"{share:.{decimals}%}"


def duration(seconds: float | None) -> str:
    """Return a time in the unit that suits it."""
    if seconds is None:
        return NOTHING
    for least, unit, length in ((7200, "h", 3600), (180, "min", 60), (1, "s", 1), (1e-3, "ms", 1e-3)):
        if seconds >= least:
            return f"{_three_digits(seconds / length)} {unit}"
    return f"{_three_digits(seconds * 1e6)} µs"


def size(byte_count: float) -> str:
    """Return an amount of memory in the unit that suits it."""
    return f"{_three_digits(byte_count / 1e6)} MB" if byte_count >= 1e6 else f"{_three_digits(byte_count / 1e3)} kB"


def provenance(origin: dict[str, Any]) -> str:
    """Return where a model came from, as far as its file says."""
    if "members" in origin:
        return f"An ensemble by {origin['rule']} of {', '.join(member['file'] for member in origin['members'])}"
    parts = {
        "recipe": "Recipe {}",
        "backbone": "{} features",
        "weights": "weights {}",
        "data": "trained on {}",
        "augment": "set {}",
        "protocol": "protocol {}",
        "seed": "seed {}",
        "samples_seen": "{:,} samples",
        "parameters": "{:,} parameters",
        "device": "device {}",
    }
    return ", ".join(form.format(origin[name]) for name, form in parts.items() if origin.get(name) is not None)


def neglected_classes(scores: Scores) -> str:
    """Return a warning if a good accuracy hides classes that are mostly missed, and otherwise ""."""
    missed = sorted((recall, label) for label, recall in scores.recalls.items() if recall < 0.5)
    if not missed or scores.accuracy < 0.8:
        return ""
    return "the accuracy hides a low recall of " + ", ".join(
        f"{label!r} ({recall:.0%})" for recall, label in missed[:5]
    )


def verdict(first: str, second: str, test: PairedTest) -> str:
    """Return what a paired test of two named models shows."""
    if test.p_value >= 1 - CONFIDENCE_LEVEL:
        return "no clear difference"
    return f"{first if test.only_first_right > test.only_second_right else second} is better"


def p_value(p: float) -> str:
    """Return the p-value of a test."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def commonest_confusions(scores: Scores, count: int = 10) -> list[str]:
    """Return the most frequent errors, each as "4 read as 9 (12)"."""
    errors = scores.confusion - np.diag(scores.confusion.diagonal())
    cells = (divmod(int(cell), len(errors)) for cell in np.argsort(-errors, axis=None, kind="stable")[:count])
    return [
        f"{scores.labels[row]} read as {scores.labels[col]} ({errors[row, col]})"
        for row, col in cells
        if errors[row, col]
    ]


def _three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
