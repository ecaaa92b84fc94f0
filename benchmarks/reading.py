"""Accuracy and speed of the reader on labelled folders, beside RapidOCR in the same run.

    python benchmarks/reading.py DATA [--peer PYTHON] [--model FILE] [--only NAME...]

DATA holds the folders named in SETS, each with a labels.csv; docs/reading.md gives their origins. PYTHON is the
interpreter of an environment with `rapidocr` and `onnxruntime`. Times run from files to rows, without start-up.
"""

import argparse
import csv
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from score import score

from inkdigit import Reader, load_dataset
from inkdigit.reading.writers import write_results

SETS = {
    "cheque-amounts": ("fields/cheque-amounts/dev", "field"),
    "clinic-cells": ("fields/clinic-cells/dev", "field"),
    "tally-boxes": ("fields/tally-boxes/dev", "field"),
    "swiss-digits": ("fields/swiss-digits/dev", "field"),
    "photos": ("pages/photos", "auto"),
    "tables": ("pages/tables", "auto"),
}


def labels_of(folder):
    with (folder / "labels.csv").open(encoding="utf-8") as table:
        return {row["file"]: row["text"] for row in csv.DictReader(table)}


def ours(folder, layout, model, answers):
    files = [folder / name for name in labels_of(folder)]
    reader = Reader(model, layout=layout)
    reader.read(files[0])
    start = time.perf_counter()
    results = list(reader.read_many(files))
    write_results(results, answers, "csv")
    milliseconds = 1000 * (time.perf_counter() - start) / len(files)
    return results, score(folder, answers) | {"ms_a_file": round(milliseconds, 2)}


def peers(folder, layout, python, answers):
    command = [python, Path(__file__).with_name("peer_ocr.py"), "rapidocr", "field" if layout == "field" else "page"]
    done = subprocess.run([*command, folder], capture_output=True, text=True, check=True)
    answers.write_text(done.stdout, encoding="utf-8")
    return score(folder, answers) | {"ms_a_file": float(re.findall(r"([\d.]+) ms per file", done.stderr)[-1])}


def marks(results, labels):
    """How marks fare, which the scorer ignores. The labels mix up points and commas, so these count as one."""
    pairs = [(labels[Path(row.file).name].replace(",", "."), row.text.replace(",", ".")) for row in results]
    figures = {"exact_with_marks_pct": round(100 * sum(label == text for label, text in pairs) / len(pairs), 1)}
    for name, mark in (("separator", "."), ("minus", "-")):
        figures[f"{name}_found"] = (
            f"{sum(mark in a and mark in b for a, b in pairs)}/{sum(mark in a for a, _ in pairs)}"
        )
        figures[f"{name}_added"] = sum(mark in text and mark not in label for label, text in pairs)
    return figures


def lone_digits(pictures, labels, model):
    results = list(Reader(model, layout="field").read_many(pictures))
    right = np.array([row.text == str(label) for row, label in zip(results, labels, strict=True)])
    accepted = np.array([row.status == "ok" for row in results])
    shares = {"exact_pct": right, "accepted_pct": accepted, "wrong_among_accepted_pct": ~right[accepted]}
    return {name: round(100 * float(values.mean()), 2) for name, values in shares.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--model")
    parser.add_argument("--layout", help="in place of each set's own")
    parser.add_argument("--only", nargs="+", choices=[*SETS, "usps", "mnist"], default=[*SETS, "usps", "mnist"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in filter(SETS.__contains__, args.only):
            folder, layout, answers = args.data / SETS[name][0], SETS[name][1], Path(scratch) / "answers.csv"
            results, figures = ours(folder, args.layout or layout, args.model, answers)
            print(name, "inkdigit", figures, flush=True)
            if name == "clinic-cells":
                print(name, "marks", marks(results, labels_of(folder)))
            if args.peer:
                theirs = peers(folder, layout, args.peer, answers)
                print(name, "RapidOCR", theirs, f"speed ratio {theirs['ms_a_file'] / figures['ms_a_file']:.1f}")
    if "usps" in args.only:
        with np.load(args.data / "other-digits/usps.npz") as usps:
            test = usps["split"] == "test"
            print("usps", lone_digits(usps["images"][test], usps["labels"][test], args.model))
    if "mnist" in args.only:
        test = load_dataset("mnist").test
        print("mnist", lone_digits(test.images, test.labels, args.model))


if __name__ == "__main__":
    main()
