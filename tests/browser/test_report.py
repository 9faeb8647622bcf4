import numpy as np
import pytest

import inspector
from tests.support.browser import DRAWN
from tests.support.expecting import expect
from tests.support.graphs import with_hostile_names
from tests.support.tflite_builder import T, const, single


@pytest.fixture
def report(tmp_path):
    return inspector.sample("digits_int8").report(tmp_path / "digits.html").as_uri()


def test_a_link_opens_at_a_node_and_weights_show_only_statistics(page, report):
    page.goto(f"{report}#node=9")
    details = page.locator('[data-panel="details"]')
    expect(page.locator('[data-node="9"]')).to_be_in_viewport()
    expect(details.get_by_label("Histogram")).to_be_visible()
    expect(details).to_contain_text("does not hold these values")
    expect(details.locator("canvas")).to_have_count(0)


def test_it_opens_with_the_answer(page, tmp_path):
    findings = inspector.sample("digits_int8").check(max_macs=1)
    page.goto(findings.report(tmp_path / "r.html", tab="").as_uri())
    expect(page.locator("#answer")).to_contain_text("487,216 MACs")
    expect(page.locator(DRAWN)).to_be_in_viewport(ratio=1)
    page.locator("#answer").get_by_role("link", name="node 2").click()
    expect(page.locator(".gi-card[aria-current]")).to_have_attribute("data-node", "2")
    expect(page.locator("#picture")).to_be_hidden()


def test_it_prints_a_picture_in_place_of_the_explorer(chromium_page, report):
    chromium_page.goto(report)
    chromium_page.locator(DRAWN).wait_for()
    chromium_page.emulate_media(media="print")
    expect(chromium_page.locator("#picture svg")).to_be_visible()
    expect(chromium_page.locator(DRAWN)).to_be_hidden()


def test_an_operand_that_it_does_not_explain_offers_one_that_it_does(page, tmp_path):
    model = inspector.sample("digits_int8")
    trace = model.run(model.example_inputs[0])
    page.goto(model.report(tmp_path / "r.html", trace=trace, selected=2).as_uri())
    explanation = page.locator('[data-panel="explanation"]')
    page.get_by_role("button", name="Explain [").click()
    expect(explanation).to_contain_text("Further back")
    expect(explanation.locator("[data-index]")).to_have_count(0)
    explanation.get_by_role("button", name="Explain [").click()
    expect(explanation).to_contain_text("MAX_POOL_2D")


def test_it_follows_the_system_theme(chromium_page, report):
    page = chromium_page
    page.goto(report)
    expect(page.locator(DRAWN)).to_have_attribute("data-theme", "light")
    page.emulate_media(color_scheme="dark")
    expect(page.locator(DRAWN)).to_have_attribute("data-theme", "dark")


def test_it_reads_with_scripts_off(browser, report, tmp_path):
    page = browser.new_page(java_script_enabled=False)
    page.goto(report)
    expect(page.locator("svg text", has_text="MAX_POOL_2D")).to_be_visible()
    expect(page.locator("main")).to_contain_text("filter(h,w): 2,2")
    expect(page.get_by_label("Tensor lifetimes and offsets")).to_be_attached()
    page.goto(inspector.load(with_hostile_names()).report(tmp_path / "names.html").as_uri())
    expect(page.locator("main")).to_contain_text("</script><img")
    expect(page.locator("img")).to_have_count(0)
    page.close()


def test_a_tensor_larger_than_a_page_is_paged(page, tmp_path):
    weights = np.arange(600 * 4, dtype=np.int64).reshape(600, 4) + 2**60
    model = inspector.load(
        single("ADD", [T((600, 4), "int64"), const(weights)], T((600, 4), "int64"))
    )
    page.goto(model.report(tmp_path / "r.html", weight_values=True, selected=0).as_uri())
    page.get_by_label("Next rows").click()
    expect(page.locator(".gi-readout")).to_have_text(f"[512, 0] {weights[512, 0]}")
    page.get_by_label("Values").press("ArrowUp")
    expect(page.locator(".gi-readout")).to_have_text(f"[511, 0] {weights[511, 0]}")


def test_the_tables_follow_the_explorer_and_a_link_opens_at_one(page, report):
    page.goto(report)
    explorer = page.locator(DRAWN).bounding_box()
    assert page.locator("main").bounding_box()["y"] < explorer["y"] + explorer["height"] + 60
    page.goto("about:blank")
    page.goto(f"{report}#memory")
    page.locator(DRAWN).wait_for()
    expect(page.locator("#memory h2")).to_be_in_viewport()


def test_on_a_phone_a_wide_table_scrolls_and_the_page_does_not(page, report):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{report}#cost")
    row = page.locator("#cost tr", has_text="225,792")
    row.wait_for()
    assert row.bounding_box()["height"] < 50
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
