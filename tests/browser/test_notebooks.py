"""The widget in each notebook host."""

import io
import subprocess
import sys

import nbformat
import numpy as np
from PIL import Image

import inspector
from tests.support import browser as support
from tests.support.browser import DRAWN
from tests.support.expecting import expect

DETAILS = '[data-panel="details"]'
SAMPLE = "import inspector\nmodel = inspector.sample('digits_int8')\n"


def test_the_selection_syncs_both_ways_and_keys_stay_in_the_explorer(lab):
    output = lab.run(0, "view = digits.show()\nview")
    output.locator('[data-node="1"]').click()
    expect(output.locator(DETAILS)).to_contain_text("filter(h,w)2,2")
    assert lab.evaluate("view.selected, view.selected_node.op") == "(1, 'MAX_POOL_2D')"
    lab.evaluate("setattr(view, 'selected', digits.nodes[9])")
    expect(output.locator(f"{DETAILS} h3")).to_have_text("FULLY_CONNECTED")
    expect(output.locator('[data-node="9"]')).to_be_in_viewport()

    for key in "abdd":  # In command mode these would add and delete cells.
        output.locator(".gi-canvas").press(key)
    expect(lab.page.locator(".jp-Cell")).to_have_count(3)
    world = output.locator(".gi-world")
    before = world.get_attribute("style")
    wheel = "e => e.dispatchEvent(new WheelEvent('wheel', {deltaY: 99, cancelable: true}))"
    assert output.locator(".gi-canvas").evaluate(wheel), "the wheel was trapped"
    assert world.get_attribute("style") == before


def test_a_busy_kernel_stops_neither_search_nor_summaries(lab):
    output = lab.run(0, "inspector.load(graphs.generated('chain', 600))")
    expect(output.locator(DRAWN)).to_be_visible()
    flag = lab.path.with_suffix(".done")
    lab.start(2, f"import os, time\nwhile not os.path.exists({flag.name!r}): time.sleep(0.02)")
    try:
        output.get_by_role("searchbox").fill("stage_3/block_1/conv_2")
        expect(output.locator(".gi-search output")).to_have_text("1 found")
        output.get_by_role("searchbox").press("Enter")
        expect(output.locator(DETAILS)).to_contain_text("stride(h,w)1,1")
        expect(output.locator(".gi-stage")).to_contain_text("Waiting for the kernel")
    finally:
        flag.touch()
    expect(output.locator('[data-node="374"]')).to_be_in_viewport()


def test_picking_an_example_or_dropping_an_image_runs_the_model(lab):
    model = inspector.sample("digits_int8")
    names = [model.class_names[label] for label in model.example_labels]
    other = next(at for at, name in enumerate(names) if name != names[1])
    output = lab.run(0, "view = digits.show()\nview")
    best = output.get_by_label("Top classes").locator("li").first
    output.get_by_label("Run on an input").click()
    output.get_by_label("Example 1", exact=True).click()
    expect(best).to_contain_text(names[1])

    file = io.BytesIO()
    Image.fromarray(np.uint8(model.example_inputs[other][..., 0] * 255)).save(file, "png")

    def drop(content, padding=0):
        output.locator(".gi-canvas").evaluate(
            """(canvas, [bytes, padding]) => {
                const dataTransfer = new DataTransfer();
                const parts = [new Uint8Array(bytes), new Uint8Array(padding)];
                dataTransfer.items.add(new File(parts, "digit.png"));
                canvas.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
            }""",
            [list(content), padding],
        )

    drop(file.getvalue())
    expect(best).to_contain_text(names[other])
    assert lab.evaluate("int(view.trace.outputs[0].argmax())") == str(model.example_labels[other])
    drop(b"not an image")
    expect(output.locator(".gi-picker")).to_contain_text("Cannot read digit.png")
    drop(b"", padding=9 << 20)
    expect(output.locator(".gi-picker")).to_contain_text("Pass its path to model.run")


def test_linked_explorers_in_a_box_that_starts_hidden(lab):
    output = lab.run(
        0,
        "import ipywidgets\n"
        "left, right = digits.show(), inspector.sample('digits_float').show(theme='dark')\n"
        "ipywidgets.link((left, 'selected'), (right, 'selected'))\n"
        "box = ipywidgets.HBox([left, right], layout={'display': 'none'})\nbox",
    )
    expect(output.locator(DRAWN)).to_have_count(2)
    lab.evaluate("setattr(box.layout, 'display', 'flex')")
    left, right = output.locator(DRAWN).all()
    expect(right.locator(".gi-input")).to_be_in_viewport(ratio=1)
    left.locator('[data-node="1"]').click()
    expect(right.locator(f"{DETAILS} h3")).to_have_text("MAX_POOL_2D")
    expect(left).to_have_attribute("data-theme", "light")
    expect(right).to_have_attribute("data-theme", "dark")


def test_the_inline_page_needs_no_widget(lab):
    frame = lab.run(0, "digits.show(run, inline=True)").frame_locator("iframe")
    frame.locator('[data-node="1"]').click()
    expect(frame.locator('[data-picture="feature maps"]')).to_be_visible()


def test_notebook_7(browser, jupyter):
    page = browser.new_page(viewport=support.VIEWPORT)
    notebook = jupyter.open(page, [SAMPLE + "view = model.show()\nview"], "notebooks")
    output = notebook.run(0)
    output.locator('[data-node="0"]').click()
    expect(output.locator('[data-picture="filters"]')).to_be_visible()
    assert notebook.evaluate("view.selected") == "0"
    page.close()


def test_marimo(browser, tmp_path):
    (tmp_path / "app.py").write_text(
        "import marimo\napp = marimo.App(width='full')\n"
        "@app.cell\ndef _():\n    import inspector, marimo as mo\n"
        "    view = mo.ui.anywidget(inspector.sample('digits_int8').show())\n    view\n"
        "    return inspector, mo, view\n"
        "@app.cell\ndef _(mo, view):\n    mo.md(f'Chosen: {view.selected}')\n"
        "@app.cell\ndef _(inspector):\n    inspector.sample('digits_float')\n"
    )
    port = support.free_port()
    arguments = f"marimo run app.py --headless --host 127.0.0.1 --port {port}".split()
    with support.server(arguments, port, tmp_path) as address:
        page = browser.new_page(viewport=support.VIEWPORT)
        page.goto(address)
        expect(page.locator(DRAWN)).to_have_count(2, timeout=90_000)
        first, second = page.locator(DRAWN).all()
        first.locator('[data-node="2"]').click()
        expect(first.locator('[data-picture="filters"]')).to_be_visible()
        expect(page.get_by_text("Chosen: 2")).to_be_visible()
        expect(second.locator(f"{DETAILS} h3")).to_have_text("digits_float.tflite")
        page.close()


def test_a_saved_notebook_is_small_and_converts_to_html_with_a_picture(browser, tmp_path):
    from nbclient import NotebookClient

    cell = nbformat.v4.new_code_cell(SAMPLE + "model.run(model.example_inputs[0]).show()")
    notebook = NotebookClient(nbformat.v4.new_notebook(cells=[cell])).execute()
    assert "widgets" in notebook.metadata
    assert len(nbformat.writes(notebook).encode()) < 500_000

    del notebook.metadata["widgets"]  # As JupyterLab saves it by default.
    nbformat.write(notebook, tmp_path / "saved.ipynb")
    command = [sys.executable, "-m", "nbconvert", "--to", "html", "saved.ipynb"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "saved.html").as_uri())
    assert page.locator(".jp-RenderedSVG img").evaluate("image => image.naturalHeight") > 1000
    page.close()
