"""Matrix products over views. Every convolution and dense layer, forward and backward, is one of these.

The columns of `out` and `right` must come in runs of `WIDTH` neighbours, so that they can be read as vectors.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from inkdigit.training.cpu.program import Floats, Offsets, Program, View, Words
from inkdigit.training.cpu.vectors import FLOATS, WIDTH, emit_load, emit_splat, emit_store, load, splat, store


def plan_product(program: Program, lane: int, out: View, left: View, right: View, add: bool = False) -> None:
    """Plan `out = left @ right`, or with `add`, `out += left @ right`."""
    assert out.shape == (left.shape[0], right.shape[1]) and left.shape[1] == right.shape[0]
    program.add(lane, multiply, out, left, right, *left.shape, right.shape[1], add)


@contextmanager
def _rolled_loop(builder: Any, count: Any) -> Iterator[Any]:
    """Emit a loop that LLVM may not unroll. Unrolled, a tile runs out of registers and takes twice as long."""
    with cgutils.for_range(builder, count) as loop:
        yield loop.index
        last_block = builder.block
    rule = builder.module.add_metadata([ir.MetaDataString(builder.module, "llvm.loop.unroll.disable")])
    marker = builder.module.add_metadata([ir.MetaDataString(builder.module, last_block.name), rule])
    marker.operands = marker, rule  # LLVM knows a loop's metadata by its referring to itself
    last_block.terminator.set_metadata("llvm.loop", marker)


def _tile(height: int, vectors: int, routed: bool = False) -> Any:
    """Return an intrinsic that computes `height` rows by `vectors` vectors of a product, all in registers.

    It takes the arguments of `multiply` as a tuple, and the tile's first row and column. The Python loops here
    run at compile time, and so unroll the code.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        operands, first_row, first_column = cgutils.unpack_tuple(builder, values[0]), values[1], values[2]
        out, out_rows, out_columns, left, left_rows, left_columns, right, right_rows, right_columns = operands[:9]
        rows, depth, add = operands[9:]
        index = first_row.type

        def at(table: Any, place: Any) -> Any:
            return builder.load(builder.gep(table, [place]))

        # Rows past the end repeat the first, and are not stored.
        wanted = [builder.add(first_row, index(i)) for i in range(height)]
        real = [builder.icmp_signed("<", row, rows) for row in wanted]
        left_starts = [at(left_rows, builder.select(real[i], wanted[i], first_row)) for i in range(height)]
        columns = [builder.add(first_column, index(j * WIDTH)) for j in range(vectors)]
        strips = [builder.gep(right, [at(right_columns, column)]) for column in columns]
        zero = ir.Constant(FLOATS, None)
        sums = {cell: cgutils.alloca_once_value(builder, zero) for cell in product(range(height), range(vectors))}

        with _rolled_loop(builder, depth) as k:
            left_column = at(left_columns, k)
            for i, start in enumerate(left_starts):
                if routed:
                    right_row = builder.sext(at(builder.gep(right_rows, [start]), left_column), index)
                else:
                    right_row = at(right_rows, k)
                factor = emit_splat(builder, at(builder.gep(left, [start]), left_column))
                for j, strip in enumerate(strips):
                    term = builder.fmul(factor, emit_load(builder, strip, right_row), flags=("contract",))
                    builder.store(builder.fadd(builder.load(sums[i, j]), term, flags=("contract",)), sums[i, j])

        offsets = [at(out_columns, column) for column in columns]
        with builder.if_else(builder.icmp_signed("!=", add, index(0))) as branches:
            for branch, adding in zip(branches, (True, False), strict=True):
                with branch:
                    for i in range(height):
                        with builder.if_then(real[i], likely=True):
                            row = builder.gep(out, [at(out_rows, wanted[i])])
                            for j, offset in enumerate(offsets):
                                value = builder.load(sums[i, j])
                                value = builder.fadd(value, emit_load(builder, row, offset)) if adding else value
                                emit_store(builder, row, offset, value)

    return intrinsic(lambda _, operands, row, column: (types.void(operands, types.int64, types.int64), emit))


# Twelve sums and their operands fill the sixteen registers of AVX2.
_tile_4x3, _tile_6x2, _tile_6x1 = _tile(4, 3), _tile(6, 2), _tile(6, 1)
_routed_2x5, _routed_3x3, _routed_4x1 = _tile(2, 5, routed=True), _tile(3, 3, routed=True), _tile(4, 1, routed=True)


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
        vectors = 1 if remaining < 3 else 3 if remaining == 3 or remaining == 6 or remaining == 9 else 5
        vectors = 3 if remaining == 4 else vectors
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
    for i in range(rows):
        start, column = left_rows[i], 0
        while column + 3 * WIDTH <= columns:
            first, second, third = out_columns[column], out_columns[column + WIDTH], out_columns[column + 2 * WIDTH]
            at = i * columns + column
            a, b, c = load(right, at), load(right, at + WIDTH), load(right, at + 2 * WIDTH)
            for k in range(depth):
                factor, route = splat(left[start + left_columns[k]]), routes[start + left_columns[k]]
                store(out, route + first, load(out, route + first) + factor * a)
                store(out, route + second, load(out, route + second) + factor * b)
                store(out, route + third, load(out, route + third) + factor * c)
            column += 3 * WIDTH
        while column < columns:
            first, a = out_columns[column], load(right, i * columns + column)
            for k in range(depth):
                factor, route = splat(left[start + left_columns[k]]), routes[start + left_columns[k]]
                store(out, route + first, load(out, route + first) + factor * a)
            column += WIDTH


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


def plan_move(program: Program, lane: int, out: View, source: View) -> None:
    """Plan `out = source`."""
    assert out.shape == source.shape
    program.add(lane, move, out, source, *out.shape)
