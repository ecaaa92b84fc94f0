"""Accuracy and speed of forms, with templates that are learnt from the piles themselves.

    python benchmarks/forms.py DATA [--pile tally|cover] [--list] [--keep DIR] [--drawn N]

DATA holds `pages/tally-forms` (a labels.csv with `file`, `text` and `boxes_xyxy`) and `documents` (the `cover-*` pages,
and a labels.csv with a box for each number). A number is exact if the one result that lies on it has its value. A word
or a cancelled value that comes out `ok` counts as wrong and `ok`. Times run from files to a template, or to rows.

With --drawn, each of N tally photos also serves as the filled reference of a template with the labelled boxes, and the
pages of `pages/photos` and `pages/tables`, which are not that form, must all be refused.
"""

import argparse
import json
import re
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from inkdigit.core.tables import records
from inkdigit.forms.learning import learn_template
from inkdigit.forms.reader import FormReader
from inkdigit.reading.arrangement import by_page
from inkdigit.reading.results import Box
from inkdigit.reading.values import values_of


class Label(NamedTuple):
    file: Path
    box: Box
    text: str  # empty for a word or a cancelled value


def table(path, *names):
    return [cells for _, cells in records(path, {name: [name] for name in names})]


def tally_labels(folder):
    return [
        Label(folder / sheet["file"], Box(left, top, right - left, bottom - top), text)
        for sheet in table(folder / "labels.csv", "file", "text", "boxes_xyxy")
        for text, (left, top, right, bottom) in zip(sheet["text"].split(), json.loads(sheet["boxes_xyxy"]), strict=True)
    ]


def cover_labels(folder):
    return [
        Label(folder / row["file"], Box(*(int(row[name]) for name in Box._fields)), row["text"])
        for row in table(folder / "labels.csv", "file", "kind", "text")
        if row["file"].startswith("cover-") and row["kind"] != "ignore"
    ]


def lies_on(one, other):
    across = min(one.x + one.width, other.x + other.width) - max(one.x, other.x)
    down = min(one.y + one.height, other.y + other.height) - max(one.y, other.y)
    return max(across, 0) * max(down, 0) > 0.6 * min(one.width * one.height, other.width * other.height)


def same_value(label, text):
    if values_of(label):
        return values_of(label)[0] in values_of(text)
    return bool(label) and re.sub("[.-]", "/", label) == re.sub("[.-]", "/", text)


def scored(form, labels, *, lists_faults):
    files = list(dict.fromkeys(label.file for label in labels))
    started_s = time.perf_counter()
    results = [result for result in form.read_many(files) if result.status in ("ok", "unsure") and result.text]
    seconds = time.perf_counter() - started_s
    count = Counter()
    for label in labels:
        found = [result for result in results if result.file == str(label.file) and lies_on(result.box, label.box)]
        is_exact = len(found) == 1 and same_value(label.text, found[0].text)
        is_wrong = any(result.status == "ok" and not same_value(label.text, result.text) for result in found)
        count.update(numbers=bool(label.text), exact=is_exact, wrong_ok=is_wrong)
        count.update(exact_ok=is_exact and found[0].status == "ok")
        if lists_faults and (is_wrong or (label.text and not is_exact)):
            print(label.file.name, repr(label.text), [(one.field, one.text, one.status) for one in found])
    numbers = count["numbers"]
    shares = {f"{name}_pct": round(100 * count[name] / numbers, 1) for name in ("exact", "exact_ok", "wrong_ok")}
    return {"numbers": numbers, **shares, "seconds_a_page": round(seconds / len(files), 2)}


def learnt(name, labels, folder, *, lists_faults):
    started_s = time.perf_counter()
    template = learn_template(list(dict.fromkeys(label.file for label in labels)))
    path = template.save(folder / f"{name}.toml", overwrite=True)
    figures = {"pile": name, "learning_s": round(time.perf_counter() - started_s, 1), "sheets": len(template.sheets)}
    figures |= {"entries": len(template.fields), "sums": len(template.sums)}
    return figures | scored(FormReader(path), labels, lists_faults=lists_faults)


def drawn_on(reference, labels):
    boxes = [label.box for label in labels if label.file == reference]
    fields = [{"name": f"value{number}", "box": list(box)} for number, box in enumerate(boxes, 1)]
    return FormReader({"reference": reference, "field": fields})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pile", choices=("tally", "cover"), help="measure only this one")
    parser.add_argument("--list", action="store_true", help="print each fault")
    parser.add_argument("--keep", type=Path, help="save the learnt templates here")
    parser.add_argument("--drawn", type=int, default=0)
    options = parser.parse_args()
    tallies = tally_labels(options.data / "pages" / "tally-forms")
    with TemporaryDirectory() as scratch:
        for name, labels in (("tally", tallies), ("cover", cover_labels(options.data / "documents"))):
            if options.pile in (None, name):
                print(json.dumps(learnt(name, labels, options.keep or Path(scratch), lists_faults=options.list)))
    for number in range(options.drawn):
        reference = tallies[number * len(tallies) // options.drawn].file
        rest = [label for label in tallies if label.file != reference]
        figures = scored(drawn_on(reference, tallies), rest, lists_faults=options.list)
        print(json.dumps({"reference": reference.name} | figures))
    if options.drawn:
        others = [options.data / "pages" / name for name in ("photos", "tables")]
        pages = list(by_page(drawn_on(tallies[0].file, tallies).read_many(others)))
        refused = sum(all(result.status == "failed" for result in page) for page in pages)
        print(json.dumps({"other_pages": len(pages), "refused": refused}))


if __name__ == "__main__":
    main()
