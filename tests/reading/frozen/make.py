"""Makes the frozen fields and pages that guard the reader's accuracy: python tests/reading/frozen/make.py

They are stored so that a change to the generator cannot move them. Their glyphs are MNIST's test digits and the
package's own shapes. After making them anew, measure the floors in test_accuracy.py again.
"""

import json
from pathlib import Path
from random import Random

import cv2
import numpy as np

from inkdigit.datasets import load_test_set
from inkdigit.reader_training.generator.bank import GlyphBank
from inkdigit.reader_training.generator.fields import draw_field
from inkdigit.reader_training.generator.pages import draw_page
from inkdigit.reader_training.generator.sources import bundled_glyphs
from inkdigit.reading.recognition.notation import spelt

FIELDS, PAGES, PAGE_SIDE_PX = 400, 10, 576


def is_plain(label):
    return bool(label) and label[0].isdigit() and " " not in label and spelt(label)[::2] == (label, "")


def main():
    digits, rng = load_test_set("mnist").test.take(slice(3000)), Random(0)
    bank, pictures, labels = GlyphBank(bundled_glyphs(digits.images, digits.labels)), [], []
    while len(pictures) < FIELDS:
        picture, label, *_ = draw_field(bank, rng)
        if is_plain(label):
            # Half get loose margins, as the boxes of a form give them.
            margin = int(len(picture) * rng.choice((0, rng.uniform(0.2, 0.5))))
            pictures.append(np.pad(picture, ((margin, margin), (0, 0)), constant_values=np.median(picture)))
            labels.append(label)
    while len(pictures) < FIELDS + PAGES:
        picture, items, _ = draw_page(bank, rng, PAGE_SIDE_PX)
        numbers = [
            (*item.corners[:, :2].mean(axis=0).round().tolist(), item.label)
            for item in items
            if item.label and is_plain(item.label) and not item.is_printed
            if 2 < item.corners[:, :2].min() < item.corners[:, :2].max() < PAGE_SIDE_PX - 2
        ]
        if 15 < len(numbers) < 60:
            pictures.append(picture)
            labels.append(numbers)
    files = [cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 80))[1].ravel() for picture in pictures]
    ends = np.cumsum(list(map(len, files)))
    np.savez_compressed(
        Path(__file__).with_name("pictures.npz"), data=np.concatenate(files), ends=ends, labels=json.dumps(labels)
    )


if __name__ == "__main__":
    main()
