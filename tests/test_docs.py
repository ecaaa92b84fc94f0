"""The manual's examples run, print what it shows, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from command_line import inkdigit

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
RUNNABLE = [page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8"))]
# These print the same on every machine. Others print times, or figures that depend on the processor.
EXACT_OUTPUT = {"README.md", "reading.md"}


def run_console(block, *, exact):
    for command, shown in re.findall(
        r"^\$ inkdigit (.*)\n((?:[^$\n].*\n|\n)*)", block.replace("\\\n", ""), re.MULTILINE
    ):
        code, output, messages = inkdigit(*shlex.split(command, comments=True))
        assert not code, f"{command}: {messages}"
        if exact and shown.strip():
            assert output.split() == shown.split(), command


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        else:
            run_console(block, exact=page.name in EXACT_OUTPUT)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []
