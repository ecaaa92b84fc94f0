"""The public names are the same for `dir`, for type checkers and on the reference page."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import inkdigit

PUBLIC = {name for name in dir(inkdigit) if not name.startswith("_")}


def test_every_name_loads_and_is_known_to_type_checkers():
    imports = [node for node in ast.walk(ast.parse(Path(inkdigit.__file__).read_text())) if hasattr(node, "module")]
    typed = {alias.name for node in imports if node.module.startswith("inkdigit") for alias in node.names}
    assert typed - {"naming_extras", "prepare_environment"} == PUBLIC
    assert all(getattr(inkdigit, name).__doc__ for name in PUBLIC)


def test_the_reference_page_has_a_row_for_every_name():
    page = (Path(__file__).parent.parent / "docs/api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `(\w+)[(`]", page, re.MULTILINE)) == PUBLIC


def test_help_and_star_imports_need_no_extra():
    absent = "import sys; sys.modules.update(dict.fromkeys(['torch', 'numba', 'onnx', 'scipy', 'sklearn']))"
    program = f"{absent}; from inkdigit import *; import inkdigit, pydoc; print(pydoc.plaintext.document(inkdigit))"
    assert "load_results" in subprocess.check_output([sys.executable, "-c", program], text=True)
