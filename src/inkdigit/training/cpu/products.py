"""Matrix products over views. Every convolution and dense layer, forward and backward, is one of these.

The columns of `out` and `right` must come in runs of `WIDTH` neighbours, so that they can be read as vectors.
"""

from inkdigit.training.cpu.program import ArrayView, Floats, Offsets, Program, Words
from inkdigit.training.cpu.tiles import product_tile, scatter_tile
from inkdigit.training.cpu.vectors import WIDTH

# Rows by vectors. The largest tiles and their operands fill the sixteen registers of AVX2.
_tile_4x3, _tile_6x2, _tile_6x1 = product_tile(4, 3), product_tile(6, 2), product_tile(6, 1)
_routed_2x5, _routed_3x3, _routed_4x1 = (product_tile(*size, routed=True) for size in ((2, 5), (3, 3), (4, 1)))
_scatter_9, _scatter_3, _scatter_1 = scatter_tile(9), scatter_tile(3), scatter_tile(1)


def plan_product(
    program: Program, lane: int, out: ArrayView, left: ArrayView, right: ArrayView, add: bool = False
) -> None:
    """Plan `out = left @ right`, or with `add`, `out += left @ right`."""
    assert out.shape == (left.shape[0], right.shape[1]) and left.shape[1] == right.shape[0]
    program.add(lane, multiply, out, left, right, *left.shape, right.shape[1], add)


# fmt: off
def multiply(
    out: Floats, out_rows: Offsets, out_columns: Offsets,
    left: Floats, left_rows: Offsets, left_columns: Offsets,
    right: Floats, right_rows: Offsets, right_columns: Offsets,
    rows: int, depth: int, columns: int, add: int,
) -> None:
    """The routine behind `plan_product`."""
    operands = (
        out, out_rows, out_columns, left, left_rows, left_columns, right, right_rows, right_columns, rows, depth, add
    )
    column = 0
    while column < columns:
        remaining = (columns - column) // WIDTH
        vectors = 1 if remaining == 1 else 2 if remaining == 2 or remaining == 4 else 3
        row = 0
        while row < rows:
            if vectors == 3:
                _tile_4x3(operands, row, column)
            elif vectors == 2:
                _tile_6x2(operands, row, column)
            else:
                _tile_6x1(operands, row, column)
            row += 4 if vectors == 3 else 6
        column += vectors * WIDTH


def multiply_routed(
    out: Floats, out_rows: Offsets, out_columns: Offsets,
    left: Floats, left_rows: Offsets, left_columns: Offsets,
    right: Floats, routes: Words, right_columns: Offsets,
    rows: int, depth: int, columns: int, add: int,
) -> None:
    """Like `multiply`, but each element of `left` has a row of `right` to itself, whose offset is in `routes`.

    This is the weight gradient behind a max-pool, without the three-quarters of it that would multiply zeros.
    """
    operands = (
        out, out_rows, out_columns, left, left_rows, left_columns, right, routes, right_columns, rows, depth, add
    )
    column = 0
    while column < columns:
        remaining = (columns - column) // WIDTH
        vectors = 1 if remaining < 3 else 3 if remaining < 5 or remaining == 6 or remaining == 9 else 5
        row = 0
        while row < rows:
            if vectors == 5:
                _routed_2x5(operands, row, column)
            elif vectors == 3:
                _routed_3x3(operands, row, column)
            else:
                _routed_4x1(operands, row, column)
            row += 2 if vectors == 5 else 3 if vectors == 3 else 4
        column += vectors * WIDTH


def scatter_routed(
    out: Floats, routes: Words, out_columns: Offsets,
    left: Floats, left_rows: Offsets, left_columns: Offsets,
    right: Floats, rows: int, depth: int, columns: int,
) -> None:
    """Add `left[i, k] * right[i]` to the row of `out` that `routes` names: the input gradient behind a max-pool."""
    operands = out, routes, out_columns, left, left_rows, left_columns, right, depth, columns
    column = 0
    while column < columns:
        remaining = (columns - column) // WIDTH
        vectors = 9 if remaining >= 9 else 3 if remaining >= 3 else 1
        for row in range(rows):
            if vectors == 9:
                _scatter_9(operands, row, column)
            elif vectors == 3:
                _scatter_3(operands, row, column)
            else:
                _scatter_1(operands, row, column)
        column += vectors * WIDTH


def move(
    out: Floats, out_rows: Offsets, out_columns: Offsets,
    source: Floats, source_rows: Offsets, source_columns: Offsets,
    rows: int, columns: int,
) -> None:
    """Copy one view into another, which may transpose or pad it."""
    for i in range(rows):
        out_row, source_row = out_rows[i], source_rows[i]
        for j in range(columns):
            out[out_row + out_columns[j]] = source[source_row + source_columns[j]]
# fmt: on


def plan_move(program: Program, lane: int, out: ArrayView, source: ArrayView) -> None:
    """Plan `out = source`."""
    assert out.shape == source.shape
    program.add(lane, move, out, source, *out.shape)
