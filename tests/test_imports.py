"""Imports run one way: each part may use only those before it."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import inkdigit

ROOT = Path(inkdigit.__file__).parent
READING = ["core", "reading", "forms", "review"]
TRAINING = ["datasets", "augment", "evaluation", "models", "training", "studies", "reader_training"]
FOR_TRAINING_ONLY = {"inkdigit.core.jit", "inkdigit.core.graphs"}
ORDER = [*READING, *TRAINING, "cli"]
HEAVY = {"torch", "numba", "onnx", "scipy", "sklearn", "matplotlib"}
MODULES = {".".join(("inkdigit", *file.relative_to(ROOT).with_suffix("").parts)): file for file in ROOT.rglob("*.py")}


def imported(file, *, at_start_only=False):
    tree = ast.parse(file.read_text(encoding="utf-8"))
    for node in tree.body if at_start_only else ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(name):
    return name.split(".")[1]


def test_each_part_imports_only_earlier_ones():
    for module, file in MODULES.items():
        if file.name == "__main__.py" or module == "inkdigit.__init__":  # entry points stand above everything
            continue
        used = {part_of(name) for name in imported(file) if name.startswith("inkdigit.")} - {"__version__"}
        assert used <= set(ORDER[: ORDER.index(part_of(module)) + 1]), module


def test_no_modules_import_each_other_in_a_circle():
    needs = {
        module: {name if name in MODULES else name.rpartition(".")[0] for name in imported(file)}
        for module, file in MODULES.items()
    }
    assert set(TopologicalSorter(needs).static_order()) >= set(MODULES)


def test_the_reading_half_needs_no_training_library():
    for module, file in MODULES.items():
        if part_of(module) in READING and module not in FOR_TRAINING_ONLY:
            assert not HEAVY & {name.split(".")[0] for name in imported(file, at_start_only=True)}, module


def test_nothing_uses_pickle():
    for module, file in MODULES.items():
        assert not {"pickle", "joblib"} & {name.split(".")[0] for name in imported(file)}, module
        assert "torch.load(" not in file.read_text(encoding="utf-8"), module


def run_without(libraries, *arguments):
    """Run the command as if the libraries were not installed."""
    program = f"import sys; sys.modules.update(dict.fromkeys({sorted(libraries)})); import inkdigit.cli as c; c.main()"
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=False)


def test_help_loads_no_large_library():
    done = run_without(HEAVY | {"numpy", "cv2", "onnxruntime", "PIL", "flask"}, "--help")
    assert done.returncode == 0
    assert all(name in done.stdout for name in ("read", "review", "tune", "train", "evaluate", "ensemble", "study"))


@pytest.mark.parametrize(
    "arguments", ["train fast --out never.onnx", "tune . --out never.onnx", "study tabik --out never"]
)
def test_a_command_without_its_extra_says_what_to_install(arguments):
    done = run_without(HEAVY, *arguments.split())
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert "[train]" in done.stderr


def test_recipes_are_listed_without_the_training_extra():
    assert "dropconnect-wan" in run_without(HEAVY, "list").stdout
    assert "batch_size" in run_without(HEAVY, "list", "highway").stdout
