"""Tables on standard output."""

from collections.abc import Sequence


def print_table(title: str, rows: Sequence[dict[str, str]]) -> None:
    """Print rows under their column names. No cell is cut short or read as markup, however narrow the terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(rows[0]):
        table.add_column(name, justify="right" if place else "left")
    for row in rows:
        table.add_row(*row.values())
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    console.print(title, style="bold")
    console.print(table, "")
