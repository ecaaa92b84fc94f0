"""Checks GPU training, and times it beside plain PyTorch on the same card.

    python benchmarks/gpu.py              check, stacks, fast and tabik: sized for under 10 minutes
    python benchmarks/gpu.py pooling-free trains five seeds of that recipe on all 60,000 images, and joins them

Each result is a line of JSON. Set-up is loading data onto the card and capturing graphs.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import plain_torch
import torch

from inkdigit.augment import PAPER_SETS, named
from inkdigit.datasets import Dataset, load_dataset
from inkdigit.evaluation.ensembles import combine
from inkdigit.models import get_recipe
from inkdigit.training import stacked
from inkdigit.training.devices import find_device
from inkdigit.training.engine import Member, TrainingJob
from inkdigit.training.networks import initial_network
from inkdigit.training.runs import Run, train_runs

Line = dict[str, object]

SEEDS = range(5)
STACKED_RUNS = 60
# Our recipe, the plain network, and the multiple of its graph-replayed rate that we aim for.
STACKS = (
    ("lenet", "lenet", 10),
    ("lenet-long", "lenet", 4),
    ("network3", "network3", 15),
    ("dropconnect", "dropconnect", 8),
)
# The short budgets of Network3 and DropConnect are snapshots of the long ones.
TABIK_RECIPES = ("lenet", "lenet-long", "lenet-1000", "lenet-dropout", "network3-long", "dropconnect-long")


def time_stack(name: str, sets: list[str], data: Dataset, seconds: float) -> tuple[float, float]:
    """Return the seconds that one step takes for a run on each of `sets`, and those of the set-up."""
    recipe = get_recipe(name).with_settings(augment=sets[0])
    members = [Member(seed, named(each), initial_network(recipe, seed, 10)) for seed, each in enumerate(sets)]
    shared = {"train": data.train, "class_count": 10, "side_px": named(sets[0]).side, "total_steps": 10**6}
    began = time.perf_counter()
    engine = stacked.engine_for(
        TrainingJob(recipe=recipe, members=tuple(members), device=find_device("cuda"), **shared)
    )
    engine.advance(0, 32)
    ready = time.perf_counter()
    engine.advance(32, 64)
    steps = max(32, round(32 * seconds / (time.perf_counter() - ready)))
    start = time.perf_counter()
    engine.advance(64, 64 + steps)
    return (time.perf_counter() - start) / steps, ready - began


def check(data: Dataset, seconds: float) -> Iterator[Line]:
    """Run the tests that compare the card with the CPU, and stop if one fails."""
    tests = Path(__file__).resolve().parent.parent / "tests" / "training" / "stacked"
    subprocess.run([sys.executable, "-m", "pytest", "-q", tests], stdout=sys.stderr, check=True)
    yield {"check": "passed"}


def stacks(data: Dataset, seconds: float) -> Iterator[Line]:
    """Time 60 runs, spread over the paper's eight 28-pixel sets, beside one plain run with no augmentation."""
    sets = [name for name in PAPER_SETS if not named(name).centered]
    for name, plain_name, target in STACKS:
        batch = get_recipe(name).batch_size
        graphed = plain_torch.throughput(plain_name, batch, "cuda", True, seconds)
        step, setup = time_stack(name, [sets[run % len(sets)] for run in range(STACKED_RUNS)], data, seconds)
        rate = STACKED_RUNS * batch / step
        yield {
            "stack": f"{plain_name}, batch {batch}",
            "graphed_samples_per_second": round(graphed),
            "alone_samples_per_second": round(batch / time_stack(name, ["rotation-elastic"], data, seconds / 2)[0]),
            "stacked_samples_per_second": round(rate),
            "times_graphed": round(rate / graphed, 1),
            "target": target,
            "setup_seconds": round(setup, 1),
        }


def fast(data: Dataset, seconds: float) -> Iterator[Line]:
    """Train each seed alone, beside the baseline."""
    baselines = [plain_torch.one_epoch("cuda") for _ in SEEDS]
    runs = [next(train_runs([Run(get_recipe("fast"), seed)], data, device="cuda")) for seed in SEEDS]
    baseline_seconds = statistics.median(baseline["train_seconds"] for baseline in baselines)
    train_seconds = statistics.median(run.train_seconds for run in runs)
    yield {
        "fast_seconds": round(train_seconds, 4),
        "baseline_seconds": baseline_seconds,
        "times_faster": round(baseline_seconds / train_seconds, 1),
        "target": 10,
        "fast_accuracy_pct": round(100 * statistics.mean(run.test_accuracy for run in runs), 3),
        "baseline_accuracy_pct": round(statistics.mean(baseline["accuracy"] for baseline in baselines), 3),
        "setup_seconds": [round(run.setup_seconds, 2) for run in runs],
    }


def tabik(data: Dataset, seconds: float) -> Iterator[Line]:
    """Estimate all 360 trainings: time a slice of each stack that the study makes, and scale it to the budget."""
    total_seconds = total_setup = 0.0
    for name in TABIK_RECIPES:
        groups = defaultdict(list)
        for each in PAPER_SETS:
            groups[named(each).side, get_recipe(name).total_steps(named(each).size(len(data.train)))] += [each] * 5
        for (side_px, steps), sets in groups.items():
            step, setup = time_stack(name, sets, data, seconds / 4)
            total_seconds, total_setup = total_seconds + step * steps, total_setup + setup
            stack = {"tabik": name, "side_px": side_px, "runs": len(sets), "steps": steps}
            yield stack | {"step_microseconds": round(step * 1e6), "estimated_seconds": round(step * steps)}
    yield {"tabik": "all", "estimated_minutes": round(total_seconds / 60, 1), "setup_seconds": round(total_setup)}


def pooling_free(data: Dataset, seconds: float) -> Iterator[Line]:
    """Score the final weights of each seed, and the sum of them all."""
    scores, accuracies = [], []
    for run in train_runs(
        [Run(get_recipe("pooling-free"), seed) for seed in SEEDS], data, protocol="paper", device="cuda"
    ):
        scores.append(run.test_scores)
        accuracies.append(run.test_accuracy)
        yield {"seed": run.run.seed, "accuracy_pct": 100 * run.test_accuracy, "seconds": round(run.train_seconds)}
    joined = float((combine(scores, "sum").argmax(1) == data.test.labels).mean())
    yield {"mean_accuracy_pct": 100 * statistics.mean(accuracies), "ensemble_accuracy_pct": 100 * joined}


PARTS = {part.__name__.replace("_", "-"): part for part in (check, stacks, fast, tabik, pooling_free)}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seconds", type=float, default=2, help="how long to time each rate")
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)!r}")
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU here")
    torch.backends.cudnn.benchmark = True  # as the baseline's own command sets it
    print(json.dumps({"gpu": torch.cuda.get_device_name(), "torch": torch.__version__}), flush=True)
    data = load_dataset("mnist")
    for name in options.parts or ("check", "stacks", "fast", "tabik"):
        for line in PARTS[name](data, options.seconds):
            print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
