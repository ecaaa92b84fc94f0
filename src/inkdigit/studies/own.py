"""A user's own study: a TOML file that names data, networks, training sets, settings and seeds."""

import hashlib
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from inkdigit.augment import ELASTIC_MODES, SET_NAMES, Augmentation, Warp
from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.tables import read_text
from inkdigit.datasets import Dataset, load_dataset
from inkdigit.models import Recipe
from inkdigit.models.custom.files import is_reference, source_digest
from inkdigit.studies.own_report import report
from inkdigit.studies.plan import Trial
from inkdigit.studies.study import Study
from inkdigit.training.api import adjusted, unseen_at_start

MAX_CELLS = 2000
MAX_FILE_BYTES = 10**6
# Each key with its type, and its value if it is left out.
KEYS: dict[str, tuple[type, Any]] = {
    "title": (str, ""),
    "data": (str, "mnist"),
    "networks": (list, []),
    "sets": (list, []),
    "seeds": (int, 5),
    "curves": (int, 0),
    "settings": (dict, {}),
    "warps": (dict, {}),
}


def load_study(file: Path) -> tuple[Study, Dataset]:
    """Return the study in a file, and its data. Paths in the file start from its folder."""
    try:
        return _study(file, _keys(tomllib.loads(read_text(file, MAX_FILE_BYTES))))
    except tomllib.TOMLDecodeError as error:
        raise InkdigitError(f"{file.name} is not valid TOML: {error}") from error
    except UsageError as error:
        raise UsageError(f"{file.name}: {error}") from error


def _keys(stated: dict[str, Any]) -> dict[str, Any]:
    keys = {name: usual for name, (_, usual) in KEYS.items()}
    for name, value in stated.items():
        if name not in KEYS:
            raise UsageError(f"there is no key {name!r}; choose from {', '.join(KEYS)}")
        kind = KEYS[name][0]
        keys[name] = [value] if kind is list and isinstance(value, str) else value
        if type(keys[name]) is not kind or (kind is int and not 0 <= value <= 1000):
            wanted = {str: "text", list: "a list", int: "a whole number from 0 to 1,000", dict: "a table"}[kind]
            raise UsageError(f"{name} must be {wanted}")
    if not keys["networks"]:
        raise UsageError('name at least one network, as in networks = ["fast", "mynet.py:Net"]')
    return keys


def _study(file: Path, keys: dict[str, Any]) -> tuple[Study, Dataset]:
    own_sets = {name: _augmentation(name, warp) for name, warp in keys["warps"].items()}
    sets = [own_sets.get(name) or _located(name, file) for name in map(str, keys["sets"])]
    cells: list[Trial] = []
    for network in keys["networks"]:
        cells += _cells(network, sets, keys, file, MAX_CELLS - len(cells))
    if twice := [name for name, count in Counter(cell.name.casefold() for cell in cells).items() if count > 1]:
        raise UsageError(f"the grid has {twice[0].removesuffix('_seed0')} twice; give each network a `name` of its own")
    data = load_dataset("mnist" if keys["data"] == "mnist" else str(file.parent / keys["data"]))
    data = unseen_at_start([cell.recipe for cell in cells], data)
    fingerprints = [split.fingerprint for split in (*data.learnt_from, data.test)]
    cells = [replace(cell, identity=_digest(cell.identity, data.classes, fingerprints)) for cell in cells]
    tables = [keys["settings"], *(network for network in keys["networks"] if isinstance(network, dict))]
    axes = {name for table in tables for name, value in table.items() if isinstance(value, list)}
    title = keys["title"] or f"{file.stem}: a study on {data.name}"
    fixed = frozenset(axes | {"augment", "init"})
    return Study(title, lambda _: iter(cells), partial(report, cells), seeds=keys["seeds"], fixed=fixed), data


def _cells(network: Any, sets: list[Any], keys: dict[str, Any], file: Path, room: int) -> Iterator[Trial]:
    """Yield a trial for each set and each combination of the settings that are lists."""
    own = dict(network) if isinstance(network, dict) else {"recipe": network}
    if not isinstance(source := own.pop("recipe", None), str):
        raise UsageError('a network is a name, or a table such as { recipe = "fast", hidden = 64 }')
    model = _file_safe(str(own.pop("name", source.rpartition(":")[2])))
    budget = {"steps", "epochs"} if own.keys() & {"steps", "epochs"} else set()  # its own replaces the common one
    settings = {name: value for name, value in keys["settings"].items() if name not in budget} | own
    if "augment" in settings:
        raise UsageError("name the training sets in `sets`, not in the setting `augment`")
    axes = {name: values for name, values in settings.items() if isinstance(values, list)}
    if not 0 < max(1, len(sets)) * prod(map(len, axes.values())) <= room:
        raise UsageError(f"a list of values is empty, or the grid has more cells than the limit of {MAX_CELLS:,}")
    source = _located(source, file)
    for chosen_set, values in product(sets or [None], product(*axes.values())):
        chosen = settings | dict(zip(axes, values, strict=True))
        if "init" in chosen and chosen["init"] != "none":
            chosen["init"] = str(file.parent / str(chosen["init"]))
        recipe = adjusted(source, chosen, augment=chosen_set)
        parts = [recipe.augmentation().name, *(f"{name}={value}" for name, value in zip(axes, values, strict=True))]
        yield Trial(
            model,
            _file_safe(",".join(parts)),
            recipe,
            curve_points=keys["curves"],
            identity=_identity(recipe, source, keys["curves"]),
        )


def _augmentation(name: str, stated: Any) -> Augmentation:
    if name in SET_NAMES:
        raise UsageError(f"{name!r} is the name of a built-in set; give your warp another")
    known = [field.name for field in fields(Warp)]
    if not isinstance(stated, dict) or stated.keys() - set(known):
        raise UsageError(f"warps.{name} must be a table with some of {', '.join(known)}")
    numbers = {key: value for key, value in stated.items() if key != "elastic"}
    if not all(isinstance(value, int | float) for value in numbers.values()) or stated.get("elastic") not in (
        None,
        *ELASTIC_MODES,
    ):
        raise UsageError(f"warps.{name} takes numbers, and for elastic one of {', '.join(ELASTIC_MODES)}")
    return Augmentation.random(name, Warp(**numbers, elastic=ELASTIC_MODES.get(stated.get("elastic", ""))))


def _located(name: str, file: Path) -> str:
    return str(file.parent / name) if is_reference(name) else name


def _identity(recipe: Recipe, source: str, curve_points: int) -> str:
    """Return a digest of what shapes a cell's runs, in which no path counts, so that a study's folder can move."""
    settings = recipe.settings()
    if (init := settings.pop("init", None)) and not Path(init).is_file():
        raise UsageError(f"there is no model file {init}")
    start = hashlib.sha256(Path(init).read_bytes()).hexdigest() if init else ""
    code = source_digest(source) if is_reference(source) else source
    return _digest(sorted(settings.items()), recipe.augmentation(), start, code, curve_points)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _file_safe(name: str) -> str:
    """Return a name that every file system takes, and that no spreadsheet takes for a formula."""
    safe = re.sub(r"^\W|[^\w=,.+-]", "_", re.sub(r"[\[\] ]", "", name)) or "_"
    return safe if len(safe.encode()) <= 100 else f"{safe.encode()[:90].decode(errors='ignore')}~{_digest(name)[:8]}"
