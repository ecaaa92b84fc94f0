"""Accuracy and speed of templates on photos of one form.

    python benchmarks/forms.py FOLDER [--references N] [--others FOLDER...]

FOLDER holds the photos and a labels.csv with `file`, `text` (the values, between spaces) and `boxes_xyxy`. Each of N
photos, evenly spaced in that table, serves in turn as the reference for all the rest. Times run from files to rows.
Pictures in the --others folders are not this form, and must all be refused.
"""

import argparse
import json
import re
import time
from pathlib import Path

from inkdigit.core.tables import records
from inkdigit.forms.reader import FormReader
from inkdigit.forms.template import Field, Template
from inkdigit.reading.arrangement import by_page
from inkdigit.reading.results import Box
from inkdigit.reading.rules import Rules


def form_of(folder, sheet):
    boxes = [Box(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in json.loads(sheet["boxes_xyxy"])]
    fields = tuple(Field(f"value{number}", box, Rules()) for number, box in enumerate(boxes, 1))
    return FormReader(Template(folder / sheet["file"], fields))


def value(text):
    """The labels are values, so zeros in unused boxes do not count."""
    return re.sub("[^0-9]", "", text).lstrip("0")


def measure(folder, reference, sheets):
    form = form_of(folder, reference)
    rest = [sheet for sheet in sheets if sheet is not reference]
    started = time.perf_counter()
    results = list(form.read_many(folder / sheet["file"] for sheet in rest))
    seconds = time.perf_counter() - started
    truths = [truth for sheet in rest for truth in sheet["text"].split()]
    right = [value(result.text) == value(truth) for result, truth in zip(results, truths, strict=True)]
    trusted = [is_right for is_right, result in zip(right, results, strict=True) if result.status in ("ok", "blank")]
    return {
        "reference": reference["file"],
        "fields": len(right),
        "exact_pct": round(100 * sum(right) / len(right), 1),
        "ok": len(trusted),
        "wrong_among_ok": trusted.count(False),
        "failed": sum(result.status == "failed" for result in results),
        "seconds_a_page": round(seconds / len(rest), 3),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--references", type=int, default=5)
    parser.add_argument("--others", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    columns = {name: [name] for name in ("file", "text", "boxes_xyxy")}
    sheets = [cells for _, cells in records(options.folder / "labels.csv", columns)]
    for number in range(options.references):
        print(json.dumps(measure(options.folder, sheets[number * len(sheets) // options.references], sheets)))
    if options.others:
        pages = list(by_page(form_of(options.folder, sheets[0]).read_many(options.others)))
        refused = sum(all(result.status == "failed" for result in page) for page in pages)
        print(json.dumps({"other_pages": len(pages), "refused": refused}))


if __name__ == "__main__":
    main()
