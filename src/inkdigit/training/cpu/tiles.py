"""The innermost loops of the matrix products, emitted as LLVM code so that their sums stay in registers.

Each function returns a Numba intrinsic for one size of tile. The Python loops run at compile time, and so unroll it.
An intrinsic takes the arguments of its routine in `products` as a tuple, then the tile's first row and column.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from inkdigit.training.cpu.vectors import FLOATS, WIDTH, emit_load, emit_splat, emit_store

INDEX = ir.IntType(64)


def product_tile(height: int, vectors: int, routed: bool = False) -> Any:
    """Compute `height` rows by `vectors` vectors of `multiply`, or of `multiply_routed`."""

    def emit(builder: Any, operands: list[Any], first_row: Any, first_column: Any) -> None:
        out, out_rows, out_columns, left, left_rows, left_columns, right, right_rows, right_columns = operands[:9]
        rows, depth, add = operands[9:]
        # Rows past the end repeat the first, and are not stored.
        wanted = [builder.add(first_row, INDEX(i)) for i in range(height)]
        real = [builder.icmp_signed("<", row, rows) for row in wanted]
        taken = [builder.select(real[i], wanted[i], first_row) for i in range(height)]
        starts = [_at(builder, left_rows, row) for row in taken]
        strips = [builder.gep(right, [offset]) for offset in _offsets(builder, right_columns, first_column, vectors)]
        zero = ir.Constant(FLOATS, None)
        sums = {cell: cgutils.alloca_once_value(builder, zero) for cell in product(range(height), range(vectors))}

        with _rolled_loop(builder, depth) as k:
            left_column = _at(builder, left_columns, k)
            for i, start in enumerate(starts):
                if routed:
                    right_row = _at(builder, builder.gep(right_rows, [start]), left_column)
                else:
                    right_row = _at(builder, right_rows, k)
                factor = emit_splat(builder, _at(builder, builder.gep(left, [start]), left_column))
                for j, strip in enumerate(strips):
                    terms = factor, emit_load(builder, strip, right_row), builder.load(sums[i, j])
                    builder.store(_multiply_add(builder, *terms), sums[i, j])

        targets = [builder.gep(out, [_at(builder, out_rows, row)]) for row in taken]
        offsets = _offsets(builder, out_columns, first_column, vectors)
        with builder.if_else(builder.icmp_signed("!=", add, INDEX(0))) as branches:
            for branch, adding in zip(branches, (True, False), strict=True):
                with branch:
                    for i, target in enumerate(targets):
                        with builder.if_then(real[i], likely=True):
                            for j, offset in enumerate(offsets):
                                value = builder.load(sums[i, j])
                                value = builder.fadd(value, emit_load(builder, target, offset)) if adding else value
                                emit_store(builder, target, offset, value)

    return _intrinsic(emit)


def scatter_tile(vectors: int) -> Any:
    """Do the work of `scatter_routed` for `vectors` vectors of one row of `right`."""

    def emit(builder: Any, operands: list[Any], row: Any, first_column: Any) -> None:
        out, routes, out_columns, left, left_rows, left_columns, right, depth, columns = operands
        start = _at(builder, left_rows, row)
        source = builder.gep(right, [builder.add(builder.mul(row, columns), first_column)])
        held = [emit_load(builder, source, INDEX(j * WIDTH)) for j in range(vectors)]
        strips = [builder.gep(out, [offset]) for offset in _offsets(builder, out_columns, first_column, vectors)]
        with _rolled_loop(builder, depth) as k:
            at = builder.add(start, _at(builder, left_columns, k))
            factor, route = emit_splat(builder, _at(builder, left, at)), _at(builder, routes, at)
            for strip, vector in zip(strips, held, strict=True):
                value = _multiply_add(builder, factor, vector, emit_load(builder, strip, route))
                emit_store(builder, strip, route, value)

    return _intrinsic(emit)


def _intrinsic(emit: Callable[[Any, list[Any], Any, Any], None]) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit(builder, cgutils.unpack_tuple(builder, values[0]), values[1], values[2])

    return intrinsic(lambda _, operands, row, column: (types.void(operands, types.int64, types.int64), lower))


def _at(builder: Any, pointer: Any, place: Any) -> Any:
    return builder.load(builder.gep(pointer, [place]))


def _offsets(builder: Any, columns: Any, first_column: Any, vectors: int) -> list[Any]:
    return [_at(builder, columns, builder.add(first_column, INDEX(j * WIDTH))) for j in range(vectors)]


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=("contract",)), addend, flags=("contract",))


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
