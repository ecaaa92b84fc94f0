"""How every Numba kernel is compiled, and where its machine code is kept."""

import hashlib
import re
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from inkdigit.core.caches import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which vectorising needs. Infinities and NaNs keep their meaning.
OPTIONS = {"cache": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}
_PACKAGE = Path(__file__).parent.parent
_CONFIGURING = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile `function` on first use, keep the machine code on disk, and release the GIL while it runs."""
    return cast(Function, cached(numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS), function))


def cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Apply a Numba decorator, with a cache that is named by all the sources that `function` may use.

    Numba itself notices only a change in the function's own file, and not one in what it calls.
    """
    with _CONFIGURING:
        usual = numba.config.CACHE_DIR
        folder = Path(usual) if usual else cache_folder("kernels", preferred=_PACKAGE / "__pycache__")
        numba.config.CACHE_DIR = str(folder / sources_digest(Path(function.__code__.co_filename)))
        try:
            return decorator(function)
        finally:
            numba.config.CACHE_DIR = usual


@cache
def sources_digest(file: Path) -> str:
    """Return a digest of a module, and of the package's modules that it imports, directly or through others."""
    files = [file]
    for each in files:
        files += [found for found in _imports(each) if found not in files]
    return hashlib.sha256(b"".join(each.read_bytes() for each in files)).hexdigest()[:16]


@cache
def _imports(file: Path) -> list[Path]:
    lines = re.findall(r"^from inkdigit\.(\S+) import (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
    names = {name for module, members in lines for name in (module, *(f"{module}.{m}" for m in members.split(", ")))}
    paths = (_PACKAGE / (name.replace(".", "/") + end) for name in sorted(names) for end in (".py", "/__init__.py"))
    return [path for path in paths if path.is_file()]


def share(*functions: Callable[..., Any]) -> None:
    """Let kernels call these plain Python functions."""
    for function in functions:
        register_jitable(function)
