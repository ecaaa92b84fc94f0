"""The command line: one module a command, each a thin layer over the library.

A command module defines `command` and imports the library inside it, so that `--help` stays quick.
"""

import sys
from importlib import import_module
from typing import Annotated

import typer

from inkdigit import __version__
from inkdigit.core.errors import InkdigitError, UsageError, naming_extras

COMMANDS = ("read", "template", "review", "tune", "train", "evaluate", "ensemble", "augment", "study", "list")


def build_app() -> typer.Typer:
    """Return the application with every command on it."""
    app = typer.Typer(
        help="Read handwritten numbers, and train and compare digit classifiers.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    for name in COMMANDS:
        app.command(name)(import_module(f"inkdigit.cli.{name}").command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"inkdigit {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Declare the options that come before a command."""


def main() -> None:
    """Run a command, and turn every error that a user can cause into one line."""
    try:
        with naming_extras():
            build_app()()
    except (InkdigitError, OSError) as error:
        print(f"inkdigit: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
