"""Makes a pile of photographed quiz sheets from MNIST test digits: python -m examples.pile.make_pile"""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from examples.make_pictures import Scribe, photographed

HERE = Path(__file__).parent
PRINT = (
    (50, 40, 36, "Geography: weekly quiz"),
    (50, 95, 18, "Write one digit of your student number in each box."),
    (50, 172, 22, "Student no."),
    (50, 268, 22, "Date"),
    (50, 340, 24, "For the marker"),
    (62, 412, 21, "1. Rivers and coasts"),
    (62, 478, 21, "2. Weather"),
    (62, 544, 21, "3. Reading a map"),
    (62, 646, 21, "Total"),
    (50, 730, 17, "Hand this sheet in when you have finished. Time allowed: twenty minutes."),
)
SHEETS = (
    ("004217", "15-1-27", "7", "8", "10", "25"),
    ("018356", "15-1-27", "9", "4", "6", "19"),
    ("020941", "15-1-27", "3", "", "5", "8"),
    ("031750", "18-1-27", "10", "9", "8", "27"),
    ("047702", "18-1-27", "6", "6", "4", "16"),
    ("052863", "18-1-27", "8", "5", "7", "22"),  # the marker's total is wrong
)


def blank(words=PRINT):
    picture = Image.new("L", (660, 800), 255)
    draw = ImageDraw.Draw(picture)
    for x, y, size, text in words:
        draw.text((x, y), text, 0, ImageFont.load_default(size))
    for x in range(200, 500, 50):
        draw.rectangle((x, 155, x + 50, 213), outline=0, width=2)
    for x in range(200, 480, 6):
        draw.rectangle((x, 292, x + 1, 293), 0)
    for y in (390, 456, 522, 624):
        draw.rectangle((50, y, 400, y + 66), outline=0, width=2)
        draw.rectangle((400, y, 590, y + 66), outline=0, width=2)
        draw.text((535, y + 20), "/30" if y == 624 else "/10", 0, ImageFont.load_default(24))
    return picture


def filled(scribe, values, random, words=PRINT):
    ink = 1 - np.asarray(blank(words), np.float32) / 255
    student, date, *marks = values
    for place, digit in enumerate(student):
        scribe.write(ink, digit, 207 + 50 * place + random.integers(6), 164 + random.integers(7), 34)
    scribe.write(ink, date, 205 + random.integers(100), 244 + random.integers(16), 32)
    for y, mark in zip((390, 456, 522, 624), marks, strict=True):
        scribe.write(ink, mark, 410 + random.integers(30), y + 8 + random.integers(12), 38)
    return ink


if __name__ == "__main__":
    scribe, random = Scribe(), np.random.default_rng(0)
    (HERE / "sheets").mkdir(exist_ok=True)
    for number, values in enumerate(SHEETS, 1):
        photo = np.rot90(photographed(filled(scribe, values, random), number), number == 4)
        cv2.imwrite(str(HERE / "sheets" / f"{number}.jpg"), photo, (cv2.IMWRITE_JPEG_QUALITY, 55))
