"""Adapts the recogniser to a user's own handwriting and paper."""

import copy
import glob
import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import count, islice
from pathlib import Path
from random import Random

import torch
from torch import Tensor, nn

from inkdigit import __version__
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.files import check_output
from inkdigit.core.model_file import Model, serialise, write_model
from inkdigit.core.progress import Progress
from inkdigit.datasets import load_dataset
from inkdigit.reader_training.engine import fit
from inkdigit.reader_training.examples import Convention, Example, load_examples, score
from inkdigit.reader_training.feed import batches
from inkdigit.reader_training.generator.bank import GlyphBank
from inkdigit.reader_training.generator.fields import LabelledCrop, draw_field
from inkdigit.reader_training.generator.sources import bundled_glyphs
from inkdigit.reader_training.losses import distillation_loss, field_loss
from inkdigit.reader_training.samples import pack_fields, varied
from inkdigit.reader_training.storage import load_recogniser, to_graph
from inkdigit.reading.framing import FIELD_HEIGHT_PX
from inkdigit.reading.reader import WEIGHTS
from inkdigit.reading.recognition.alphabet import LABELS
from inkdigit.reading.recognition.recogniser import Recogniser
from inkdigit.training.devices import find_device

FEWEST_EXAMPLES = 20
HELD_SHARE, MOST_HELD = 0.2, 1000
DEFAULT_STEPS = 700
PEAK_RATE = 4e-4
BATCH_PIXELS = 16 * FIELD_HEIGHT_PX * 104
WAY_BACK = 0.35
DISTILLATION_WEIGHT = 0.6
WRONG_LABELS = 0.01


@dataclass(frozen=True)
class Tuned:
    """What tuning did. Accuracies are shares of the held-back pictures that are read exactly."""

    trained_on: int
    held_back: int
    accuracy_before: float
    accuracy_after: float


def tune(
    folder: Path | str,
    out: Path | str,
    *,
    model: Path | str | None = None,
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress = lambda activity, done, total: None,
) -> Tuned:
    """Tune the shipped recogniser, or the one in `model`, on a labelled folder of cropped fields, and write `out`.

    If it is stopped, the same call resumes.

    tuned = tune("my-crops", "mine.onnx")
    read("scan.jpg", model="mine.onnx")
    """
    out, start, place = Path(out), Path(model or WEIGHTS / "recogniser.onnx"), find_device(device)
    check_output(out, overwrite=overwrite)
    if out.exists() and out.samefile(start):
        raise UsageError(f"{out} is the model being tuned; write the new one under another name")
    if steps < 1:
        raise UsageError(f"tuning takes at least 1 step, not {steps}")
    opened, original = Model(start), load_recogniser(start)
    examples = load_examples(Path(folder))
    convention, recogniser = Convention.of(examples), Recogniser(opened)
    training, held = _split(examples, Path(folder))
    training = [
        Example(picture, convention.completed(label, recogniser.examine(picture))) for picture, label in training
    ]
    checkpoint = _checkpoint_for(out, start, training, steps, seed)
    network = _trained(original, training, steps, seed, place, progress, checkpoint)

    graph = to_graph(network)
    info = replace(opened.info, labels=LABELS)
    right_before = score(recogniser, held, convention).right
    probabilities, right, signs = score(Recogniser(Model(serialise(graph, info))), held, convention)
    tuned = Tuned(len(training), len(held), sum(right_before) / len(held), sum(right) / len(held))
    calibration = recogniser.calibration.refitted(probabilities, right, WRONG_LABELS, signs)
    record = asdict(tuned) | {
        "data": Path(folder).resolve().name,
        "steps": steps,
        "seed": seed,
        "inkdigit": __version__,
    }
    origin = opened.info.origin | {"tunings": [*opened.info.origin.get("tunings", ()), record]}
    write_model(out, graph, replace(info, calibration=calibration.to_dict(), origin=origin))
    checkpoint.unlink(missing_ok=True)
    return tuned


def _checkpoint_for(out: Path, start: Path, examples: list[Example], steps: int, seed: int) -> Path:
    """Name the checkpoint after all that went into it, so that only the same tuning resumes from it."""
    digest = hashlib.sha256(start.read_bytes() + f"{steps} {seed}".encode())
    for picture, label in examples:
        digest.update(picture.tobytes() + label.encode())
    checkpoint = out.with_name(f".{out.name}.{digest.hexdigest()[:12]}.checkpoint")
    for earlier in out.parent.glob(f".{glob.escape(out.name)}.*.checkpoint"):
        if earlier != checkpoint:
            earlier.unlink()
    return checkpoint


def _split(examples: list[Example], folder: Path) -> tuple[list[Example], list[Example]]:
    """Hold back pictures by their content, so that copies never fall on both sides and each run holds the same."""
    by_content = {hashlib.sha256(example.picture.tobytes()).digest(): example for example in examples}
    if len(by_content) < FEWEST_EXAMPLES:
        raise InkdigitError(
            f"{folder} has {len(by_content)} different pictures; tuning needs {FEWEST_EXAMPLES} or more"
        )
    shuffled = [by_content[key] for key in sorted(by_content)]
    held = min(MOST_HELD, round(HELD_SHARE * len(shuffled)))
    return shuffled[held:], shuffled[:held]


def _trained(
    original: nn.Module,
    examples: list[Example],
    steps: int,
    seed: int,
    device: torch.device,
    progress: Progress,
    checkpoint: Path,
) -> nn.Module:
    """Each step learns from the user's pictures, and holds on to the original's answers for generated ones."""
    rng, digits = Random(seed), load_dataset("mnist").train.take(slice(min(3000, 5 * steps)))
    bank = GlyphBank(bundled_glyphs(digits.images, digits.labels), shape_copies=10)

    def fed(fields: Iterator[LabelledCrop], pixels: int) -> Iterator[list[Tensor]]:
        return batches((pack_fields(islice(fields, 32), rng) for _ in count()), pixels, 1.0, device)

    own = fed(
        (varied(LabelledCrop(*one), rng) for _ in count() for one in rng.sample(examples, len(examples))), BATCH_PIXELS
    )
    generated = fed((draw_field(bank, rng) for _ in count()), BATCH_PIXELS * 3 // 4)
    original = original.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    network = copy.deepcopy(original)

    def loss() -> Tensor:
        return field_loss(network, next(own)) + DISTILLATION_WEIGHT * distillation_loss(
            network, original, next(generated)
        )

    with torch.random.fork_rng():
        torch.manual_seed(seed)
        tuned = fit(
            network, loss, name="tuning", steps=steps, peak_rate=PEAK_RATE, progress=progress, checkpoint=checkpoint
        )
    # Going part of the way back keeps nearly all of the gain and undoes most of the forgetting.
    with torch.no_grad():
        for weight, before in zip(tuned.parameters(), original.parameters(), strict=True):
            weight.lerp_(before.cpu(), WAY_BACK)
    return tuned
