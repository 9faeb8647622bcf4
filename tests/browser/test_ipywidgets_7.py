"""The widgets on ipywidgets 7.7, which Colab ships, and on its front end."""

import os
from pathlib import Path

import pytest

from tests.support import browser as support
from tests.support.expecting import expect

ROOT = Path(__file__).parents[2]
PACKAGES = ROOT / "build" / "ipywidgets-7"
DETAILS = '[data-panel="details"]'


@pytest.fixture(scope="module")
def notebook(browser, tmp_path_factory):
    if not PACKAGES.exists():
        pytest.skip("Needs `make build/ipywidgets-7`.")
    first = {
        "PYTHONPATH": os.pathsep.join(map(str, (PACKAGES, ROOT))),
        "JUPYTER_PATH": str(PACKAGES / "share" / "jupyter"),
    }
    with support.jupyter(tmp_path_factory.mktemp("jupyter"), first) as server:
        page = browser.new_page(viewport=support.VIEWPORT)
        set_up = "import inspector, ipywidgets\nmodel = inspector.sample('digits_int8')"
        notebook = server.open(page, ["", set_up])
        notebook.run(1)
        assert notebook.evaluate("ipywidgets.version_info[:2]") == "(7, 7)"
        yield notebook
        page.close()


def shown_types(notebook):
    output = "jupyterapp.shell.currentWidget.content.widgets[0].model.outputs.get(0)"
    return notebook.page.evaluate(f"Object.keys({output}.data)")


def test_a_model_on_the_last_line_draws(notebook):
    expect(notebook.run(0, "model").locator(support.DRAWN)).to_be_visible()


def test_the_explorer_syncs_runs_and_carries_its_picture(notebook):
    output = notebook.run(0, "view = model.show()\nview")
    output.locator('[data-node="0"]').click()
    expect(output.locator('[data-picture="filters"]')).to_be_visible()
    assert notebook.evaluate("view.selected") == "0"
    assert "image/svg+xml" in shown_types(notebook)
    output.get_by_label("Run on an input").click()
    output.locator("input[type=file]").set_input_files(ROOT / "samples/data/seven.png")
    expect(output.locator('[data-picture="feature maps"]')).to_be_visible()
    notebook.evaluate("setattr(view, 'selected', 9)")
    expect(output.locator(f"{DETAILS} h3")).to_have_text("FULLY_CONNECTED")


def test_the_playground_steps(notebook):
    output = notebook.run(0, "play = inspector.playground()\nplay")
    output.get_by_role("button", name="Next").click()
    expect(output.locator(".gi-figure")).to_contain_text("Output at row 0, column 1")
    assert notebook.evaluate("play.controls['position'].value") == "1"
    assert "text/html" in shown_types(notebook)
