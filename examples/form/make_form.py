"""Makes the example form and its photos from MNIST test digits: python -m examples.form.make_form"""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from examples.make_pictures import Scribe, photographed
from inkdigit.forms.template import load_template

HERE = Path(__file__).parent
FIELDS = load_template(HERE / "form.toml").fields
PRINT = (
    (60, 50, 38, "Mathematics: spring exam"),
    (60, 110, 19, "Write your student number in the box. Leave the rest to the marker."),
    (60, 222, 22, "Student no."),
    (60, 320, 26, "For the marker"),
    (60, 422, 22, "1. Algebra (out of 20)"),
    (60, 492, 22, "2. Geometry (out of 20)"),
    (60, 562, 22, "3. Statistics (out of 20)"),
    (60, 662, 22, "Total (out of 60)"),
    (60, 770, 17, "Do not turn this page until you are told to. Time allowed: ninety minutes."),
)
SHEETS = (
    ("004217", "17", "8", "20", "45"),
    ("020941", "12", "15", "9", "38"),  # the marker's total is wrong
    ("031756", "6", "", "14", "20"),  # the student is not on the list
)


def blank():
    picture = Image.new("L", (680, 840), 255)
    draw = ImageDraw.Draw(picture)
    for x, y, size, words in PRINT:
        draw.text((x, y), words, 0, ImageFont.load_default(size))
    draw.line((60, 300, 620, 300), 0, 2)
    for field in FIELDS:
        x, y, width, height = field.box
        draw.rectangle((x, y, x + width, y + height), outline=0, width=2)
    return picture


def filled(scribe, values):
    ink = 1 - np.asarray(blank(), np.float32) / 255
    for field, value in zip(FIELDS, values, strict=True):
        scribe.write(ink, value, field.box.x + 30, field.box.y + 14, 42)
    return ink


if __name__ == "__main__":
    scribe = Scribe()
    blank().save(HERE / "blank.png", optimize=True)
    photos = [np.rot90(photographed(filled(scribe, values), turns), turns) for turns, values in enumerate(SHEETS)]
    (HERE / "sheets").mkdir(exist_ok=True)
    for number, photo in enumerate(photos, 1):
        cv2.imwrite(str(HERE / "sheets" / f"{number}.jpg"), photo, (cv2.IMWRITE_JPEG_QUALITY, 60))
