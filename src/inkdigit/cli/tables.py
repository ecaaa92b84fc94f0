"""Tables on standard output."""

import sys
from collections.abc import Sequence


def print_table(title: str, rows: Sequence[dict[str, str]]) -> None:
    """Print rows under their column names. No cell is cut short or read as markup, however narrow the terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(rows[0]):
        table.add_column(_printable(name), justify="right" if place else "left")
    for row in rows:
        table.add_row(*map(_printable, row.values()))
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    console.print(_printable(title), style="bold")
    console.print(table, "")


def _printable(text: str) -> str:
    """Spell what the console's encoding lacks in a plainer way, as many Windows code pages lack the µ of µs."""
    encoding = sys.stdout.encoding or "utf-8"
    plain = text if "µ".encode(encoding, "ignore") else text.replace("µ", "u")
    return plain.encode(encoding, "backslashreplace").decode(encoding)
