"""`inkdigit review`: read scans and check their results in the browser, and export what was corrected."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkdigit.core.errors import UsageError

if TYPE_CHECKING:
    from inkdigit.review.job import Job
    from inkdigit.review.pile import Pile

_Rows = Literal["field", "sheet", "grid"]
_EXPORT = "Export, without opening the page"


def command(
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SCANS|RESULTS]",
            help="A folder of scans or a PDF to read, or results from `inkdigit read`. Or drop scans on the page.",
        ),
    ] = None,
    pictures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder in which `read` ran, if the pictures are not found.")
    ] = None,
    corrections: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where corrections are kept. Default: beside the results.")
    ] = None,
    template: Annotated[
        Path | None, typer.Option(metavar="FORM.toml", help="A template to read and check with, or to draw or edit.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="The model to read with.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The local port; 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the corrected table: .csv, .xlsx or .json.", rich_help_panel=_EXPORT),
    ] = None,
    rows: Annotated[
        _Rows,
        typer.Option(help="What a row of the table holds, as in `read`.", rich_help_panel=_EXPORT),
    ] = "field",
    labelled: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Make a folder of the checked crops for `tune`.", rich_help_panel=_EXPORT),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier table.", rich_help_panel=_EXPORT)
    ] = False,
) -> None:
    """Read scans, check and mend the results, and export them, on a local web page."""
    # Opening makes many objects and no garbage; at the default threshold, looking for some takes a tenth of the time.
    gc.set_threshold(200_000)
    from inkdigit.review.job import Job
    from inkdigit.review.pile import Pile
    from inkdigit.review.uploads import is_named_as_scan

    subject: Job | Pile | None = None
    if source and (source.is_dir() or (source.is_file() and is_named_as_scan(source.name))):
        if pictures or corrections:
            raise UsageError("--pictures and --corrections go with a results file; a job of scans keeps its own")
        subject = Pile(source, template=template if template and template.exists() else None, model=model)
    elif source:
        subject = Job(source, corrections=corrections, pictures=pictures, template=template)
    if not (export or labelled):
        _serve(subject, template, model, port, browser)
    elif subject is None:
        raise UsageError("name the results to export, as in `inkdigit review results.csv --export checked.xlsx`")
    else:
        _export(subject.read_to_the_end() if isinstance(subject, Pile) else subject, export, rows, labelled, overwrite)


def _export(job: "Job", table: Path | None, rows: _Rows, labelled: Path | None, overwrite: bool) -> None:
    from inkdigit.reading.writers import printable
    from inkdigit.review.export import export_labelled, export_table

    for correction in job.ledger.unapplied():
        _say(printable(f"No longer applies, and stays in {job.store.path.name}: {correction.describe()}"))
    if table:
        export_table(job, table, rows, overwrite=overwrite)
        corrected = job.rows()
        for finding in job.checker.findings(corrected):
            _say(printable(finding))
        _say(f"Wrote {table}. Results still to check: {len(list(job.to_check())):,} of {len(corrected):,}.")
    if labelled:
        crops, left_out = export_labelled(job, labelled)
        rest = f" Left out for want of a picture, a box or a number: {left_out:,}." if left_out else ""
        _say(f"Wrote {labelled}. Labelled crops: {crops:,}.{rest}")


def _serve(subject: "Job | Pile | None", template: Path | None, model: Path | None, port: int, browser: bool) -> None:
    import threading
    import webbrowser

    from inkdigit.review.workspace import Workspace

    workspace = Workspace(subject, template=template, model=model)
    if job := workspace.job:
        threading.Thread(target=job.decode_first_page, daemon=True).start()  # on another core while Flask loads

    from inkdigit.review.server import Server

    server = Server(workspace, port)
    print(server.url, flush=True)
    kept_in = workspace.pile.folder if workspace.pile else job and job.store.path
    _say(f"Each correction is saved at once in {kept_in}. Ctrl-C stops." if kept_in else "Ctrl-C stops.")
    if workspace.pile:
        workspace.pile.read()
    if browser:
        # Some browsers hold the caller until they close.
        threading.Thread(target=webbrowser.open, args=(server.single_use_url,), daemon=True).start()
    try:
        server.run()
    finally:
        workspace.close()


def _say(message: str) -> None:
    print(message, file=sys.stderr)
