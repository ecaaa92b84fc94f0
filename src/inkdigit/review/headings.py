"""The names that a person gives to the columns of tables."""

from collections.abc import Iterator, Sequence

from inkdigit.reading.arrangement import Arrangement, Cell, arrange
from inkdigit.review.job import Change, Job

Names = dict[int, dict[int, str]]  # by table, then by column
_PLACE = ("file", "page", "table", "row")


def name_column(job: Job, position: int, table: int, column: int, name: str) -> None:
    """Name a column on the sheet of `position`."""
    job.apply([Change("heading", position, name.strip(), {"table": table, "column": column})])


def names_by_sheet(job: Job) -> dict[int, Names]:
    """Return the names of each sheet's columns. A table takes those of others as wide, unless it has its own."""
    headings = list(job.ledger.headings())
    widths = {sheet: _widths(job, sheet) for sheet in job.ledger.sheets} if headings else {}
    shared: dict[tuple[int, int | None], dict[int, str]] = {}
    own: dict[tuple[int, int], dict[int, str]] = {}
    givers: dict[tuple[int, int | None, int], int] = {}  # the sheet on which each column was first named
    for sheet, heading in headings:
        table, column = heading.details["table"], heading.details["column"]
        own.setdefault((sheet, table), {})[column] = heading.text
        shape = (table, widths[sheet].get(table))
        if givers.setdefault((*shape, column), sheet) == sheet:
            shared.setdefault(shape, {})[column] = heading.text
    return {
        sheet: {
            table: shared.get((table, tables.get(table)), {}) | own.get((sheet, table), {}) for table in {1, *tables}
        }
        for sheet, tables in widths.items()
    }


def named_grids(job: Job) -> Arrangement:
    """Return the tables as grids. Names that all tables share head the columns, and others get a row above theirs."""
    grids = arrange(job.rows(), "grid")
    rows, columns = list(grids.rows), range(1, 1 + sum(map(str.isdecimal, grids.header)))
    names = {
        (job.results[sheet].file, job.results[sheet].page, table): tuple(named.get(column, "") for column in columns)
        for sheet, tables in names_by_sheet(job).items()
        for table, named in tables.items()
    }
    of_row = [names.get(tuple(row[:3]), ()) for row in rows]  # type: ignore[arg-type]
    of_tables = {named for row, named in zip(rows, of_row, strict=True) if row[2]}
    start, end = len(_PLACE), len(_PLACE) + len(columns)
    if len(of_tables) == 1 and all(row[2] or not any(map(_has_text, row[start:end])) for row in rows):
        header = list(grids.header)
        for column, name in enumerate(of_tables.pop(), start):
            header[column] = f"{name} ({column - start + 1})" if name in header else name or header[column]
        return Arrangement(header, rows)

    def with_names() -> Iterator[Sequence[Cell]]:
        for row, named in zip(rows, of_row, strict=True):
            if row[3] == 1 and any(named):
                yield [*row[:3], None, *named, *[None] * (len(row) - end)]
            yield row

    return Arrangement(grids.header, with_names())


def _widths(job: Job, sheet: int) -> dict[int, int]:
    widths: dict[int, int] = {}
    for row in (job.results[position] for position in job.ledger.sheets[sheet] if position < len(job.results)):
        if row.table and row.column:
            widths[row.table] = max(widths.get(row.table, 0), row.column)
    return widths


def _has_text(cell: Cell) -> bool:
    return bool(getattr(cell, "text", cell))
