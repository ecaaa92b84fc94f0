"""Runs each benchmark beside its baseline, on this machine, in one go.

    python benchmarks/run.py [LINE...] [--peer PYTHON] [--data FOLDER]

With no LINE it runs every CPU line, `gpu` if there is one, and `reading` if --data is given. Use an idle machine.
Each training run is a fresh `inkdigit train`. Its time covers building the network, augmentation and every step.
Set-up (imports, data, loading or compiling kernels) is reported apart. Each line of output is one JSON object.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from inkdigit.augment import named
from inkdigit.augment.cpu import samples
from inkdigit.datasets import load_dataset

HERE = Path(__file__).parent
Line = dict[str, Any]


def output_of(*command: object, **environment: str) -> Line:
    """Run a command that prints one JSON object, and add its time from start to exit."""
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return json.loads(done.stdout) | {"wall_seconds": time.perf_counter() - start}


def train(recipe: str, *options: object, **environment: str) -> Line:
    with tempfile.TemporaryDirectory() as folder:
        command = sys.executable, "-m", "inkdigit", "train", recipe, "--out", Path(folder) / "model.onnx"
        return output_of(*command, "--device", "cpu", "--json", *options, **environment)


@cache
def one_epoch() -> Line:
    return output_of(sys.executable, HERE / "plain_torch.py", "one-epoch")


def race(recipe: str, seeds: int, accuracy_pct: float, time_ratio: float, options: argparse.Namespace) -> Line:
    """Train to the end with several seeds. The target is a mean accuracy within so many times the baseline's time."""
    train(recipe, "--steps", 1)  # compiles the kernels, as only the first run after installing does
    baseline = one_epoch()
    runs = [train(recipe, "--seed", seed) for seed in options.seeds or range(seeds)]
    accuracies = [round(100 * run["test_accuracy"], 2) for run in runs]
    seconds, wall_seconds = (statistics.mean(run[name] for run in runs) for name in ("train_seconds", "wall_seconds"))
    return {
        "baseline_seconds": baseline["train_seconds"],
        "baseline_accuracy_pct": baseline["accuracy"],
        "seconds": round(seconds, 2),
        "time_ratio": round(seconds / baseline["train_seconds"], 3),
        "baseline_wall_seconds": round(baseline["wall_seconds"], 2),
        "wall_seconds": round(wall_seconds, 2),
        "times_faster_from_start_to_exit": round(baseline["wall_seconds"] / wall_seconds, 2),
        "accuracies_pct": accuracies,
        "mean_accuracy_pct": round(statistics.mean(accuracies), 3),
        "setup_seconds": round(statistics.median(run["setup_seconds"] for run in runs), 1),
        "target": f"{accuracy_pct}% in {time_ratio} times the baseline's time",
        "met": statistics.mean(accuracies) >= accuracy_pct and seconds <= time_ratio * baseline["train_seconds"],
    }


def compared(rate: float, baseline_rate: float, target: float) -> Line:
    return {
        "baseline_per_second": round(baseline_rate),
        "per_second": round(rate),
        "times": round(rate / baseline_rate, 1),
        "target": f"{target} times",
        "met": rate >= target * baseline_rate,
    }


def throughput(recipe: str, steps: int, augment: str, target: float, options: argparse.Namespace) -> Line:
    """Compare samples a second. The baseline never augments."""
    baseline = output_of(sys.executable, HERE / "plain_torch.py", recipe, "--seconds", options.seconds)
    own = f"{HERE / 'tutorial_networks.py'}:{recipe}" if recipe[0].isupper() else recipe
    run = train(own, "--steps", steps, "--augment", augment)
    line = compared(run["samples_seen"] / run["train_seconds"], baseline["samples_per_second"], target)
    return {"augment": augment, "engine": run["engine"], "setup_seconds": round(run["setup_seconds"], 1)} | line


def warp(options: argparse.Namespace) -> Line:
    """Compare affine plus elastic warps on one core."""
    images, augmentation = load_dataset("mnist").train.images, named("affine-elastic", "simard")
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "images.npy", images)
        peer = options.peer or sys.executable, HERE / "peer_warp.py", Path(folder) / "images.npy", options.seconds
        baseline = output_of(*peer, OMP_NUM_THREADS="1")
    with threadpool_limits(1):
        samples(augmentation, images, np.arange(1), seed=0)
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < options.seconds:
            count += len(samples(augmentation, images, np.arange(count, count + 1024), seed=0))
        rate = count / (time.perf_counter() - start)
    return {"albumentations": baseline["version"]} | compared(rate, baseline["images_per_second"], 20)


def compilation(_: argparse.Namespace) -> Line:
    """Report the set-up of the first `fast` run after installing, and of later ones."""
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = (train("fast", "--steps", 1, NUMBA_CACHE_DIR=folder)["setup_seconds"] for _ in range(2))
    return {"first_setup_seconds": round(cold, 1), "later_setup_seconds": round(warm, 1)}


CPU_LINES = {
    "compilation": compilation,
    "fast": partial(race, "fast", 5, 99.0, 0.125),
    "lenet": partial(throughput, "lenet", 800, "rotation-elastic", 2.5),
    "network3": partial(throughput, "network3", 3000, "original", 2.5),
    "dropconnect": partial(throughput, "dropconnect", 250, "original", 10),
    "highway": partial(throughput, "highway", 20, "original", 2.5),
    "own-lenet": partial(throughput, "LeNet", 400, "original", 2),
    "own-example": partial(throughput, "Example", 120, "original", 2),
    "own-hogwild": partial(throughput, "Hogwild", 1200, "original", 2),
    "own-convnet": partial(throughput, "ConvNet", 400, "original", 2),
    "warp": warp,
    "balanced": partial(race, "balanced", 3, 99.6, 4.6),
}


def main() -> None:
    names = [*CPU_LINES, "gpu", "reading"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lines", nargs="*", metavar="LINE", help=", ".join(names))
    parser.add_argument("--peer", metavar="PYTHON", help="an interpreter that has Albumentations and RapidOCR")
    parser.add_argument("--data", metavar="FOLDER", help="the labelled folders that reading.py names")
    parser.add_argument("--seeds", type=int, nargs="+", help="for fast and balanced, in place of 0, 1, ...")
    parser.add_argument("--seconds", type=float, default=4, help="how long to time each baseline's rate")
    options = parser.parse_args()
    lines = options.lines or [*CPU_LINES, *["gpu"] * torch.cuda.is_available(), *["reading"] * bool(options.data)]
    if unknown := set(lines) - set(names):
        parser.error(f"there is no line {min(unknown)!r}; choose from {', '.join(names)}")
    if "reading" in lines and not options.data:
        parser.error("reading needs --data")
    if "warp" in lines and not options.peer and not find_spec("albumentations"):
        parser.error("warp needs Albumentations: install it, or name an interpreter that has it with --peer")

    machine = {"machine": platform.machine(), "threads": torch.get_num_threads(), "python": platform.python_version()}
    print(json.dumps(machine | {name: version(name) for name in ("inkdigit", "torch", "numba")}), flush=True)
    for name in lines:
        if name in CPU_LINES:
            print(json.dumps({"line": name} | CPU_LINES[name](options)), flush=True)
        else:
            arguments = [options.data, *["--peer", options.peer] * bool(options.peer)] if name == "reading" else []
            if subprocess.run([sys.executable, HERE / f"{name}.py", *arguments]).returncode:
                sys.exit(1)


if __name__ == "__main__":
    main()
