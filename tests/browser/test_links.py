"""A report's address, and the ways from one place in a graph to another."""

import pytest

import inspector
from tests.support.browser import DRAWN
from tests.support.expecting import expect
from tests.support.graphs import generated, with_branches

DETAILS = '[data-panel="details"]'
SELECTED = ".gi-card[aria-current]"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("links") / "digits.html"
    return inspector.sample("digits_int8").report(path).as_uri()


def test_the_address_follows_the_selection_and_can_be_copied(page, report):
    page.goto(f"{report}#node=0")
    page.locator('[data-node="1"]').click()
    expect(page).to_have_url(f"{report}#node=1")
    page.get_by_label("Copy link").click()
    expect(page.get_by_label("Copy link")).to_have_text("Copied")
    page.get_by_role("searchbox").press("Control+v")
    assert page.get_by_role("searchbox").evaluate("field => field.value") == f"{report}#node=1"
    page.get_by_label("Back to the model").click()
    expect(page).to_have_url(report)


def test_the_address_names_the_graph(page, tmp_path):
    report = inspector.load(with_branches()).report(tmp_path / "r.html").as_uri()
    page.goto(f"{report}#node=2:0")
    expect(page.locator(SELECTED)).to_contain_text("NEG")
    page.get_by_label("Graph", exact=True).select_option("3")
    page.locator("[data-node]", has_text="ABS").click()
    expect(page).to_have_url(f"{report}#node=3:0")


def test_a_bad_link_says_so(page, report):
    for wanted in ("11", "4:0", "seven", "-1"):
        page.goto(f"{report}#node={wanted}")
        expect(page.get_by_role("alert")).to_contain_text(f'node "{wanted}", which this model')
        expect(page.locator(SELECTED)).to_have_count(0)
    page.locator('[data-node="1"]').click()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_phone_scrolls_to_the_linked_node(page, report):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{report}#node=9")
    expect(page.locator('[data-node="9"]')).to_be_in_viewport(ratio=0.99)
    expect(page.locator(f"{DETAILS} h3")).to_be_in_viewport()


def test_the_wheel_scrolls_the_page(page, tmp_path):
    page.goto(inspector.load(generated("chain", 200)).report(tmp_path / "r.html").as_uri())
    page.locator(f"{DRAWN} .gi-canvas").hover()
    before = page.locator(".gi-world").get_attribute("style")
    page.mouse.wheel(0, 200)
    page.wait_for_function("scrollY > 0")
    assert page.locator(".gi-world").get_attribute("style") == before


def test_following_a_port_selects_the_node_beyond_it(show):
    explorer = show("inspector.load(graphs.generated('chain', 600))", "selected=120")
    explorer.locator(".gi-port", has_text="from").dblclick()
    expect(explorer.locator(SELECTED)).to_have_attribute("data-node", "119")
    explorer.locator(".gi-canvas").press("ArrowDown")
    explorer.locator(".gi-canvas").press("Enter")
    expect(explorer.locator(SELECTED)).to_have_attribute("data-node", "120")


def test_an_edge_of_several_tensors_lists_them_all(show):
    explorer = show("inspector.load(graphs.generated('skips', 600))")
    label = explorer.locator("[data-edge]", has_text="tensors").first
    count = int(label.inner_text().split()[0])
    label.click()
    expect(explorer.locator(f"{DETAILS} h3")).to_have_text(f"{count} tensors")
    expect(explorer.locator(f"{DETAILS} dt", has_text="made by")).to_have_count(count)
