"""`python -m inkdigit.reader_training`: rebuild the shipped models. docs/model-card.md has the commands."""

import itertools
import secrets
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Literal

import onnx
import torch
import typer

from inkdigit import __version__
from inkdigit.cli.progress import progress_bar
from inkdigit.core.calibration import Calibration
from inkdigit.core.model_file import Model, ModelInfo, write_model
from inkdigit.core.pool import open_pool, usable_cores
from inkdigit.datasets import load_dataset
from inkdigit.reader_training.engine import fit
from inkdigit.reader_training.examples import Convention, load_examples, score
from inkdigit.reader_training.feed import batches
from inkdigit.reader_training.generator.bank import save_glyphs
from inkdigit.reader_training.generator.sources import font_glyphs, inked_glyphs, picture_glyphs, public_glyphs
from inkdigit.reader_training.losses import field_loss, page_loss
from inkdigit.reader_training.networks import WIDTHS, DetectorNetwork, RecogniserNetwork
from inkdigit.reader_training.samples import PAGE_SIDE_PX, field_chunk, page_chunk
from inkdigit.reader_training.storage import to_graph
from inkdigit.reading.detection.maps import Map
from inkdigit.reading.framing import FIELD_HEIGHT_PX
from inkdigit.reading.recognition.recogniser import LABELS, Recogniser
from inkdigit.training.devices import find_device

# Times that a drawn sample is used. Each use of a page takes a quarter of it.
REUSE = {"recogniser": 1.5, "detector": 18}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)


@app.command()
def glyphs(sets: Path, fonts: Path, out: Path) -> None:
    """Trace the public glyph sets, the fonts and MNIST's training digits into one file."""
    mnist = load_dataset("mnist").train
    digits = [*picture_glyphs("mnist", mnist.images, mnist.labels), *inked_glyphs(mnist.images[::3], mnist.labels[::3])]
    save_glyphs(out, [*public_glyphs(sets), *font_glyphs(fonts), *digits])


@app.command()
def train(
    kind: Literal["recogniser", "detector"],
    glyphs: Path,
    out: Path,
    steps: int = 20_000,
    device: str = "auto",
) -> None:
    """Train one network from scratch. After a kill, the same command goes on from its checkpoint."""
    place, checkpoint = find_device(device), out.with_name(f"{out.name}.checkpoint")
    network: torch.nn.Module
    if kind == "recogniser":
        network, loss, draw = RecogniserNetwork(len(LABELS) + 1, WIDTHS), field_loss, partial(field_chunk, glyphs, 128)
        batch_pixels, labels, shape = 64 * FIELD_HEIGHT_PX * 104, LABELS, {"widths": WIDTHS}
    else:
        network, loss, draw = DetectorNetwork(len(Map)), page_loss, partial(page_chunk, glyphs, 4)
        batch_pixels, labels, shape = 10 * PAGE_SIDE_PX**2, (), {}
    if place.type == "cuda":
        batch_pixels *= 8  # a step of the size that suits a CPU would leave it idle
    reuse = REUSE[kind]
    network.to(place, memory_format=torch.channels_last)  # type: ignore[call-overload]
    run = secrets.token_hex(4)  # a resumed run must not see the same samples again
    with open_pool(workers=max(1, usable_cores() - 2), processes=True) as pool, progress_bar() as progress:
        feed = batches(pool.map_in_order(draw, (f"{run}/{n}" for n in itertools.count())), batch_pixels, reuse, place)
        trained = fit(
            network,
            lambda: loss(network, next(feed)),
            name=kind,
            steps=steps,
            peak_rate=2e-3,
            progress=progress,
            checkpoint=checkpoint,
        )
    origin = {"data": "generated", "steps": steps, "versions": {"inkdigit": __version__, "torch": torch.__version__}}
    write_model(out, to_graph(trained), ModelInfo(kind, labels, origin=origin | shape))
    checkpoint.unlink(missing_ok=True)


@app.command()
def calibrate(model: Path, folders: list[Path], wrong_labels: float = 0.015) -> None:
    """Fit a recogniser's two calibration numbers, in place, on labelled folders that it was not trained on."""
    opened = Model(model)
    probabilities: list[float] = []
    right: list[bool] = []
    for folder in folders:
        examples = load_examples(folder)
        scored = score(Recogniser(opened), examples, Convention.of(examples))
        probabilities += scored[0]
        right += scored[1]
    calibration = Calibration().refitted(probabilities, right, wrong_labels)
    write_model(model, onnx.load(model), replace(opened.info, calibration=asdict(calibration)))
    print(calibration)


if __name__ == "__main__":
    app()
