"""What `inkdigit tune` gains on each kind of field, what it costs the others, and how long it takes.

    python benchmarks/tuning.py DATA [NAME...]

DATA is as for reading.py. Each NAME's `tune` folder is tuned on, through the command, and every `dev` folder is read.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reading import SETS, rows_of, timed
from score import score

from inkdigit import Reader

FIELDS = {name: folder for name, (folder, layout) in SETS.items() if layout == "field"}


def exact(data, model, scratch):
    figures, answers = {}, scratch / "answers.csv"
    for name, folder in FIELDS.items():
        files = [data / folder / row["file"] for row in rows_of(data / folder / "labels.csv")]
        timed(Reader(model, layout="field"), files, answers)
        figures[name] = score(data / folder, answers)["exact_pct"]
    return figures


def main(data, *names):
    data = Path(data)
    with tempfile.TemporaryDirectory() as scratch:
        print("shipped", exact(data, None, Path(scratch)), flush=True)
        for name in names or ("cheque-amounts", "clinic-cells", "tally-boxes"):
            model, start = Path(scratch) / f"{name}.onnx", time.perf_counter()
            folder = (data / FIELDS[name]).with_name("tune")
            subprocess.run([sys.executable, "-m", "inkdigit", "tune", folder, "--out", model], check=True)
            print(name, f"{time.perf_counter() - start:.0f} s", exact(data, model, Path(scratch)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
