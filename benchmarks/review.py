"""Times `inkdigit review` in Chromium: opening a large job, and moving on from one result to the next.

    python benchmarks/review.py [--results 10000] [--pile photos]

Opening runs from launching the command to the first crop on screen, with the browser already running. Moving on runs
from Enter until the correction is on disk and the next crop is on screen.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from inkdigit.datasets import load_test_set
from inkdigit.reading.results import Alternative, Box, Result
from inkdigit.reading.writers import write_results


class Pile(NamedTuple):
    """A kind of job. A fifth of its results are unsure."""

    size_px: tuple[int, int]
    fields_a_picture: int


PILES = {
    "crops": Pile((200, 60), 1),
    "scans": Pile((1654, 2339), 20),
    "photos": Pile((3000, 4000), 5),  # the worst case: every move needs another 12-megapixel photo
}
FILES_A_COPY = 500  # The rest are hard links, of which file systems allow only so many.
OPENINGS = 5
MOVES = 30
CHROMIUM_FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    "--no-first-run",
]
FIRST_CROP = """async () => {
    while (!document.querySelector("#crop img")?.complete) await new Promise(requestAnimationFrame);
    return Date.now();
}"""
MOVE_ON = """async () => {
    const crop = () => document.querySelector("#crop img");
    const frame = () => new Promise(requestAnimationFrame);
    const [before, start] = [crop().src, performance.now()];
    document.querySelector("#reading").dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
    while (!crop()?.complete || crop().src === before || document.querySelector(".badge.saving")) await frame();
    await frame();
    return performance.now() - start;
}"""


def write_pile(folder: Path, pile: Pile, count: int) -> Path:
    """Write pictures of MNIST digits on grainy paper, and `count` results for them."""
    width, height = pile.size_px
    paper = np.random.default_rng(0).normal(205, 5, (height, width, 3)).astype(np.uint8)
    picture = Image.fromarray(paper)
    box_height = min(height, width // 14) if pile.fields_a_picture > 1 else height
    boxes = [
        Box(0, n * height // pile.fields_a_picture, 3 * box_height, box_height) for n in range(pile.fields_a_picture)
    ]
    digits = load_test_set().test.images
    for number, box in enumerate(boxes):
        ink = Image.fromarray(np.hstack(digits[3 * number : 3 * number + 3])).resize(box[2:])
        picture.paste("navy", box[:2], ink)
    results = []
    for number in range(count):
        sheet, field = divmod(number, len(boxes))
        if field == 0 and sheet % FILES_A_COPY == 0:
            picture.save(original := folder / f"{sheet}.jpg", quality=90)
        elif field == 0:
            os.link(original, folder / f"{sheet}.jpg")
        is_unsure = number % 5 == 0
        results.append(
            Result(
                file=f"{sheet}.jpg",
                field=f"field{field}",
                text="721",
                confidence=0.7 if is_unsure else 0.999,
                status="unsure" if is_unsure else "ok",
                reason="it may be misread" if is_unsure else "",
                box=boxes[field],
                character_confidences=(0.999, 0.999, 0.999),
                alternatives=(Alternative("727", 0.2), Alternative("121", 0.05)) if is_unsure else (),
            )
        )
    if len(boxes) > 1:
        write_template(folder / "form.toml", boxes)
        results = [replace(result, read_with="template=form.toml") for result in results]
    write_results(results, folder / "results.csv")
    return folder / "results.csv"


def write_template(path: Path, boxes: list[Box]) -> None:
    """Give every field a rule and a place in a sum, so that each correction is checked against them."""
    fields = (f'[[field]]\nname = "field{n}"\nbox = {list(box)}\nrange = [0, 999]\n' for n, box in enumerate(boxes))
    path.write_text(f'reference = "0.jpg"\n{"".join(fields)}[[sum]]\nparts = ["field*"]\nat_most = 99999\n')


def measure(browser: Browser, results: Path, moves: int, pause_ms: int) -> tuple[float, list[float]]:
    """Return the seconds to open `results`, and the milliseconds of each move."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.wait_for_timeout(1500)  # until the browser has finished making the tab
    start = time.time()
    command = [sys.executable, "-m", "inkdigit", "review", str(results), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip(), wait_until="commit")
            opened_ms = page.evaluate(FIRST_CROP)
            moves_ms = []
            for _ in range(moves):
                page.wait_for_timeout(pause_ms)
                moves_ms.append(page.evaluate(MOVE_ON))
        finally:
            server.kill()
            page.context.close()
    return opened_ms / 1000 - start, moves_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--results", type=int, default=10_000)
    parser.add_argument("--pile", choices=PILES, action="append")
    parser.add_argument("--pause-ms", type=int, default=300, help="the time that the user looks at each crop")
    options = parser.parse_args()
    print("| Pile | Opens, s | Moves on, median ms | Slowest, ms |\n|---|---|---|---|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        for name in options.pile or PILES:
            with TemporaryDirectory() as folder:
                results = write_pile(Path(folder), PILES[name], options.results)
                runs = [measure(browser, results, MOVES // OPENINGS, options.pause_ms) for _ in range(OPENINGS)]
            open_s = statistics.median(seconds for seconds, _ in runs)
            moves_ms = [move for _, moves in runs for move in moves]
            print(f"| {name} | {open_s:.2f} | {statistics.median(moves_ms):.0f} | {max(moves_ms):.0f} |", flush=True)


if __name__ == "__main__":
    main()
