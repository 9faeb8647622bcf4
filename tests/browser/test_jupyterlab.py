"""The explorer as a guest in JupyterLab: its keys, its runs, and a kernel that goes away."""

import nbformat
import numpy as np
import pytest
from PIL import Image

import inspector
from tests.support import browser as support
from tests.support.expecting import expect
from tests.support.tflite_builder import T, single

DETAILS = '[data-panel="details"]'


def open_picker(lab, source):
    output = lab.run(0, f"view = {source}\nview")
    output.get_by_label("Run on an input").click()
    return output, output.locator('[data-panel="inputs"]')


def test_keys_stay_in_the_explorer_wherever_it_was_clicked(lab):
    output = lab.run(0, "view = digits.show(run, selected=0)\nview")
    search = output.get_by_role("searchbox")
    output.get_by_label("Zoom in").click(click_count=3)
    for place in (".gi-minimap", f"{DETAILS} h3", ".gi-picture canvas", ".gi-tabbar"):
        lab.page.locator(".jp-InputPrompt").first.click()
        output.locator(place).first.click()
        lab.page.keyboard.type("00/max")
        expect(search, place).to_have_value("max")
        search.fill("")
    expect(lab.page.locator(".jp-CodeCell")).to_have_count(3)
    expect(lab.page.locator(".jp-Dialog")).to_have_count(0)


@pytest.mark.parametrize("inline", [False, True])
def test_ctrl_s_saves_the_notebook(lab, inline):
    output = lab.run(0, source := f"digits.show({inline=})  # to be saved")
    (output.frame_locator("iframe") if inline else output).locator('[data-node="0"]').click()
    lab.page.keyboard.press("ControlOrMeta+s")
    lab.page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    assert nbformat.read(lab.path, 4).cells[0].source == source


def test_run_is_usable_beside_an_explanation_in_a_narrow_explorer(lab):
    output, picker = open_picker(lab, "digits.show(run, selected=2)")
    output.locator(".gi").evaluate("root => root.style.width = '700px'")
    output.get_by_role("button", name="Explain [").first.click()
    picker.get_by_label("Example 3", exact=True).click()
    expect(picker.get_by_text("Ran on Example 3.")).to_be_in_viewport(ratio=1)
    above, graph = picker.bounding_box(), output.locator(".gi-stage").bounding_box()
    assert above["y"] + above["height"] <= graph["y"] and graph["height"] >= 140
    expect(output.locator('[data-node="2"]')).to_be_in_viewport(ratio=0.9)


def test_a_changed_file_of_the_same_name_runs_again(lab, tmp_path):
    model, path = inspector.sample("digits_int8"), tmp_path / "digit.npy"
    shown = "digits.run(digits.example_inputs[0], arithmetic='tflite-micro').show()"
    output, picker = open_picker(lab, shown)
    best = output.get_by_label("Top classes").locator("li").first
    for label in (3, 8):
        np.save(path, model.example_inputs[list(model.example_labels).index(label)])
        picker.locator("input").set_input_files(path)
        expect(best).to_contain_text(model.class_names[label])
        expect(picker.locator("input")).to_have_value("")
    expect(output.locator(DETAILS)).to_contain_text("Input: digit.npy")
    assert lab.evaluate("view.trace.arithmetic") == "'tflite-micro'"


def test_it_asks_how_to_scale_pixels_where_the_model_does_not_say(lab, tmp_path):
    model, picture = tmp_path / "plain.tflite", tmp_path / "grey.png"
    fields = {"filter_height": 1, "filter_width": 1, "stride_h": 1, "stride_w": 1}
    image, pooled = T((1, 4, 4, 3)), T((1, 4, 4, 3))
    model.write_bytes(single("MAX_POOL_2D", [image], pooled, "Pool2DOptions", **fields))
    Image.new("RGB", (4, 4), (51, 51, 51)).save(picture)
    _, picker = open_picker(lab, f"inspector.load({str(model)!r}).show()")
    picker.locator("input").set_input_files(picture)
    expect(picker).to_contain_text("How should the pixels be scaled?")
    expect(picker).not_to_contain_text("scaling=")
    picker.get_by_label("Pixel scaling").select_option("0..1")
    expect(picker).to_contain_text("Ran on grey.png.")
    assert lab.evaluate("round(float(view.trace.outputs[0].max()), 5)") == "0.2"

    np.save(tmp_path / "ready.npy", np.full((1, 4, 4, 3), 0.5, np.float32))
    picker.locator("input").set_input_files(tmp_path / "ready.npy")
    expect(picker).to_contain_text("Ran on ready.npy.")
    assert lab.evaluate("float(view.trace.outputs[0].max())") == "0.5"


def test_it_runs_the_signature_on_show(lab, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([-1, 2]))
    output, picker = open_picker(lab, "inspector.load(graphs.with_branches()).show()")
    expect(picker).to_contain_text("Takes flag")
    output.get_by_label("Graph", exact=True).select_option("3")
    expect(picker).to_contain_text("Takes x 2")
    picker.locator("input").set_input_files(tmp_path / "x.npy")
    expect(picker).to_contain_text("Ran on x.npy.")
    result = lab.evaluate("view.trace.entry.name, view.trace.outputs['y'].tolist()")
    assert result == "('magnitude', [1.0, 2.0])"


def test_a_run_brings_new_gradients(lab):
    model = inspector.sample("digits_float")
    expected = model.gradients(model.example_inputs[5], element=3)
    floats = "inspector.sample('digits_float')"
    shown = f"{floats}.gradients({floats}.example_inputs[0], element=3).show()"
    output, picker = open_picker(lab, shown)
    picker.get_by_label("Example 5", exact=True).click()
    expect(output.locator(DETAILS)).to_contain_text(f"{expected.target} = {expected.loss:.6g}")
    expect(output.get_by_role("img", name="Saliency map")).to_be_visible()
    expect(output.get_by_label("Colour by")).to_have_value("gradient")


def test_clearing_the_trace_clears_the_page(lab):
    output = lab.run(0, "view = digits.show(run, overlay='time')\nview")
    expect(output.get_by_label("Top classes")).to_be_visible()
    assert lab.evaluate("setattr(view, 'trace', None) or view.overlay") == "''"
    expect(output.get_by_label("Top classes")).to_have_count(0)
    expect(output.locator(".gi-legend")).to_have_count(0)
    refused = lab.run(2, "view.overlay = 'tiem'")
    expect(refused).to_contain_text("There is no overlay 'tiem'")
    lab.run(2, "")


def test_after_a_restart_it_says_to_run_the_cell_again(browser, jupyter):
    page = browser.new_page(viewport=support.VIEWPORT)
    output = jupyter.open(page, ["import inspector\ninspector.sample('digits_int8')"]).run(0)
    output.locator(support.DRAWN).wait_for()
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    output.locator('[data-node="0"]').click()
    expect(output.locator(DETAILS)).to_contain_text("Run the cell again")
    page.close()
