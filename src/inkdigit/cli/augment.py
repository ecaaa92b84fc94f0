"""`inkdigit augment`: look at a training set, or export it."""

from pathlib import Path
from typing import Annotated

import typer

from inkdigit.cli.progress import progress_bar
from inkdigit.core.errors import UsageError
from inkdigit.core.files import check_output


def command(
    name: Annotated[str, typer.Argument(help="A training set from `inkdigit list`, such as rotation-elastic.")],
    data: Annotated[str, typer.Option(metavar="mnist|PATH", help="IDX, npz, CSV or a labelled folder.")] = "mnist",
    preview: Annotated[Path | None, typer.Option(metavar="GRID.png", help="Draw a sheet of samples.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="SET.npz", help="Write the whole set.")] = None,
    elastic: Annotated[str, typer.Option(metavar="rescaled|literal|simard", help="The elastic mode.")] = "rescaled",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same set.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing files.")] = False,
) -> None:
    """Preview or export an augmented training set. To train on one, use `inkdigit train --augment`."""
    from inkdigit.augment import named
    from inkdigit.datasets.loading import load_dataset, source_path

    augmentation = named(name, elastic)
    if not preview and not out:
        raise UsageError("give --preview GRID.png, --out SET.npz or both")
    for path, suffix in ((preview, ".png"), (out, ".npz")):
        if path:
            if path.suffix.lower() != suffix:
                raise UsageError(f"{path} must end in {suffix}")
            if data != "mnist" and path.resolve().is_relative_to(source_path(data)[0].resolve()):
                raise UsageError(f"{path} would become part of the data; choose a place outside it")
            check_output(path, overwrite=overwrite)

    from inkdigit.augment.export import write_preview, write_set

    dataset = load_dataset(data)
    if preview:
        write_preview(preview, augmentation, dataset, seed)
        print(f"Wrote {preview}: each row is an original, then its samples")
    if out:
        with progress_bar() as progress:
            write_set(out, augmentation, dataset, seed, progress)
        print(f"Wrote {out}: {augmentation.size(len(dataset.train)):,} training and {len(dataset.test):,} test images")
