"""Eight or sixteen numbers as one value inside Numba kernels.

Numba's own vectoriser gives up on the short inner loops of a small network. These are LLVM's portable vectors, so
each processor gets its own instructions: one AVX-512 or AVX2 register, or two NEON or SSE ones.
"""

import operator
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16 if binding.get_host_cpu_features().get("avx512f") else 8
FLOATS = ir.VectorType(ir.FloatType(), WIDTH)


class VectorType(types.Type):  # type: ignore[misc]
    """The Numba type of `WIDTH` float32 or int32 values."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), WIDTH))


register_model(VectorType)(_VectorModel)


def emit_load(builder: Any, pointer: Any, at: Any, vector_type: Any = FLOATS) -> Any:
    """Emit the code that loads `pointer[at : at + WIDTH]`."""
    return builder.load(builder.bitcast(builder.gep(pointer, [at]), vector_type.as_pointer()), align=4)


def emit_store(builder: Any, pointer: Any, at: Any, vector: Any) -> None:
    """Emit the code that stores `vector` at `pointer[at : at + WIDTH]`."""
    builder.store(vector, builder.bitcast(builder.gep(pointer, [at]), vector.type.as_pointer()), align=4)


def emit_splat(builder: Any, scalar: Any) -> Any:
    """Emit the code that fills a vector with `scalar`."""
    empty, word = ir.Constant(ir.VectorType(scalar.type, WIDTH), None), ir.IntType(32)
    first = builder.insert_element(empty, scalar, word(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(word, WIDTH), None))


def _load(_: Any, pointer: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_load(builder, *values, context.get_value_type(signature.return_type))  # type: ignore[call-arg]

    return VectorType(pointer.dtype)(pointer, types.int64), emit


def _store(_: Any, pointer: Any, at: Any, vector: Any) -> Any:
    signature = types.void(pointer, types.int64, VectorType(pointer.dtype))
    return signature, lambda context, builder, signature, values: emit_store(builder, *values)


def _splat(_: Any, scalar: Any) -> Any:
    dtype = types.float32 if isinstance(scalar, types.Float) else types.int32
    return VectorType(dtype)(dtype), lambda context, builder, signature, values: emit_splat(builder, *values)


def _if_greater(_: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return chosen(left, right, chosen, otherwise), emit


def _if_bit(_: Any, words: Any, bit: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = emit_splat(builder, builder.shl(values[1].type(1), values[1]))
        is_set = builder.icmp_unsigned("==", builder.and_(values[0], mask), mask)
        return builder.select(is_set, values[2], ir.Constant(FLOATS, None))

    return vector(words, types.int32, vector), emit


def _root(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(FLOATS, [FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32"), values)

    return vector(vector), emit


def _total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(FLOATS.element, [FLOATS.element, FLOATS]), f"llvm.vector.reduce.fadd.v{WIDTH}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [FLOATS.element(0), *values], fastmath=("reassoc",))

    return types.float32(vector), emit


load = intrinsic(_load)  # load(pointer, at)
store = intrinsic(_store)  # store(pointer, at, vector)
splat = intrinsic(_splat)  # splat(scalar): a vector full of it
if_greater = intrinsic(_if_greater)  # if_greater(left, right, chosen, otherwise), place by place
if_bit = intrinsic(_if_bit)  # if_bit(words, bit, vector): the vector where that bit of a word is set, and 0 elsewhere
root = intrinsic(_root)  # root(vector): square roots
total = intrinsic(_total)  # total(vector): the sum of its values


def _define(operation: Any, instruction: str) -> None:
    """Give float vectors an arithmetic operator."""
    vector = VectorType(types.float32)
    type_callable(operation)(lambda _: lambda left, right: vector if left == right == vector else None)
    lower_builtin(operation, vector, vector)(
        lambda context, builder, signature, values: getattr(builder, instruction)(*values, flags=("contract",))
    )


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
