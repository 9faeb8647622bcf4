"""One of each browser and one Jupyter server for all of these tests."""

import shutil
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from pathlib import Path

import pytest

from tests.support import browser as support
from tests.support import driven_page, webdriver
from tests.support.expecting import expect

SET_UP = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
import numpy as np, inspector
from inspector.display.result import Section
from tests.support import graphs, reports
digits = inspector.sample("digits_int8")
run = digits.run(digits.example_inputs[0])
"""
PROGRAMS = {"firefox": "firefox-esr", "webkit": "WebKitWebDriver"}
BROWSERS = ["chromium", *PROGRAMS]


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
def chromium_page(browser):
    """A page that fails its test on a script error or on any request to a server."""
    page = browser.new_page(viewport=support.VIEWPORT, offline=True)
    problems = []
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
    yield page
    page.close()
    assert not problems


@pytest.fixture(scope="session")
def drivers(tmp_path_factory):
    """Gives Firefox or WebKit by name, and starts it the first time."""

    @cache
    def driver(name):
        if not shutil.which(PROGRAMS[name]):
            pytest.skip(f"Needs {PROGRAMS[name]}, which `make test` installs on Debian.")
        return running.enter_context(getattr(webdriver, name)(tmp_path_factory.mktemp(name)))

    with ExitStack() as running:
        yield driver


@contextmanager
def page_in(name, request):
    if name == "chromium":
        yield request.getfixturevalue("chromium_page")
        return
    driver, folder = request.getfixturevalue("drivers")(name), request.getfixturevalue("tmp_path")
    page = driven_page.Page(driver, folder)
    page.set_viewport_size(support.VIEWPORT)
    yield page
    page.goto("about:blank")
    assert not page.errors


@pytest.fixture(params=BROWSERS)
def page(request):
    """A page in each browser. It fails its test on a script error."""
    with page_in(request.param, request) as page:
        yield page


@pytest.fixture(params=[*BROWSERS, "lab"])
def show(request, tmp_path):
    """Takes Python source for a model and for settings; gives the explorer.

    That is a report in each browser, and then the widget in JupyterLab.
    """

    def in_report(model, settings=""):
        path = tmp_path / "report.html"
        exec(f"{SET_UP}\n{model}.report({str(path)!r}, weight_values=True, {settings})", {})
        page.goto(path.as_uri())
        return page

    def in_lab(model, settings=""):
        return request.getfixturevalue("lab").run(0, f"view = {model}.show({settings})\nview")

    def show(*source):
        explorer = (in_report if page else in_lab)(*source).locator(".gi")
        expect(explorer).to_have_attribute("data-state", "drawn")
        return explorer

    with nullcontext() if request.param == "lab" else page_in(request.param, request) as page:
        yield show
