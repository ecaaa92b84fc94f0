"""Decides which ink is one number, and keeps the other grouping wherever that is in doubt."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import groupby, pairwise, takewhile
from statistics import median

from inkdigit.reading import thresholds
from inkdigit.reading.detection.detector import Findings
from inkdigit.reading.detection.maps import Map
from inkdigit.reading.detection.regions import Region
from inkdigit.reading.layout.items import Grouping, Placed
from inkdigit.reading.layout.lines import Line
from inkdigit.reading.layout.tables import Table

_INSIDE = 0.45  # heights of the writing from a region's end to where its core is at full strength
_OVERRULED = 0.25  # the chance that is left to the detector's grouping when spacing or the other rows go against it


def other_groupings(
    findings: Findings, before: Placed | None, item: Placed, after: Placed | None, table: Table | None
) -> tuple[Grouping, ...]:
    """Return the groupings that are nearly as likely, for a weak place in the core or a bridge to a neighbour."""
    region, groupings = item.region, list(item.groupings or ())
    if item.groupings is None and item.is_number and not item.is_lone_digit:
        inside = region.grown(-_INSIDE * region.height, 0)
        xs, core = findings.along(inside, Map.CORE)
        if core.min() < thresholds.DOUBTFUL_JOIN * region.presence:
            x = float(xs[core.argmin()])
            parts = region.between(region.left, x), region.between(x, region.right)
            groupings.append(Grouping(parts, min(0.5, 1 - float(core.min()))))
        elif (down := findings.along(inside, Map.DOWN)[1]).max() > thresholds.RULE:
            x = float(xs[down.argmax()])
            parts = (
                region.between(region.left, x - 0.1 * region.height),
                region.between(x + 0.1 * region.height, region.right),
            )
            groupings.append(Grouping(parts, _OVERRULED, is_at_a_rule=True))
    for first, second in ((before, item), (item, after)):
        if first and second and _are_parts(first, second):
            bridge, rule = _between(findings, first, second)
            gap, lone = (second.left - first.right) / item.height, first.is_lone_digit + second.is_lone_digit
            if table is None:  # nothing sets lone digits apart, so they may be one number that is spaced out
                is_open = lone == 2 or gap < (thresholds.SPACED_GAP if lone else 2 * thresholds.TIGHT_GAP)
            else:
                is_open = table.column_at(first.x) == table.column_at(second.x) or (
                    gap < thresholds.TIGHT_GAP and rule < thresholds.RULE
                )
            # A rule between two columns outweighs a faint bridge.
            bridge = max(bridge * (1 - rule if table else 1), _OVERRULED * is_open)
            if bridge > thresholds.DOUBTFUL_SPLIT:
                groupings.append(Grouping((first.region.joined(second.region),), min(bridge, 0.5)))
    return tuple(groupings)


def joined_neighbours(findings: Findings, line: Line) -> Line:
    """Join the digits of a line outside any table that stand as those of one number do: close, or in a comb."""
    runs = [line[:1]]
    for first, second in pairwise(line):
        is_joined = False
        if _are_parts(first, second) and first.is_handwritten:
            bridge, wall = _between(findings, first, second)
            gap, lone = (
                (second.left - first.right) / max(first.height, second.height),
                first.is_lone_digit + second.is_lone_digit,
            )
            widest = (
                thresholds.BOXED_GAP
                if wall > thresholds.RULE or bridge > thresholds.DOUBTFUL_SPLIT
                else thresholds.SPACED_GAP
            )
            is_joined = (
                gap < widest
                if lone == 2
                else lone == 1
                and gap < widest
                and (bridge > thresholds.DOUBTFUL_SPLIT or gap < thresholds.TIGHT_GAP or len(runs[-1]) > 1)
            )
        if is_joined:
            runs[-1].append(second)
        else:
            runs.append([second])
    return [_whole(run, is_sure=False) for run in runs]


def regrouped(table: Table, *, is_ruled: bool) -> Table:
    """Make each row of a table group its digits as most of its rows do."""
    rows, walls = [row.items for row in table.rows], list(table.walls)
    is_bare_grid = (
        not is_ruled and len(walls) > thresholds.MOST_BOXES and all(item.is_number for row in rows for item in row)
    )
    teeth = set() if is_bare_grid else set(_teeth(table))
    for index, wall in enumerate(table.walls[1:-1], 1):
        crossing = sum(_crosses(item, wall) for row in rows for item in row)
        # Two longer numbers side by side say more than two digits do.
        pairs = [pair for row in rows for pair in pairwise(row) if pair[0].x < wall < pair[1].x and _are_parts(*pair)]
        parted = sum(1 if all(one.is_lone_digit for one in pair) else 4 for pair in pairs)
        is_in_a_grid = is_ruled and _alike_columns(table.walls, index) > thresholds.MOST_BOXES
        if wall in teeth or (crossing > max(2, parted) and not is_in_a_grid):
            walls.remove(wall)
        else:
            # With no other rows to go by, a number is parted only if it fills the cells on both sides.
            reach = (
                0
                if crossing < parted or is_in_a_grid
                else 0.55 * max(table.walls[index + 1] - wall, wall - table.walls[index - 1])
            )
            rows = [[part for item in row for part in _parted(item, wall, reach)] for row in rows]
    is_certain = is_ruled and not teeth
    table = Table([row._replace(items=items) for row, items in zip(table.rows, rows, strict=True)], walls)
    columns = [_joined(cells, is_certain) for cells in zip(*map(table.cells, table.rows), strict=True)]
    rows = [[item for cell in cells for item in cell] for cells in zip(*columns, strict=True)]
    return replace(table, rows=[row._replace(items=items) for row, items in zip(table.rows, rows, strict=True)])


def _between(findings: Findings, first: Placed, second: Placed) -> tuple[float, float]:
    """Return the strength of the core's bridge between two neighbours, and of any rule that parts them."""
    one, other, inset = first.region, second.region, _INSIDE * first.height
    gap = one.joined(other).between(max(one.x, one.right - inset), min(other.x, other.left + inset))
    return float(findings.along(gap, Map.CORE)[1].min()), float(findings.along(gap, Map.DOWN)[1].max())


