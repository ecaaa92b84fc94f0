"""`inkdigit read`."""

from __future__ import annotations

import io
import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from inkdigit.cli.progress import progress_bar
from inkdigit.core.errors import InkdigitError, UsageError

if TYPE_CHECKING:
    from inkdigit.cli.read_settings import Tools
    from inkdigit.core.progress import Progress
    from inkdigit.reading.arrangement import Rows
    from inkdigit.reading.batches import Batch
    from inkdigit.reading.results import Result
    from inkdigit.reading.writers import Format

_OUTPUT, _RULES, _WORK = "Output", "Rules", "Long batches"
_FAILURES_SHOWN = 20
_QUIET_S = 1.5


def command(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Pictures, PDFs, or folders of them.")],
    layout: Annotated[
        Literal["auto", "page", "field"], Option(help="With `field`, each picture is one cropped number.")
    ] = "auto",
    model: Annotated[Path | None, Option(metavar="FILE", help="A model from `train`, `tune` or `ensemble`.")] = None,
    max_error: Annotated[float, Option(help="A reading with a greater chance of error is unsure.")] = 0.01,
    template: Annotated[
        list[Path] | None,
        Option(metavar="FORM.toml", help="Read the named fields of a form. Give several to sort a mixed pile."),
    ] = None,
    only: Annotated[
        Literal["handwritten", "printed"] | None, Option(help="Leave out the numbers of the other kind.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write here. A stopped run resumes.", rich_help_panel=_OUTPUT),
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Let --output replace more than earlier results.", rich_help_panel=_OUTPUT)
    ] = False,
    format: Annotated[
        Literal["text", "csv", "tsv", "json", "xlsx"] | None,
        Option(help="By default that of --output's suffix, or else text.", rich_help_panel=_OUTPUT),
    ] = None,
    rows: Annotated[
        Literal["field", "sheet", "grid"],
        Option(help="A row a number, a row a sheet of a form, or tables as grids.", rich_help_panel=_OUTPUT),
    ] = "field",
    overlay: Annotated[
        Path | None, Option(metavar="DIR", help="Save each page with its readings drawn on.", rich_help_panel=_OUTPUT)
    ] = None,
    stages: Annotated[
        Path | None, Option(metavar="DIR", help="Save what each stage of the reader saw.", rich_help_panel=_OUTPUT)
    ] = None,
    pattern: Annotated[
        str | None, Option(metavar="REGEX", help="What every number looks like.", rich_help_panel=_RULES)
    ] = None,
    value_range: Annotated[
        str | None, Option("--range", metavar="LOW:HIGH", help="Such as 0:300.", rich_help_panel=_RULES)
    ] = None,
    choices: Annotated[
        Path | None, Option(metavar="FILE", help="The valid numbers, such as a class list.", rich_help_panel=_RULES)
    ] = None,
    choices_column: Annotated[
        str | None, Option(metavar="NAME", help="Its column, if several hold numbers.", rich_help_panel=_RULES)
    ] = None,
    luhn: Annotated[bool, Option("--luhn", help="Numbers end in a Luhn check digit.", rich_help_panel=_RULES)] = False,
    workers: Annotated[
        int | None, Option(min=1, max=1024, metavar="N", help="By default one a core.", rich_help_panel=_WORK)
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Read on this Dask scheduler's workers.", rich_help_panel=_WORK)
    ] = None,
) -> None:
    """Read the handwritten numbers in pictures and PDFs. In plain text, a ? marks an unsure one."""
    # Before NumPy loads: every core has a page of its own, so BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from inkdigit.cli.read_settings import Settings
    from inkdigit.reading.batches.worker import ignore_decoder_warnings
    from inkdigit.reading.rules import parse_range
    from inkdigit.reading.writers import printable

    ignore_decoder_warnings()
    output = None if output == Path("-") else output
    if rows == "sheet" and not template:
        raise UsageError("--rows sheet needs --template, which names the columns")
    settings = Settings(
        model=model,
        layout=layout,
        max_error=max_error,
        pattern=pattern,
        range=None if value_range is None else parse_range(value_range),
        choices=choices,
        choices_column=choices_column,
        luhn=luhn,
        templates=tuple(template or ()),
        only=only,
        overlay=overlay,
        stages=stages,
    )
    tools = settings.build()
    batch = settings.batch(paths, tools, cluster, workers)
    if batch.skipped:
        _say(printable(f"Skipping {len(batch.skipped):,} not named as a picture or PDF, such as {batch.skipped[0]}"))
    statuses: Counter[str] = Counter()
    _write(batch, tools, output, format, rows, statuses, overwrite=overwrite)
    for finding in tools.findings():
        _say(printable(finding))
    if output:
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        _say(f"Wrote {output}: {counts}")
    raise typer.Exit(1 if statuses["failed"] else 0)


def _write(
    batch: Batch,
    tools: Tools,
    output: Path | None,
    format: Format | None,
    rows: Rows,
    statuses: Counter[str],
    *,
    overwrite: bool,
) -> None:
    from inkdigit.reading.batches.outputs import check_results_path
    from inkdigit.reading.writers import format_for, write_results, write_stream

    def finished(results: Iterable[Result]) -> Iterator[Result]:
        yield from _counted(tools.finish(results), statuses)
        if output and not overwrite and set(statuses) == {"failed"} and output.is_file() and output.stat().st_size:
            raise InkdigitError(f"nothing was read, so {output} stays as it was")

    if output:
        check_results_path(output, [*tools.files, *batch.files], overwrite=overwrite)
    is_kept = output is not None and (output.is_file() or not output.exists())
    format = format or format_for(output if is_kept else None)
    try:
        with _progress(is_wanted=bool(output) or not sys.stdout.isatty()) as progress:
            if output and is_kept:
                with batch.resumed(output, progress) as results:
                    check_results_path(output, [], overwrite=overwrite)  # again, since hours may have passed
                    write_results(finished(results), output, format, rows)
            elif output:  # a device or a pipe, which must not be replaced by a file
                with output.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
                    write_stream(finished(batch.results(progress)), stream, format, rows)
            else:
                if isinstance(sys.stdout, io.TextIOWrapper):
                    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
                write_stream(finished(batch.results(progress)), sys.stdout, format, rows)
                sys.stdout.flush()
    except KeyboardInterrupt:
        advice = "the same command resumes from here" if is_kept else "with --output, a stopped run can resume"
        _say(f"inkdigit: stopped; {advice}")
        raise typer.Exit(130) from None
    except OSError:
        if not output:  # Python would meet the same closed pipe or full disk again as it exits, and say so at length.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


@contextmanager
def _progress(*, is_wanted: bool) -> Iterator[Progress]:
    """Show progress once a batch proves long, unless results are scrolling past on the same screen."""
    started_s = time.monotonic()
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar()))

        def show(activity: str, done: int, total: int) -> None:
            if is_wanted and done < total and time.monotonic() - started_s > _QUIET_S:
                bar()(activity, done, total)

        yield show


def _counted(results: Iterable[Result], statuses: Counter[str]) -> Iterator[Result]:
    """Pass results on, counting their statuses and naming the first failures."""
    from inkdigit.reading.writers import printable

    shown: set[str] = set()
    for result in results:
        statuses[result.status] += 1
        if result.status == "failed" and len(shown) < _FAILURES_SHOWN:
            page = f", page {result.page}" if result.page > 1 else ""
            if (message := printable(f"inkdigit: {result.file}{page}: {result.reason}")) not in shown:
                shown.add(message)
                _say(message)
        yield result


def _say(message: str) -> None:
    print(message, file=sys.stderr)
