"""Accuracy and speed of the reader on labelled folders, beside RapidOCR in the same run.

    python benchmarks/reading.py DATA [--peer PYTHON] [--model FILE] [--only NAME...] [--check | --update]

DATA holds the folders named here, each with a labels.csv; docs/reading.md gives their origins. PYTHON is the
interpreter of an environment with `rapidocr` and `onnxruntime`. Times run from files to rows, without start-up.
`--check` fails if an accuracy has moved from the one stored in reading.json, and `--update` stores the new ones.
"""

import argparse
import csv
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import score_documents
from score import score
from score_documents import same_value

from inkdigit import Reader, load_dataset, write_results
from inkdigit.core.images import load_page

STORED = Path(__file__).with_suffix(".json")
TOLERANCE = 0.5  # points; processors round differently, which moves a field or two
SETS = {
    "cheque-amounts": ("fields/cheque-amounts/dev", "field"),
    "clinic-cells": ("fields/clinic-cells/dev", "field"),
    "tally-boxes": ("fields/tally-boxes/dev", "field"),
    "swiss-digits": ("fields/swiss-digits/dev", "field"),
    "photos": ("pages/photos", "auto"),
    "tables": ("pages/tables", "auto"),
}


def rows_of(table):
    with table.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def percent(flags):
    return round(100 * float(np.mean(flags)), 1) if len(flags) else 0.0


def timed(reader, files, answers):
    """Read the files into `answers`, and return the milliseconds a file."""
    reader.read(files[0])
    answers.unlink(missing_ok=True)
    start = time.perf_counter()
    write_results(reader.read_many(files), answers, "csv")
    return round(1000 * (time.perf_counter() - start) / len(files), 2)


def peer(python, script, arguments, answers):
    """Have the peer write `answers`, and return its milliseconds a file."""
    done = subprocess.run(
        [python, Path(__file__).with_name(script), *arguments], capture_output=True, text=True, check=True
    )
    answers.write_text(done.stdout, encoding="utf-8")
    return float(re.findall(r"([\d.]+) ms per file", done.stderr)[-1])


def by_value(folder, answers):
    """The digit scorer takes 1125 for 112.5. This compares values, as far as the labels spell them."""
    texts, statuses = defaultdict(str), {}
    for row in rows_of(answers):
        texts[Path(row["file"]).name] += row["text"].lstrip("'")
        statuses[Path(row["file"]).name] = row.get("status")
    labels = {row["file"]: row["text"] for row in rows_of(folder / "labels.csv")}
    right = {file: same_value(label, texts[file]) or same_value(texts[file], label) for file, label in labels.items()}
    accepted = [file for file in labels if statuses.get(file) in ("ok", "blank")]
    decimals = [file for file in accepted if re.search(r"\d[.,]\d{1,2}$", labels[file])]
    return {
        "value_pct": percent(list(right.values())),
        "wrong_value_among_accepted_pct": percent([not right[file] for file in accepted]),
        "decimal_mark_lost_and_ok": sum(not re.search("[.,]", texts[file]) for file in decimals),
    }


def folder_set(name, args, answers):
    folder, layout = args.data / SETS[name][0], SETS[name][1]

    def scored():
        return score(folder, answers) | (by_value(folder, answers) if layout == "field" else {})

    files = [folder / row["file"] for row in rows_of(folder / "labels.csv")]
    ours = timed(Reader(args.model, layout=args.layout or layout), files, answers)
    figures = scored()
    print(name, "inkdigit", figures, f"{ours} ms", flush=True)
    if args.peer:
        theirs = peer(args.peer, "peer_ocr.py", ["rapidocr", "field" if layout == "field" else "page", folder], answers)
        print(name, "RapidOCR", scored(), f"{theirs} ms, speed ratio {theirs / ours:.1f}")
    return figures


def documents(args, answers):
    folder = args.data / "documents"
    files = sorted(folder.glob("*.jpg"))
    ours = timed(Reader(args.model), files, answers)
    for kind in sorted({file.name.split("-")[0] for file in files}):
        print("documents", kind, score_documents.score(folder, answers, prefix=kind))
    figures = score_documents.score(folder, answers)
    print("documents inkdigit", figures, f"{ours} ms", flush=True)
    if args.peer:
        theirs = peer(args.peer, "peer_documents.py", [folder], answers)
        print(
            "documents RapidOCR",
            score_documents.score(folder, answers),
            f"{theirs} ms, speed ratio {theirs / ours:.1f}",
        )
    return figures


def crops(name, pictures, labels, model):
    results = list(Reader(model, layout="field").read_many(pictures))
    right = np.array([same_value(str(label), row.text) for row, label in zip(results, labels, strict=True)])
    accepted = np.array([row.status == "ok" for row in results])
    figures = {"files": len(right), "value_pct": percent(right), "accepted_pct": percent(accepted)}
    figures["wrong_value_among_accepted_pct"] = percent(~right[accepted])
    print(name, figures, flush=True)
    return figures


def labelled_boxes(args, _):
    """The numbers of the documents, cut out by their labels with a margin of a fifth of their height."""
    folder, page = args.data / "documents", lru_cache(1)(load_page)
    numbers, pictures = [row for row in rows_of(folder / "labels.csv") if row["kind"] == "number"], []
    for row in numbers:
        x, y, width, height = map(round, score_documents.box(row))
        margin = height // 5
        pictures.append(
            page(folder / row["file"])[
                max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin
            ]
        )
    return crops("boxes", pictures, [row["text"] for row in numbers], args.model)


def old_hands(args, _):
    from inkdigit.reader_training.generator.strings import load_strings

    held = load_strings(args.data / "strings", held_out=True)
    return crops("lectaurep", [one.picture for one in held], [one.label for one in held], args.model)


def usps(args, _):
    with np.load(args.data / "other-digits/usps.npz") as stored:
        test = stored["split"] == "test"
        return crops("usps", list(stored["images"][test]), stored["labels"][test], args.model)


def mnist(args, _):
    test = load_dataset("mnist").test
    return crops("mnist", list(test.images), test.labels, args.model)


MEASURES = {"documents": documents, "boxes": labelled_boxes, "lectaurep": old_hands}
MEASURES |= {name: partial(folder_set, name) for name in SETS} | {"usps": usps, "mnist": mnist}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--model")
    parser.add_argument("--layout", help="in place of each set's own")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    stored_figures = parser.add_mutually_exclusive_group()
    stored_figures.add_argument("--check", action="store_true")
    stored_figures.add_argument("--update", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measured = {name: MEASURES[name](args, Path(scratch) / "answers.csv") for name in args.only}
    stored = json.loads(STORED.read_text())
    if args.update:
        STORED.write_text(json.dumps(stored | measured, indent=1) + "\n")
    moved = [
        f"{name} {figure}: {value}, and {stored[name][figure]} is stored"
        for name, figures in (measured if args.check else {}).items()
        for figure, value in figures.items()
        if abs(value - stored[name][figure]) > TOLERANCE
    ]
    sys.exit("\n".join(moved) or None)


if __name__ == "__main__":
    main()
