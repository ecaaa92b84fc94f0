"""A small pile of exam covers filled in with MNIST test digits, and results for it."""

from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from inkdigit.datasets import load_test_set
from inkdigit.reading.results import Alternative, Box, Result
from inkdigit.reading.writers import write_results

BOXES = {"student": Box(330, 190, 380, 80), "part_a": Box(330, 330, 170, 80), "part_b": Box(330, 450, 170, 80)}
WRITTEN = {
    "a.png": {"student": "004217", "part_a": "17", "part_b": "8"},
    "b.png": {"student": "310586", "part_a": "9", "part_b": "20"},
}


@cache
def _digits():
    return load_test_set().test


def handwriting(text, height_px=60, seed=0):
    """Return `text` in dark ink on white."""
    digits = _digits()
    glyphs = [digits.images[digits.labels == int(digit)][seed + place][:, 4:-4] for place, digit in enumerate(text)]
    ink = Image.fromarray(255 - np.hstack(glyphs))
    return ink.resize((ink.width * height_px // 28, height_px), Image.Resampling.BICUBIC)


def cover(written, seed=0):
    page = Image.new("L", (800, 1000), 255)
    draw = ImageDraw.Draw(page)
    draw.text((60, 60), "Linear algebra: final exam", font=ImageFont.load_default(44))
    for name, (x, y, width, height) in BOXES.items():
        draw.text((60, y + 22), name.replace("_", " ").title(), font=ImageFont.load_default(30))
        draw.rectangle((x - 4, y - 4, x + width + 4, y + height + 4), width=2)
        if written.get(name):
            page.paste(handwriting(written[name], 68, seed), (x + 16, y + 6))
    rules = "Write in ink, clearly, inside the boxes.\nShow your working for every question.\nQuiet, please: no phones."
    draw.multiline_text((60, 640), rules, font=ImageFont.load_default(30), spacing=50)
    return page


def results():
    """Return readings of the pile: position 1 is misread, 3 and 5 are unsure but right, and 6 failed."""
    rows = [
        Result(file=f"scans/{file}", field=field, text=text, confidence=0.999, status="ok", box=BOXES[field])
        for file, written in WRITTEN.items()
        for field, text in written.items()
    ]
    doubts = {1: ("11", [("17", 0.3), ("71", 0.05)]), 3: ("310586", [("310536", 0.2)]), 5: ("20", [("70", 0.1)])}
    for position, (text, others) in doubts.items():
        alternatives = tuple(Alternative(*other) for other in others)
        doubt = {"text": text, "confidence": 0.6, "status": "unsure", "reason": "it may be misread"}
        rows[position] = Result(**vars(rows[position]) | doubt | {"alternatives": alternatives})
    return [*rows, Result(file="scans/torn.png", status="failed", reason="the file is empty")]


def write_pile(folder):
    """Write the pictures and results.csv into `folder`, and return the path of the results."""
    (folder / "scans").mkdir(parents=True)
    for seed, (file, written) in enumerate(WRITTEN.items()):
        cover(written, seed).save(folder / "scans" / file, compress_level=1)
    (folder / "scans/torn.png").touch()
    write_results(results(), folder / "results.csv")
    return folder / "results.csv"


TEMPLATE = """\
reference = "scans/a.png"

[[field]]
name = "student"
box = [330, 190, 380, 80]
choices = "class.csv"
unique = true

[[field]]
name = "part_a"
box = [330, 330, 170, 80]
type = "decimal"
range = [0, 20]

[[field]]
name = "part_b"
box = [330, 450, 170, 80]
type = "decimal"
range = [0, 20]

[[sum]]
parts = ["part_a", "part_b"]
at_most = 30
"""


def add_template(path):
    """Write a template for the pile, and results that name it."""
    (path.parent / "forms").mkdir()
    (path.parent / "forms/exam.toml").write_text(TEMPLATE.replace("scans/", "../scans/"))
    (path.parent / "forms/class.csv").write_text("student,name\n004217,Ada\n310586,Bo\n555000,Cy\n")
    rows = [replace(row, read_with="template=forms/exam.toml") for row in results()[:6]]
    rows[0], rows[3] = replace(rows[0], listed=(("name", "Ada"),)), replace(rows[3], listed=(("name", "Bo"),))
    write_results(rows, path)
    return path


LOGBOOK = (("17", "8", "25"), ("9", "31", "40"), ("12", "65", "3"))


def cell_box(row, column, columns=1):
    return Box(60 + 160 * (column - 1), 120 + 90 * (row - 1), 160 * columns - 8, 82)


def write_logbook(folder):
    """Row 1 has two cells read as one, row 2 lacks a number, row 3 has a word, and 2027 below is read as two."""
    folder.mkdir()
    page = Image.new("L", (620, 560), 255)
    for row, numbers in enumerate(LOGBOOK, 1):
        for column, number in enumerate(numbers, 1):
            x, y, width, height = cell_box(row, column)
            ImageDraw.Draw(page).rectangle((x - 4, y - 4, x + width + 4, y + height + 4), width=2)
            page.paste(handwriting(number, 60, row), (x + 30, y + 10))
    page.paste(handwriting("2027"), (100, 440))
    page.save(folder / "page.png", compress_level=1)
    cells = [(1, 1, "178"), (1, 3, "25"), (2, 1, "9"), (2, 3, "40"), (3, 1, "12"), (3, 2, "65"), (3, 3, "")]
    sure = Result(file="page.png", status="ok", confidence=0.999, writing="handwritten")
    rows = [
        replace(sure, text=text, line=row, table=1, row=row, column=column, box=cell_box(row, column))
        for row, column, text in cells
    ]
    rows[0] = replace(rows[0], box=cell_box(1, 1, 2), status="unsure", confidence=0.4, reason="it may be misread")
    rows[-1] = replace(rows[-1], status="word", writing="")
    rows += [replace(sure, text=text, line=4, box=Box(x, 435, 88, 70)) for text, x in (("20", 97), ("27", 185))]
    rows += [replace(sure, text="1", line=5, box=Box(540, 500, 30, 40), writing="printed")]
    write_results(rows, folder / "results.csv")
    return folder / "results.csv"
