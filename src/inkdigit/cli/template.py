"""`inkdigit template`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Five or more filled sheets, or a folder of them.")],
    out: Annotated[Path, Option(metavar="FORM.toml", help="Write the template here, and its pictures beside it.")],
    model: Annotated[Path | None, Option(metavar="FILE", help="A model from `train`, `tune` or `ensemble`.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a template of that name.")] = False,
) -> None:
    """Learn a form's template from a pile of filled sheets."""
    from inkdigit.forms.learning.learnt import files_for, learn_template
    from inkdigit.reading.batches.worker import ignore_decoder_warnings
    from inkdigit.reading.reader import Reader
    from inkdigit.reading.writers import printable

    ignore_decoder_warnings()
    _, _, picture = files_for(out, overwrite=overwrite)
    learnt = learn_template(paths, Reader(model))
    learnt.save(out, overwrite=overwrite)
    looked_at = len(learnt.sheets) + len(learnt.other_pages)
    sample = f", among {looked_at} of the {learnt.page_count:,} pages" if looked_at < learnt.page_count else ""
    print(f"Learnt from {len(learnt.sheets)} sheets{sample}:")
    for entry in learnt.fields:
        cells = f", {entry.get('rows', 1)} by {entry.get('columns', 1)}" if {"rows", "columns"} & entry.keys() else ""
        print(f"  {entry['name']}: {entry.get('type', 'any number')}{cells}")
    for entry in learnt.sums:
        if "each_row_of" in entry:
            print(f"  each row of {entry['each_row_of']} adds up to its last cell")
        elif "each_column_of" in entry:
            print(f"  each column of {entry['each_column_of']} adds up to its last cell")
        else:
            print(f"  {entry['equals']} is the sum of {', '.join(entry['parts'])}")
    for name, reason in learnt.other_pages:
        print(printable(f"Left out {name}: {reason}"))
    print(printable(f"Wrote {out}. Look at {picture} to check it."))