def _are_parts(first: Placed, second: Placed) -> bool:
    """Say whether two numbers stand so that they could be one."""
    height = max(first.height, second.height)
    is_alike = (
        first.is_number
        and second.is_number
        and (first.is_handwritten == second.is_handwritten or 0.8 < first.height / second.height < 1.25)
    )
    is_near = (
        abs(first.y - second.y) < thresholds.SAME_LINE * height
        and second.left - first.right < thresholds.FARTHEST_PART * height
    )
    return is_alike and is_near and min(first.region.presence, second.region.presence) > thresholds.CORE


def _whole(parts: Line, *, is_sure: bool) -> Placed:
    if len(parts) == 1:
        return parts[0]
    region = reduce(Region.joined, (part.region for part in parts))
    apart = () if is_sure else (Grouping(tuple(part.region for part in parts), _OVERRULED),)
    return Placed(
        (parts[0].left + parts[-1].right) / 2,
        median(part.y for part in parts),
        region.width,
        region.height,
        region,
        apart,
    )


def _teeth(table: Table) -> Iterator[float]:
    """Yield the walls between columns of lone digits that have no headings: the few of a tally, or one row's many."""
    grid = [table.cells(row) for row in table.rows]

    def rows_across(wall: int) -> list[int]:
        """Return the rows in which a lone digit stands on each side of a wall, if most rows with numbers are so."""
        pairs = {
            index: (cells[wall - 1][-1], cells[wall][0])
            for index, cells in enumerate(grid)
            if cells[wall - 1] and cells[wall] and not _is_a_heading(cells[wall - 1][-1:] + cells[wall][:1])
        }
        rows = [
            index
            for index, pair in pairs.items()
            if _are_parts(*pair) and all(one.width < thresholds.BOXED_DIGIT * one.height for one in pair)
        ]
        return rows if len(rows) > 0.7 * len(pairs) else []

    across = {wall: rows_across(wall) for wall in range(1, len(table.walls) - 1)}
    for are_teeth, group in groupby(across, lambda wall: bool(across[wall])):
        run = list(group)
        filled = {row for wall in run for row in across[wall]}
        if are_teeth and (len(run) < thresholds.MOST_BOXES) == (len(filled) > 1):
            above = (cells[run[0] - 1 : run[-1] + 1] for cells in grid[: min(filled)])
            if not any(sum(map(_is_a_heading, cells)) > 0.7 * len(cells) for cells in above):
                yield from (table.walls[wall] for wall in run)


def _is_a_heading(cell: Line) -> bool:
    return any(not (item.is_number and item.is_handwritten) for item in cell)


def _alike_columns(walls: list[float], index: int) -> int:
    """Count the columns around a wall that are about as wide as the one before it."""
    widths = [right - left for left, right in pairwise(walls)]

    def is_alike(width: float) -> bool:
        return abs(width / widths[index - 1] - 1) < 0.3

    return len([*takewhile(is_alike, widths[index - 1 :: -1]), *takewhile(is_alike, widths[index:])])


def _crosses(item: Placed, wall: float) -> bool:
    return item.is_number and item.left + 0.55 * item.height < wall < item.right - 0.55 * item.height


def _parted(item: Placed, wall: float, reach: float) -> Line:
    if not (_crosses(item, wall) and item.left < wall - reach and item.right > wall + reach):
        return [item]
    shift, whole = item.region.x - item.x, (Grouping((item.region,), _OVERRULED),)
    ends = (item.left, wall - 0.08 * item.height), (wall + 0.08 * item.height, item.right)
    return [
        Placed(
            (left + right) / 2,
            item.y,
            right - left,
            item.height,
            item.region.between(left + shift, right + shift),
            whole,
        )
        for left, right in ends
    ]


def _joined(cells: tuple[Line, ...], is_certain: bool) -> list[Line]:
    """Join the digits of each cell of a column, or its numbers if together they are no wider than the other cells'."""
    widths = [cell[0].width for cell in cells if len(cell) == 1 and cell[0].is_number and cell[0].is_handwritten]
    usual = 1.3 * max(median(widths), 0.85 * max(widths)) if widths else 0
    is_a_habit = sum(len(cell) > 1 and all(item.is_lone_digit for item in cell) for cell in cells) + len(widths) > 2
    joined = []
    for cell in cells:
        digits = [item for item in cell if item.is_number and item.region.presence > thresholds.CORE]
        longer = sum(not item.is_lone_digit for item in digits)
        if (
            len(digits) > 1
            and all(map(_are_parts, digits, digits[1:]))
            and (longer < 2 or digits[-1].right - digits[0].left < usual)
        ):
            whole = _whole(digits, is_sure=is_certain and is_a_habit and not longer)
            cell = sorted(
                [whole, *(item for item in cell if not whole.left < item.x < whole.right)], key=lambda item: item.x
            )
        joined.append(cell)
    return joined
