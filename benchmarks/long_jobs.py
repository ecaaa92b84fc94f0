"""Time and peak memory of `inkdigit read` on long jobs, from its start to its exit.

    python benchmarks/long_jobs.py CROPS PAGES [--crops 100000] [--pages 500]

CROPS and PAGES are folders of JPEG fields and pages, which are repeated to make a folder and a PDF of those sizes.
Memory is the sum over the command's processes, with what they share counted in each.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil
import pypdfium2
from PIL import Image

from inkdigit.core.folders import picture_files

PHOTO_SIZE = (12_000, 9_000)


def make_crops(source, count, scratch):
    originals = Path(shutil.copytree(source, scratch / "originals"))
    (scratch / "crops").mkdir()
    for number, path in enumerate(islice(cycle(picture_files(originals)), count)):
        (scratch / "crops" / f"{number}.jpg").hardlink_to(path)
    return scratch / "crops"


def make_pdf(source, count, scratch):
    with pypdfium2.PdfDocument.new() as pdf:
        for path in islice(cycle(picture_files(source)), count):
            scan = pypdfium2.PdfImage.new(pdf)
            scan.load_jpeg(path, inline=True)
            size = [side * 72 / 200 for side in scan.get_px_size()]
            scan.set_matrix(pypdfium2.PdfMatrix().scale(*size))
            page = pdf.new_page(*size)
            page.insert_obj(scan)
            page.gen_content()
        pdf.save(scratch / "pages.pdf")
    return scratch / "pages.pdf"


def make_photo(source, scratch):
    Image.open(next(picture_files(source))).resize(PHOTO_SIZE, Image.Resampling.BILINEAR).save(scratch / "large.jpg")
    return scratch / "large.jpg"


def measure(name, scratch, *arguments):
    started = time.perf_counter()
    process = psutil.Popen([sys.executable, "-m", "inkdigit", "read", *arguments, "--output", scratch / "out.csv"])
    megabytes = [0]
    while True:
        with suppress(psutil.Error):
            megabytes.append(sum(each.memory_info().rss for each in (process, *process.children())) // 10**6)
        with suppress(subprocess.TimeoutExpired):
            if process.communicate(timeout=0.1) and process.returncode:
                raise SystemExit(f"{name} failed")
            break
    seconds = round(time.perf_counter() - started, 1)
    early = max(megabytes[: len(megabytes) // 4 + 1])
    figures = {"job": name, "seconds": seconds, "peak_mb": max(megabytes), "first_quarter_mb": early}
    print(json.dumps(figures), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crop_folder", type=Path)
    parser.add_argument("page_folder", type=Path)
    parser.add_argument("--crops", type=int, default=100_000)
    parser.add_argument("--pages", type=int, default=500)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        measure("three 108-megapixel photos", scratch, *[make_photo(options.page_folder, scratch)] * 3)
        measure(f"{options.pages}-page PDF", scratch, make_pdf(options.page_folder, options.pages, scratch))
        crops = make_crops(options.crop_folder, options.crops, scratch)
        measure(f"{options.crops} crops", scratch, crops, "--layout", "field")


if __name__ == "__main__":
    main()
