"""What a review yields: the corrected table, and a labelled folder for `inkdigit tune`."""

import csv
import re
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from inkdigit.core.errors import InkdigitError, UsageError
from inkdigit.core.files import check_output
from inkdigit.core.pool import open_pool
from inkdigit.reading.arrangement import Rows
from inkdigit.reading.results import Result
from inkdigit.review.geometry import Patch
from inkdigit.review.headings import named_grids
from inkdigit.review.job import Job
from inkdigit.review.pictures import as_png, cut

# A number, nothing or "?". Notes such as "absent" belong in the table, but would teach the reader nothing.
_LABEL = re.compile(r"[0-9.,'/:½¼¾-]*|\?")


class Labelled(NamedTuple):
    """How many checked rows became crops, and how many had no picture, no box or no number."""

    crops: int
    left_out: int


def export_table(job: Job, path: Path, rows: Rows = "field", *, overwrite: bool = False) -> None:
    """Write the corrected table, in the format that the suffix of `path` names."""
    from inkdigit.reading.writers import (
        format_for,
        write_results,
        write_table,
    )  # slow to import, and the page opens without it

    if path.exists():
        inputs = {job.path, job.store.path, *map(job.files.path, {result.file for result in job.results})}
        inputs.update(path for form in job.rulebook.loaded.forms.values() for path in form.lists)
        if any(source.is_file() and source.samefile(path) for source in inputs):
            raise UsageError(f"{path} is an input of this review; choose another name")
    check_output(path, overwrite=overwrite)
    if format_for(path) == "text":
        raise UsageError(f"the name of a table ends in .csv, .xlsx or .json, unlike {path}")
    if rows == "grid":
        write_table(named_grids(job), path, format_for(path))
    else:
        write_results(_with_every_added_field(job) if rows == "sheet" else job.rows(), path, rows=rows)


def export_labelled(job: Job, folder: Path) -> Labelled:
    """Make `folder`, with a crop of each row that a person has checked, and their labels.csv."""
    if folder.exists():
        raise UsageError(f"{folder} exists; choose a new name for the labelled folder")
    entries = map(job.entry, range(len(job.ledger.rows)))
    checked = {position: one.corrected() for position, one in enumerate(entries) if one.state == "checked"}
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".labelled-") as scratch:
        draft = Path(scratch, "folder")
        draft.mkdir()

        def write_crop(position: int) -> str:
            """Return why the crop could not be written, or "" if it was."""
            row = checked[position]
            if row.box is None or row.status == "word" or not _LABEL.fullmatch(row.text):
                return "no checked row has both a box and a number"
            try:
                crop = cut(job.page(position), Patch.of(row))
            except InkdigitError as error:
                return str(error)
            (draft / _crop_name(position)).write_bytes(as_png(crop))
            return ""

        with open_pool() as pool:
            causes = dict(zip(checked, pool.map_in_order(write_crop, checked), strict=True))
        labels = [(_crop_name(position), row.text) for position, row in checked.items() if not causes[position]]
        if not labels:
            raise InkdigitError(f"there is nothing to label: {next(iter(causes.values()), 'no row has been checked')}")
        with (draft / "labels.csv").open("w", encoding="utf-8", newline="") as table:
            csv.writer(table).writerows([("file", "text"), *labels])
        draft.rename(folder)
    return Labelled(len(labels), len(checked) - len(labels))


def export_new_labelled(job: Job) -> tuple[Path, Labelled]:
    """Make a labelled folder beside the corrections, under a name that is free."""
    names = (f"{job.path.stem}-labelled" + (f"-{number}" if number > 1 else "") for number in count(1))
    folder = next(folder for name in names if not (folder := job.store.path.absolute().with_name(name)).exists())
    return folder, export_labelled(job, folder)


def _with_every_added_field(job: Job) -> list[Result]:
    """A number that was added to one sheet of a form makes a column, which is empty for the other sheets."""
    added = dict.fromkeys(job.row(at).field for at in job.ledger.keys if not job.entry(at).is_deleted)
    rows = []
    for sheet in map(job.sheet_rows, job.ledger.sheets):
        first, names = sheet[0], {row.field for row in sheet}
        empty = Result(file=first.file, page=first.page, form=first.form, status="blank", confidence=1.0)
        rows += [*sheet, *(replace(empty, field=name) for name in added if name and first.field and name not in names)]
    return rows


def _crop_name(position: int) -> str:
    return f"{position + 1:06}.png"
