"""Floors on frozen fields and pages, just under what the reader scores, so that a loss of a few points fails."""

import json
from pathlib import Path

import numpy as np
import pytest

from inkdigit import Reader
from inkdigit.reading.recognition.evidence import Evidence


@pytest.fixture(scope="module")
def frozen():
    with np.load(Path(__file__).parent / "frozen/pictures.npz") as stored:
        pictures = [part.tobytes() for part in np.split(stored["data"], stored["ends"][:-1])]
        return list(zip(pictures, json.loads(str(stored["labels"])), strict=True))


def shares(outcomes):
    """Return the percentages that are right, right and `ok`, and wrong and `ok`."""
    right, is_ok = np.array(outcomes).T
    return 100 * right.mean(), 100 * (right & is_ok).mean(), 100 * (~right & is_ok).mean()


def test_fields(frozen):
    pictures, labels = zip(*((picture, label) for picture, label in frozen if isinstance(label, str)), strict=True)
    results = Reader(layout="field").read_many(pictures)
    outcomes = [
        (Evidence.same_reading(one.text, label), one.status == "ok") for one, label in zip(results, labels, strict=True)
    ]
    right, accepted, wrongly_accepted = shares(outcomes)
    assert right >= 79
    assert accepted >= 26
    assert wrongly_accepted <= 1


def test_pages(frozen):
    reader, outcomes, lost = Reader(layout="page"), [], []
    for picture, numbers in (entry for entry in frozen if not isinstance(entry[1], str)):
        results = [result for result in reader.read(picture) if result.status in ("ok", "unsure")]
        for x, y, label in numbers:
            on = [
                one for one in results if 0 <= x - one.box.x <= one.box.width and 0 <= y - one.box.y <= one.box.height
            ]
            right = [one for one in on if Evidence.same_reading(one.text, label)]
            outcomes.append((bool(right), any(one.status == "ok" for one in right or on)))
            lost.append(not on)
    right, accepted, wrongly_accepted = shares(outcomes)
    assert right >= 62
    assert accepted >= 34
    assert wrongly_accepted <= 2.7
    assert 100 * np.mean(lost) <= 3
