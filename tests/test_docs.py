"""The manual and the notebooks run as written."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import inspector
from scripts import op_tables
from scripts.manual_examples import EXAMPLE, is_current, run_examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "samples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def name(path):
    return path.stem


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=name
)
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inspector.limits, "run_bytes", inspector.limits.run_bytes)  # a page sets it
    for example, printed in run_examples(page):
        if not is_current(example, printed):
            assert printed == example["shown"], f"python -m scripts.manual_examples {page}"


@pytest.mark.parametrize(
    ("shown", "current"), [("a 1\nb 2\n", True), ("a ...\nb 2\n", True), ("a 1\nb 3\n", False)]
)
def test_a_stale_output_is_noticed(shown, current, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f'```python\nprint("a 1\\nb 2")\n```\n\n```text\n{shown}```\n')
    assert [is_current(*each) for each in run_examples(page)] == [current]


def test_commands_print_what_the_pages_show(tmp_path):
    session = re.compile(r"^```console\n\$ (inspector .*?)\n(.*?)^```", re.MULTILINE | re.DOTALL)
    for page in PAGES:
        for command, shown in session.findall(page.read_text("utf-8")):
            arguments = [sys.executable, "-m", *shlex.split(command)]
            run = subprocess.run(arguments, cwd=tmp_path, capture_output=True, encoding="utf-8")
            assert doctest.OutputChecker().check_output(shown, run.stdout, doctest.ELLIPSIS), run


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md", "docs/front-end.md"])
def test_the_paths_that_contributors_are_sent_to_exist(page):
    named = re.findall(r"`([\w<>./]+/(?:\w+\.\w+)?)`", (ROOT / page).read_text("utf-8"))
    roots = [ROOT / folder for folder in (".", "inspector", "inspector/runtime", "widgets/src")]
    patterns = {re.sub(r"<\w+>", "*", path) for path in named}
    assert patterns
    assert not {each for each in patterns if not any(any(root.glob(each)) for root in roots)}


def test_the_op_tables_are_current():
    assert op_tables.PAGE.read_text("utf-8") == op_tables.page(), "run scripts/op_tables.py"


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/**/[!.]*.ipynb")), ids=name)
def test_notebooks_run(path, tmp_path):
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)
