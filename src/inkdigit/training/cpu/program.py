"""A training step as a list of kernel calls, planned once in Python and then replayed by several threads.

Calls are grouped in lanes. Between two barriers the lanes are independent, and a thread takes a whole lane at a time.
Since the plan never depends on the number of threads, neither does the result.
"""

import inspect
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import cfunc, types
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from inkdigit.core.jit import OPTIONS, cached, kernel

# In a routine's signature these are bare pointers, which compile in a fraction of the time that arrays take.
Floats = NDArray[np.float32]
Words = NDArray[np.int32]
Offsets = NDArray[np.int64]
Bytes = NDArray[np.uint8]
_POINTERS = {Floats: types.float32, Words: types.int32, Offsets: types.int64, Bytes: types.uint8}

MAX_ARGUMENTS = 14
CACHE_LINE_BYTES = 64
# How often a waiting thread looks before it gives up its core: about a tenth of a millisecond.
PATIENCE = 300_000


def zeros(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return an array that starts on a cache line, and can be read one line past its end."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 2 * CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def blocks(span: slice, size: int) -> list[slice]:
    """Cut `span` into pieces of `size`, the last perhaps smaller."""
    return [slice(start, min(start + size, span.stop)) for start in range(span.start, span.stop, size)]


@dataclass(frozen=True)
class ArrayView:
    """A matrix whose element (i, j) is `data.flat[rows[i] + columns[j]]`.

    A transpose is a view, and so are all the patches of a convolution. A routine gets it as three arguments.
    """

    data: NDArray[Any]
    rows: Offsets
    columns: Offsets

    @classmethod
    def of(cls, matrix: NDArray[Any]) -> Self:
        """Return the view of a contiguous array, with its last axis as the columns."""
        return cls(matrix, np.arange(0, matrix.size, matrix.shape[-1]), np.arange(matrix.shape[-1]))

    def __getitem__(self, spans: tuple[slice, slice]) -> "ArrayView":
        return ArrayView(self.data, self.rows[spans[0]], self.columns[spans[1]])

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        return len(self.rows), len(self.columns)

    @property
    def transposed(self) -> "ArrayView":
        """The transpose."""
        return ArrayView(self.data, self.columns, self.rows)


@cache
def _compiled(routine: Callable[..., None]) -> Any:
    kinds = [parameter.annotation for parameter in inspect.signature(routine).parameters.values()]
    signature = types.void(*(types.int64 if kind is int else types.CPointer(_POINTERS[kind]) for kind in kinds))
    return cached(cfunc(signature, **OPTIONS), routine)


class Program:
    """The plan of one step. A routine is a function of pointers and integers that Numba can compile."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self._stages: list[list[list[list[int]]]] = []  # stage, lane, call, (address, arguments...)
        self._alive: list[NDArray[Any]] = []
        self.barrier()

    def shares(self, count: int, unit: int = 1) -> list[tuple[int, slice]]:
        """Return each lane with its share of `count` things, in whole `unit`s. Lanes with no share are left out."""
        edges = [min(count, -(-count // unit) * lane // self.lanes * unit) for lane in range(self.lanes + 1)]
        return [(lane, slice(start, stop)) for lane, (start, stop) in enumerate(pairwise(edges)) if stop > start]

    def add(self, lane: int, routine: Callable[..., None], *arguments: ArrayView | NDArray[Any] | int) -> None:
        """Append a call to a lane."""
        call = [_compiled(routine).address]
        for argument in arguments:
            for part in (
                (argument.data, argument.rows, argument.columns) if isinstance(argument, ArrayView) else (argument,)
            ):
                if isinstance(part, np.ndarray):
                    self._alive.append(part)
                call.append(part.ctypes.data if isinstance(part, np.ndarray) else part)
        assert len(call) - 1 == routine.__code__.co_argcount <= MAX_ARGUMENTS
        self._stages[-1][lane].append(call + [0] * (1 + MAX_ARGUMENTS - len(call)))

    def barrier(self) -> None:
        """Make later calls wait for all earlier ones. The end of a step is a barrier too."""
        if not self._stages or any(self._stages[-1]):
            self._stages.append([[] for _ in range(self.lanes)])

    def finish(self) -> None:
        """Freeze the plan, and compile the code that replays it."""
        tasks = [calls for stage in self._stages if any(stage) for calls in stage]
        self._calls = np.array([call for calls in tasks for call in calls], np.int64)
        self._starts = np.cumsum([0, *map(len, tasks)])
        self.replayers(0, 1)[0]()

    def replayers(self, steps: int, threads: int) -> list[Callable[[], None]]:
        """Return a function for each thread. When all have returned, `steps` steps have been taken."""
        counters = zeros(1 + self.lanes, CACHE_LINE_BYTES // 8, dtype=np.int64)
        stop = steps * (len(self._starts) - 1) // self.lanes

        def replay(home_lane: int) -> None:
            stage = 0
            while (stage := _replay(self._calls, self._starts, counters, home_lane, stage, stop)) < stop:
                time.sleep(0)

        return [partial(replay, thread * self.lanes // threads) for thread in range(threads)]


@kernel
def _replay(calls: Offsets, starts: Offsets, counters: Offsets, home_lane: int, first: int, stop: int) -> int:
    """Work on stages `first` up to `stop`, counted across steps. Return early, with the stage, after a long wait.

    A thread starts at its home lane, whose data is in its cache, and goes on to any lane that nobody has claimed.
    So a thread that the system has paused holds the others up by one lane at most.
    """
    lanes = len(counters) - 1
    finished = counters[lanes]
    for stage in range(first, stop):
        looks = 0
        while _read(finished) < stage * lanes:
            looks += 1
            if looks > PATIENCE:
                return stage
        for turn in range(lanes):
            lane = (home_lane + turn) % lanes
            if _raise_to(counters[lane], stage + 1) <= stage:
                task = (stage * lanes + lane) % (len(starts) - 1)
                for call in range(starts[task], starts[task + 1]):
                    _call(calls[call])
                _increase(finished, 1)
    return stop


def _data(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, values[0]).data


def _atomic(operation: str) -> Any:
    """Return an intrinsic that changes the first element of an array atomically, and returns what it was."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw(operation, _data(context, builder, signature, values), values[1], "acq_rel")

    return intrinsic(lambda _, counter, value: (types.int64(counter, types.int64), emit))


def _emit_read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load_atomic(_data(context, builder, signature, values), "acquire", 8)


def _emit_call(context: Any, builder: Any, signature: Any, values: Any) -> None:
    # On every 64-bit platform, pointers travel as integers do and a function ignores arguments beyond its own.
    row, word = _data(context, builder, signature, values), ir.IntType(64)
    address, *arguments = (builder.load(builder.gep(row, [word(place)])) for place in range(1 + MAX_ARGUMENTS))
    kind = ir.FunctionType(ir.VoidType(), [word] * MAX_ARGUMENTS)
    builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)


_raise_to, _increase = _atomic("max"), _atomic("add")
_read = intrinsic(lambda _, counter: (types.int64(counter), _emit_read))
_call = intrinsic(lambda _, call: (types.void(call), _emit_call))
