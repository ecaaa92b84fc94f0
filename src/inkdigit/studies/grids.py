"""Finds the study that a plan names, and the part of it that is to run. A worker finds the very same."""

import secrets
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from inkdigit.core.errors import UsageError
from inkdigit.datasets import Dataset
from inkdigit.studies import adate, mohapatra, shima, tabik
from inkdigit.studies.own import load_study
from inkdigit.studies.plan import Plan, Trial, study_data
from inkdigit.studies.study import Study, select

STUDIES = {"tabik": tabik.STUDY, "adate": adate.STUDY, "shima": shima.STUDY, "mohapatra": mohapatra.STUDY}


@dataclass(frozen=True, eq=False)
class Selection:
    """What was asked for, as plain values. A user's classes cannot be sent to a worker, but their file's name can."""

    plan: Plan
    file: Path | None  # of a user's own study
    images: tuple[int, int] | None  # how much of MNIST a paper's study takes, if not all
    models: tuple[str, ...]
    sets: tuple[str, ...]
    seeds: int | None
    # A cluster's workers outlive a command, and must not keep files that have changed since.
    command: str = field(default_factory=lambda: secrets.token_hex(8))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selection) and self.command == other.command

    def __hash__(self) -> int:
        return hash(self.command)


class Loaded(NamedTuple):
    """A grid's study, trials and data."""

    study: Study
    trials: list[Trial]
    data: Dataset


@lru_cache(maxsize=1)
def load_grid(grid: Selection) -> Loaded:
    """Return what `grid` names."""
    if grid.file is None and grid.plan.study not in STUDIES:
        raise UsageError(f"there is no study {grid.plan.study!r}; choose from {', '.join(STUDIES)}, or a .toml file")
    study, data = load_study(grid.file) if grid.file else (STUDIES[grid.plan.study], None)
    trials = select(study, grid.plan, grid.models, grid.sets, grid.seeds)
    return Loaded(study, trials, data or study_data(grid.images))
