"""One browser and one Jupyter server for all of these tests."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import browser as support

SET_UP = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
import numpy as np, inspector
from inspector.display.result import Section
from tests.support import graphs, reports
digits = inspector.sample("digits_int8")
run = digits.run(digits.example_inputs[0])
"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    with support.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def jupyter(tmp_path_factory):
    with support.jupyter(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture(scope="session")
def lab(browser, jupyter):
    """An open notebook. Its second cell is for each test to fill."""
    page = browser.new_page(viewport=support.VIEWPORT)
    notebook = jupyter.open(page, ["", SET_UP, ""])
    notebook.run(1)
    yield notebook
    page.close()


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error or on any request to a server."""
    page = browser.new_page(viewport=support.VIEWPORT, offline=True)
    problems = []
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
    yield page
    page.close()
    assert not problems


@pytest.fixture(params=["report", "lab"])
def show(request, tmp_path):
    """Takes Python source for a model and for settings; gives the explorer, in either host."""

    def in_report(model, settings=""):
        page, path = request.getfixturevalue("page"), tmp_path / "report.html"
        exec(f"{SET_UP}\n{model}.report({str(path)!r}, weight_values=True, {settings})", {})
        page.goto(path.as_uri())
        return page

    def in_lab(model, settings=""):
        return request.getfixturevalue("lab").run(0, f"view = {model}.show({settings})\nview")

    def show(*source):
        explorer = (in_report if request.param == "report" else in_lab)(*source).locator(".gi")
        expect(explorer).to_have_attribute("data-state", "drawn")
        return explorer

    return show
