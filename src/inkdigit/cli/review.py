"""`inkdigit review`: check results in the browser, and export what was corrected."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkdigit.core.errors import UsageError

if TYPE_CHECKING:
    from inkdigit.review.job import Job

_EXPORT = "Export, without opening the page"


def command(
    results: Annotated[
        Path | None,
        typer.Argument(help="CSV or JSON from `inkdigit read`. Leave it out to draw a template or try the reader."),
    ] = None,
    pictures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder in which `read` ran, if the pictures are not found.")
    ] = None,
    corrections: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where corrections are kept. Default: beside the results.")
    ] = None,
    template: Annotated[Path | None, typer.Option(metavar="FORM.toml", help="A template to draw or edit.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="The model to try pictures with.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The local port; 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the corrected table: .csv, .xlsx or .json.", rich_help_panel=_EXPORT),
    ] = None,
    rows: Annotated[
        Literal["field", "sheet", "grid"],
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
    """Check unsure results, draw a template or try the reader, on a local web page."""
    # Opening makes many objects and no garbage; at the default threshold, looking for some takes a tenth of the time.
    gc.set_threshold(200_000)
    from inkdigit.review.job import Job

    job = Job(results, corrections=corrections, pictures=pictures) if results else None
    if job and job.set_aside:
        _say(f"Corrections that match no row of {job.path} are kept in {job.store.path}: {len(job.set_aside):,}.")
    if not (export or labelled):
        _serve(job, template, model, port, browser)
        return
    if job is None:
        raise UsageError("name the results to export, as in `inkdigit review results.csv --export checked.xlsx`")

    from inkdigit.review.export import export_labelled, export_table

    if export:
        export_table(job, export, rows, overwrite=overwrite)
        _say(f"Wrote {export}. Results still to check: {len(list(job.to_check())):,} of {len(job.results):,}.")
    if labelled:
        crops, left_out = export_labelled(job, labelled)
        rest = f" Left out for want of a picture, a box or a number: {left_out:,}." if left_out else ""
        _say(f"Wrote {labelled}. Labelled crops: {crops:,}.{rest}")


def _serve(job: "Job | None", template: Path | None, model: Path | None, port: int, browser: bool) -> None:
    import threading
    import webbrowser

    if job:
        threading.Thread(target=job.decode_first_page, daemon=True).start()  # on another core while Flask loads

    from inkdigit.review.server import Server

    server = Server(job, template=template, model=model, port=port)
    print(server.url, flush=True)
    _say(f"Each correction is saved at once in {job.store.path}. Ctrl-C stops." if job else "Ctrl-C stops.")
    if browser:
        # Some browsers hold the caller until they close.
        threading.Thread(target=webbrowser.open, args=(server.single_use_url,), daemon=True).start()
    server.run()


def _say(message: str) -> None:
    print(message, file=sys.stderr)
