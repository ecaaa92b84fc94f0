from random import Random

import cv2
import numpy as np
import pytest
from few_digits import few_digits
from hypothesis import given, settings
from hypothesis import strategies as st

from inkdigit import Reader
from inkdigit.reader_training.generator.bank import GlyphBank, load_glyphs, save_glyphs
from inkdigit.reader_training.generator.crops import crops
from inkdigit.reader_training.generator.fields import draw_field
from inkdigit.reader_training.generator.ink import Pen
from inkdigit.reader_training.generator.pages import draw_page
from inkdigit.reader_training.generator.sources import bundled_glyphs
from inkdigit.reader_training.generator.strokes import OUTLINE, moved, rectangle
from inkdigit.reading.recognition.alphabet import LABELS


@pytest.fixture(scope="module")
def glyphs():
    digits = few_digits().train
    return list(bundled_glyphs(digits.images[:200], digits.labels[:200]))


@pytest.fixture(scope="module")
def bank(glyphs):
    return GlyphBank(glyphs, shape_copies=2)


def test_traced_digits_still_read_as_themselves(glyphs):
    traced = [glyph for glyph in glyphs if glyph.source == "mnist"]
    assert len(traced) > 150
    right, reader = 0, Reader()
    for glyph in traced:
        canvas = np.zeros((48, 64), np.float32)
        Pen(1.5).draw(canvas, moved(glyph.ink, 12, 8, 32, 32))
        right += reader.examine(np.uint8(230 - 200 * canvas)).text == glyph.symbol
    assert right > 0.93 * len(traced)


def test_glyphs_survive_storage(glyphs, tmp_path):
    save_glyphs(tmp_path / "glyphs.npz", glyphs)
    for stored, glyph in zip(load_glyphs(tmp_path / "glyphs.npz"), glyphs, strict=True):
        assert stored[:2] == glyph[:2]
        assert np.allclose(stored.ink, glyph.ink, atol=0.003)


def test_an_outline_is_filled_to_its_area():
    canvas = np.zeros((20, 20), np.float32)
    Pen(1).draw(canvas, rectangle(2.3, 4.5, 12.8, 10.25, OUTLINE))
    assert canvas.sum() == pytest.approx(10.5 * 5.75, rel=1e-3)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 2**32))
def test_a_seed_gives_one_well_formed_field(bank, seed):
    field, again = draw_field(bank, Random(seed)), draw_field(bank, Random(seed))
    assert np.array_equal(field.picture, again.picture)
    assert field.picture.dtype == np.uint8
    assert set(field.label) <= set(LABELS)
    left, top, right, bottom = field.extent
    assert 0 <= (left + right) / 2 <= field.picture.shape[1]
    assert 0 <= (top + bottom) / 2 <= field.picture.shape[0]


def test_labels_say_what_was_drawn(bank):
    rng, reader = Random(0), Reader()
    fields = [draw_field(bank, rng) for _ in range(150)]
    assert np.mean([reader.examine(field.picture).text == field.label.replace(" ", "") for field in fields]) > 0.65


def test_a_pages_items_lie_on_its_ink(bank):
    inside, outside = [], []
    for seed in range(12):
        picture, items, _ = draw_page(bank, Random(seed), 256)
        mask = np.zeros_like(picture)
        for item in items:
            cv2.fillConvexPoly(mask, item.corners[:, :2].astype(np.int32), 1)
        ink = cv2.morphologyEx(picture, cv2.MORPH_BLACKHAT, np.ones((9, 9), np.uint8))
        inside += ink[mask == 1].tolist()
        outside += ink[mask == 0].tolist()
    assert np.mean(inside) > 1.5 * np.mean(outside)


def test_the_crops_of_a_page_say_what_they_show(bank):
    rng, reader = Random(0), Reader()
    fields = [field for _ in range(8) for field in crops(draw_page(bank, rng, 384), rng)]
    assert {bool(field.label) for field in fields} == {field.is_printed for field in fields} == {True, False}
    assert np.mean([reader.examine(field.picture).text == field.label for field in fields]) > 0.65
