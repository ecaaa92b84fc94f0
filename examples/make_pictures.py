"""Makes the example pictures from MNIST test digits: python examples/make_pictures.py"""

from pathlib import Path

import cv2
import numpy as np

from inkdigit.datasets import load_test_set

HERE = Path(__file__).parent
PHOTO_LINES = (("2027",), ("315", "48.6"), ("0079", "-12"))
TABLE_ROWS = (("17", "8", "25"), ("9", "", "40"), ("12", "6.5", "3"))


def upright(digit):
    """Take out a digit's slant, so that many writers' digits look like one hand."""
    moments = cv2.moments(digit)
    slant = moments["mu11"] / moments["mu02"]
    return cv2.warpAffine(digit, np.float32([(1, -slant, 14 * slant), (0, 1, 0)]), (28, 28))


class Scribe:
    """Writes numbers in MNIST test digits, taken in their order, with a thinner pen."""

    def __init__(self):
        test = load_test_set("mnist").test.take(slice(5000, None))  # the tidier half, written by census staff
        self.digits = {str(digit): map(upright, test.images[test.labels == digit]) for digit in range(10)}

    def write(self, ink, text, x, y, height):
        """Darken `ink` (0 to 1) from (x, y) rightwards, and return where the writing ends."""
        pen = max(2, height // 12)
        for symbol in text:
            if symbol == ".":
                cv2.circle(ink, (x + pen, y + height - pen), pen * 3 // 4, 1.0, -1)
                x += 2 * pen
            elif symbol == "-":
                cv2.line(ink, (x, y + height // 2 + 2), (x + height // 2, y + height // 2 - 1), 1.0, pen)
                x += height // 2
            else:
                large = cv2.resize(
                    next(self.digits[symbol]), None, fx=height / 20, fy=height / 20, interpolation=cv2.INTER_CUBIC
                )
                glyph = ((cv2.GaussianBlur(large, (0, 0), height / 50) - 115.0) / 60).clip(0, 1)
                left, top, width, rows = cv2.boundingRect((glyph > 0).astype(np.uint8))
                spot = ink[y : y + rows, x : x + width]
                spot[:] = np.maximum(spot, glyph[top : top + rows, left : left + width])
                x += width
            x += height // 6
        return x


def photographed(ink, seed=0):
    """Return the sheet as a phone sees it: on a desk, at an angle, with a shadow."""
    height, width = ink.shape
    sheet = (232, 238, 242) - cv2.GaussianBlur(ink, (0, 0), 0.8)[..., None] * (115, 185, 205)
    size = np.array((width, height))
    corners = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
    seen = np.float32([(0.13, 0.15), (1.08, 0.09), (1.14, 1.08), (0.09, 1.13)]) * size
    matrix = cv2.getPerspectiveTransform(np.float32(corners), np.float32(seen))
    photo = cv2.warpPerspective(sheet, matrix, (width * 122 // 100, height * 122 // 100), borderValue=(52, 74, 102))
    ys, xs = np.indices(photo.shape[:2]) / width
    photo *= (0.68 + 0.32 / (1 + np.exp(9 * (xs + ys - 1.25))))[..., None]
    return (photo + np.random.default_rng(seed).normal(0, 2, photo.shape)).clip(0, 255).astype(np.uint8)


def notes(scribe):
    ink = np.zeros((520, 760), np.float32)
    for line, numbers in enumerate(PHOTO_LINES):
        x = 90
        for number in numbers:
            x = scribe.write(ink, number, x, 70 + 150 * line, 64) + 120
    return ink


def table(scribe):
    ink = np.zeros((460, 760), np.float32)
    for row, numbers in enumerate(TABLE_ROWS):
        for column, number in enumerate(numbers):
            x, y = 80 + 200 * column, 65 + 110 * row
            cv2.rectangle(ink, (x, y), (x + 200, y + 110), 0.8, 2)
            scribe.write(ink, number, x + 40, y + 30, 50)
    return ink


if __name__ == "__main__":
    scribe = Scribe()
    cv2.imwrite(str(HERE / "photo.jpg"), photographed(notes(scribe)), (cv2.IMWRITE_JPEG_QUALITY, 80))
    cv2.imwrite(str(HERE / "table.jpg"), photographed(table(scribe)), (cv2.IMWRITE_JPEG_QUALITY, 80))
    field = np.zeros((64, 220), np.float32)
    scribe.write(field, "0412.5", 12, 12, 40)
    cv2.imwrite(str(HERE / "field.png"), np.uint8(240 - 200 * field))
