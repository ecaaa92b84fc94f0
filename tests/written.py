"""Pictures of numbers for the reader's tests, written in MNIST test digits."""

import sys
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parent.parent / "examples"
sys.path.append(str(EXAMPLES))

from make_pictures import Scribe  # noqa: E402


def paper(ink):
    return np.uint8(235 - 190 * ink)


def field(text, scribe=None, height=40, margin=10):
    ink = np.zeros((height + 2 * margin, height * 2 * len(text) + 2 * margin + 10), np.float32)
    end = (scribe or Scribe()).write(ink, text, margin, margin, height)
    return paper(ink[:, : end + margin])


def page(lines, shape=(600, 800), height=40):
    ink, scribe = np.zeros(shape, np.float32), Scribe()
    for row, numbers in enumerate(lines):
        x = shape[1] // 10
        for number in numbers:
            x = scribe.write(ink, number, x, shape[0] // 8 + row * height * 5 // 2, height) + 2 * height
    return paper(ink)
