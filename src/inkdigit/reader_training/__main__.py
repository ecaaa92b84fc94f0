"""`python -m inkdigit.reader_training`: rebuild the shipped models. docs/model-card.md has the commands."""

import itertools
import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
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
from inkdigit.reader_training.generator.strings import load_strings, string_glyphs
from inkdigit.reader_training.losses import field_loss, page_loss
from inkdigit.reader_training.networks import WIDTHS, DetectorNetwork, RecogniserNetwork, unfold
from inkdigit.reader_training.page_samples import PAGE_SIDE_PX, page_chunk
from inkdigit.reader_training.samples import LEVELS, Chunk, field_chunk
from inkdigit.reader_training.storage import load_recogniser, to_graph
from inkdigit.reading.detection.maps import Map
from inkdigit.reading.framing import FIELD_HEIGHT_PX
from inkdigit.reading.recognition.alphabet import LABELS
from inkdigit.reading.recognition.recogniser import Recogniser
from inkdigit.training.devices import find_device


class Samples(NamedTuple):
    """How a network is fed: what draws a chunk from a seed, the size of a batch, and how often a sample is used."""

    draw: Callable[[str], Chunk]
    batch_pixels: int
    reuse: float


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)


@app.command()
def glyphs(sets: Path, strings: Path, fonts: Path, out: Path) -> None:
    """Trace the public glyph sets and strings, the fonts and MNIST's training digits into one file."""
    mnist = load_dataset("mnist").train
    digits = [*picture_glyphs("mnist", mnist.images, mnist.labels), *inked_glyphs(mnist.images[::3], mnist.labels[::3])]
    save_glyphs(out, [*public_glyphs(sets), *string_glyphs(load_strings(strings)), *font_glyphs(fonts), *digits])


@app.command()
def recogniser(
    glyphs: Path,
    strings: Path,
    out: Path,
    steps: int = 20_000,
    rate: float = 2e-3,
    init: Path | None = None,
    device: str = "auto",
) -> None:
    """Train the recogniser, from scratch or on from `init`. After a kill, the same command resumes."""
    network = load_recogniser(init) if init else RecogniserNetwork(len(LABELS) + 1, WIDTHS)
    if init:
        strip = np.hstack(
            [picture for pictures, *_ in field_chunk(glyphs, strings, "").values() for picture in pictures]
        )
        unfold(network, torch.from_numpy(strip)[None, None] / LEVELS)
    origin = {"data": "generated and real strings", "widths": network.widths}
    samples = Samples(partial(field_chunk, glyphs, strings), 80 * FIELD_HEIGHT_PX * 104, reuse=1.6)
    _train(network, field_loss, samples, ModelInfo("recogniser", LABELS, origin=origin), out, steps, rate, device)


@app.command()
def detector(glyphs: Path, out: Path, steps: int = 20_000, rate: float = 2e-3, device: str = "auto") -> None:
    """Train the detector from scratch. After a kill, the same command resumes."""
    # Each use of a page takes a quarter of it.
    samples = Samples(partial(page_chunk, glyphs), 6 * PAGE_SIDE_PX**2, reuse=8)
    info = ModelInfo("detector", (), origin={"data": "generated"})
    _train(DetectorNetwork(len(Map)), page_loss, samples, info, out, steps, rate, device)


def _train(
    network: torch.nn.Module,
    loss: Callable[[torch.nn.Module, list[torch.Tensor]], torch.Tensor],
    samples: Samples,
    info: ModelInfo,
    out: Path,
    steps: int,
    rate: float,
    device: str,
) -> None:
    place, checkpoint = find_device(device), out.with_name(f"{out.name}.checkpoint")
    # A batch of the size that suits a CPU would leave a GPU idle.
    batch_pixels = samples.batch_pixels * (8 if place.type == "cuda" else 1)
    network.to(place, memory_format=torch.channels_last)  # type: ignore[call-overload]
    run = secrets.token_hex(4)  # a resumed run must not see the same samples again
    with open_pool(workers=max(1, usable_cores() - 2), processes=True) as pool, progress_bar() as progress:
        chunks = pool.map_in_order(samples.draw, (f"{run}/{n}" for n in itertools.count()))
        feed = batches(chunks, batch_pixels, samples.reuse, place)
        trained = fit(
            network,
            lambda: loss(network, next(feed)),
            name=info.kind,
            steps=steps,
            peak_rate=rate,
            progress=progress,
            checkpoint=checkpoint,
        )
    record = {"steps": steps, "versions": {"inkdigit": __version__, "torch": torch.__version__}}
    write_model(out, to_graph(trained), replace(info, origin=info.origin | record))
    checkpoint.unlink(missing_ok=True)


@app.command()
def blend(model: Path, earlier: Path, share: float = 0.15) -> None:
    """Move a recogniser's hidden weights, in place, part of the way back to those that it was trained on from."""
    network, start = load_recogniser(model), load_recogniser(earlier)
    with torch.no_grad():
        for weight, before in zip(network.body.parameters(), start.body.parameters(), strict=True):
            weight.lerp_(before, share)
    write_model(model, to_graph(network), Model(model).info)


@app.command()
def calibrate(model: Path, folders: list[Path], wrong_labels: float = 0.015) -> None:
    """Fit a recogniser's calibration, in place, on labelled folders that it was not trained on."""
    opened = Model(model)
    each = [score(Recogniser(opened), examples, Convention.of(examples)) for examples in map(load_examples, folders)]
    probabilities, right, signs = ([value for part in parts for value in part] for parts in zip(*each, strict=True))
    calibration = Calibration().refitted(probabilities, right, wrong_labels, signs)
    write_model(model, onnx.load(model), replace(opened.info, calibration=calibration.to_dict()))
    print(calibration)


if __name__ == "__main__":
    app()
