"""Takes a network, a recipe or a training set from a user's Python file, named as `mynet.py:Net`."""

import ast
import hashlib
import inspect
import re
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from inkdigit.core.errors import InkdigitError, UsageError

_REFERENCE = re.compile(r"(.+\.py)(?::(\w*))?", re.DOTALL)


def is_reference(text: object) -> bool:
    """Return whether `text` names a Python file, or something in one."""
    return isinstance(text, str) and _REFERENCE.fullmatch(text) is not None


def load_object(reference: str) -> Any:
    """Run the file, as `import` would, and return what has the name after the colon."""
    file, name = _REFERENCE.findall(reference)[0]
    if not Path(file).is_file():
        raise InkdigitError(f"there is no file {file}")
    module = _imported(Path(file).resolve(), Path(file).read_bytes())
    if not name or not hasattr(module, name):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        problem = f"{file} defines no {name!r}" if name else f"name what to take from {file}"
        raise UsageError(problem + (f", as in {file}:{own[0]}" if own else ""))
    return getattr(module, name)


def source_digest(reference: str) -> str:
    """Return a digest of the program in a file, which its comments and layout do not change."""
    return hashlib.sha256(
        ast.unparse(ast.parse(Path(_REFERENCE.findall(reference)[0][0]).read_bytes())).encode()
    ).hexdigest()[:16]


def explained(error: BaseException) -> str:
    """Return an error of a user's code in one line, with the last place outside the libraries that it passed."""
    libraries = tuple(str(Path(sys.modules[name].__path__[0])) for name in ("inkdigit", "torch") if name in sys.modules)
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if not each.filename.startswith((*libraries, "<", sys.prefix, sys.base_prefix))]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}{place}"


def code_digest(kinds: Iterable[Any]) -> str:
    """Return a digest of the files that define these classes or functions, leaving out the libraries' own."""
    contents = set()
    for kind in kinds:
        with suppress(TypeError, OSError):  # It was typed at a prompt.
            if kind.__module__.partition(".")[0] not in ("torch", "inkdigit"):
                contents.add(Path(inspect.getfile(kind)).read_bytes())
    return hashlib.sha256(b"".join(sorted(contents))).hexdigest()[:16]


@cache
def _imported(path: Path, content: bytes) -> ModuleType:
    spec = spec_from_file_location(f"_inkdigit_{hashlib.sha256(bytes(path) + content).hexdigest()[:16]}", path)
    assert spec
    module = sys.modules[spec.name] = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the files beside it
    try:
        exec(compile(content, path, "exec", dont_inherit=True), vars(module))
    except SystemExit as error:
        raise InkdigitError(
            f'{path.name} exits as it is imported; put its script under `if __name__ == "__main__":`'
        ) from error
    except Exception as error:
        raise InkdigitError(f"{path.name} cannot be imported: {explained(error)}") from error
    return module
