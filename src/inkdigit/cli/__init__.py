"""The command line: one module a command, each a thin layer over the library.

A command module defines `command` and imports the library inside it, so that `--help` stays quick.
"""

import sys
from importlib import import_module

import typer

from inkdigit.errors import InkdigitError, UsageError

COMMANDS = ("read", "review", "tune", "train", "evaluate", "ensemble", "augment", "study", "list")


def build_app() -> typer.Typer:
    """Return the application with every command on it."""
    app = typer.Typer(
        help="Read handwritten numbers, and train and compare digit classifiers.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for name in COMMANDS:
        try:
            app.command(name)(import_module(f"inkdigit.cli.{name}").command)
        except ModuleNotFoundError:
            continue
    return app


def main() -> None:
    """Run a command, and turn every error that a user can cause into one line."""
    try:
        build_app()()
    except (InkdigitError, OSError) as error:
        print(f"inkdigit: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
