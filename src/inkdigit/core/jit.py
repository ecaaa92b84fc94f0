"""How every Numba kernel is compiled.

Numba keeps a kernel's machine code until the kernel's own file changes. After editing something that kernels in other
files call, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which vectorising needs. Infinities and NaNs keep their meaning.
OPTIONS = {"cache": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, keep the machine code on disk, and release the GIL while it runs."""
    return cast(Function, njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function))


def share(*functions: Callable[..., Any]) -> None:
    """Let kernels call these plain Python functions."""
    for function in functions:
        register_jitable(function)
