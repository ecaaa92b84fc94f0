"""A study's folder, with a file in runs/ for each finished run. Each names its plan, so none can be mixed up."""

import json
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from inkdigit.core.errors import InkdigitError, UsageError, check_version
from inkdigit.core.files import replacing, write_atomically
from inkdigit.studies.plan import Plan

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class RunRecord:
    """A finished run. `facts` are plain JSON values: its settings, accuracies, times, curves and versions."""

    name: str
    model: str
    variant: str
    seed: int
    facts: dict[str, Any]

    @property
    def identity(self) -> str:
        """That of the trial, when it was run."""
        return str(self.facts.get("identity", ""))

    @property
    def diverged(self) -> bool:
        """Whether its loss stopped being finite. Such a run is not trained again, and counts in no mean."""
        losses = self.facts.get("curves", {}).get("train_loss", [])
        return bool(self.facts.get("diverged")) or not np.isfinite(losses).all()


@dataclass(frozen=True, eq=False)
class Finished:
    """What a worker sends back: the record, the class scores `validation` and `test`, and a model file if asked."""

    record: RunRecord
    arrays: dict[str, NDArray[np.float32]]
    model: bytes | None


class RunStore:
    """The folder of one plan. Runs of the same plan from another machine can be copied into its runs/."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        """Open the folder, which must be new, empty or hold runs of this plan."""
        self.folder, self.plan = folder, plan
        # A name that starts with a dot is not the user's, or is half of a file, left by a kill.
        self.records = {path.stem: self._load(path) for path in sorted(folder.glob("runs/[!.]*.npz"))}
        if not self.records and any(
            path.name not in ("runs", "checkpoints", "models") for path in folder.glob("[!.]*")
        ):
            raise UsageError(f"{folder} has other files in it; choose a new or empty folder")
        (folder / "runs").mkdir(parents=True, exist_ok=True)

    def runs(self, model: str, variant: str = "original") -> list[RunRecord]:
        """Return the stored runs of one cell that did not diverge, in the order of their seeds."""
        found = [record for record in self.records.values() if (record.model, record.variant) == (model, variant)]
        return sorted((record for record in found if not record.diverged), key=lambda record: record.seed)

    def array(self, record: RunRecord, name: str) -> NDArray[np.float32]:
        """Return one of a run's arrays."""
        return _read(self._path(record), name)

    def save(self, finished: Finished) -> None:
        """Store a run atomically. Storing it again replaces it, so no row can repeat."""
        record = finished.record
        if finished.model is not None:
            write_atomically(self.folder / "models" / f"{record.name}.onnx", finished.model)
        text = json.dumps({"format_version": FORMAT_VERSION, "plan": asdict(self.plan), **asdict(record)})
        with replacing(self._path(record)) as scratch:
            np.savez_compressed(scratch, allow_pickle=False, record=np.bytes_(text), **finished.arrays)
        self.records[record.name] = record

    def _path(self, record: RunRecord) -> Path:
        return self.folder / "runs" / f"{record.name}.npz"

    def _load(self, path: Path) -> RunRecord:
        try:
            stored = json.loads(_read(path, "record").tobytes())
            check_version(path, stored.pop("format_version"), FORMAT_VERSION)
            plan, record = Plan(**stored.pop("plan")), RunRecord(**stored)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise _damaged(path) from error
        if plan != self.plan:
            raise UsageError(f"{path} is a run of `study {plan}`; repeat those options, or choose another folder")
        if record.name != path.stem:
            raise InkdigitError(f"{path} is a copy of the run {record.name}; move it out of the folder")
        return record


def _read(path: Path, name: str) -> NDArray[Any]:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return np.asarray(arrays[name])
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error) as error:
        raise _damaged(path) from error


def _damaged(path: Path) -> InkdigitError:
    return InkdigitError(f"{path} is damaged; delete it, and the study will train it again")
