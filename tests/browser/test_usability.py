"""Faults that a newcomer would meet, in the report and in JupyterLab."""

from itertools import pairwise

import pytest

import inspector
from tests.support.expecting import expect
from tests.support.graphs import with_branches
from tests.support.tflite_builder import Graph, Op, T, build

DETAILS = '[data-panel="details"]'
EXPLANATION = '[data-panel="explanation"]'


def button(explorer, name):
    return explorer.get_by_role("button", name=name, exact=True)


def resize(explorer, width):
    explorer.evaluate("(root, width) => root.style.width = width + 'px'", width)


def overlap(a, b):
    sides = (("x", "width"), ("y", "height"))
    return all(a[at] < b[at] + b[size] - 1 and b[at] < a[at] + a[size] - 1 for at, size in sides)


def test_an_explanation_leaves_the_graph_usable_at_any_width(show):
    explorer = show("digits", "trace=run, selected=2")
    explorer.get_by_role("button", name="Explain [").first.click()
    expect(explorer.locator(f"{EXPLANATION} .gi-explain").first).to_be_attached()
    for width in (1000, 900, 760, 665, 500, 360):
        resize(explorer, width)
        stage, panel = (explorer.locator(s).bounding_box() for s in (".gi-stage", EXPLANATION))
        assert min(stage["width"], panel["width"]) >= 320, width
        assert min(stage["height"], panel["height"]) >= 140, width
        assert not overlap(stage, panel)
        expect(explorer.locator('[data-node="2"]')).to_be_in_viewport(ratio=0.9)


def test_the_selection_stays_in_view_as_the_room_changes(show):
    explorer = show("digits", "trace=run, selected=9")
    card, canvas = explorer.locator('[data-node="9"]'), explorer.locator(".gi-canvas")
    canvas.press("+")
    for change in (
        lambda: explorer.get_by_role("button", name="Explain [").first.click(),
        lambda: button(explorer, "Close the explanation").click(),
        lambda: button(explorer, "Cost").click(),
        lambda: resize(explorer, 700),
        lambda: button(explorer, "Close the tab").click(),
        lambda: resize(explorer, 1000),
    ):
        change()
        expect(card).to_be_in_viewport(ratio=0.99)


def test_following_and_closing_by_keyboard(show, request):
    settings = "trace=run, selected=2"
    if request.node.callspec.id != "lab":  # It links only the operands that it explains.
        settings += ", explain=run.explain(digits.nodes[2]).operands[:2]"
    explorer = show("digits", settings)
    details, explanation = explorer.locator(DETAILS), explorer.locator(EXPLANATION)
    keys = explorer.page.keyboard
    explorer.get_by_role("button", name="Explain [").first.press("Enter")
    expect(explanation).to_be_focused()
    operands = explanation.locator("[data-index]")
    expect(operands.first).to_be_attached()
    keys.press("Tab")
    keys.press("Tab")
    expect(explanation.locator("[data-index]:focus")).to_have_count(1)
    first = explanation.locator(":focus").bounding_box()
    keys.press("ArrowRight")
    assert explanation.locator(":focus").bounding_box()["x"] > first["x"]
    keys.press("Escape")
    expect(details).to_be_focused()

    button(details, "1×14×14×8").first.press("Enter")
    expect(details.locator("h3")).to_have_text("Tensor")
    expect(details).to_be_focused()
    button(details, "MAX_POOL_2D #1").press("Enter")
    button(details, "Back to the model").press("Enter")
    expect(details).to_be_focused()
    button(explorer, "Cost").press("Enter")
    button(explorer, "Close the tab").press("Enter")
    expect(explorer.locator(".gi-canvas")).to_be_focused()


def test_search_terms_combine_and_numbers_match_whole(show):
    explorer = show("digits")
    button(explorer, "Node table").click()
    search = explorer.get_by_role("searchbox")
    numbers = explorer.locator('[data-panel="nodes"] td:first-child')
    searches = {
        "conv stride 2": [6],
        "stride=2 pool": [1, 7],
        "STRIDE: (2, 2) conv": [6],
        "#1": [1],
        "node 7": [7],
        "conv #7": [],
        "1x216": [8, 9],
        "1x21": [],
        "1 × 28 × 28 × 8": [0, 1],
        "[1, 28, 28, 8] pool": [1],
        "28x28x1 padding same": [0],
        "8x28": [],
        "filter 16x3x3x8": [2],
        "stride 7": [],
    }
    for text, nodes in searches.items():
        search.fill(text)
        expect(numbers, text).to_have_text(list(map(str, nodes)))


@pytest.mark.parametrize("width", [360, 900])
def test_long_names_stay_readable(page, tmp_path, width):
    name = "mobilenet_v3_small_075_224_embedder_quantized_with_metadata_final_v2.tflite"
    (tmp_path / name).write_bytes(with_branches())
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(inspector.load(tmp_path / name).report(tmp_path / "r.html").as_uri())
    page.get_by_label("Graph", exact=True).select_option("3")
    crumbs = page.locator(".gi-crumb")
    expect(crumbs).to_have_text([name, "magnitude"])
    assert crumbs.evaluate_all("all => all.every((c) => c.scrollWidth <= c.clientWidth)")
    controls = page.locator(".gi-toolbar :is(.gi-crumb, select, .gi-search, .gi-switches)").all()
    boxes = [control.bounding_box() for control in controls]
    assert all(0 <= box["x"] <= width - box["width"] for box in boxes)
    assert not any(overlap(a, b) for at, a in enumerate(boxes) for b in boxes[:at])


@pytest.mark.parametrize("width", [360, 1280])
def test_a_deep_groups_trail_stays_readable(page, tmp_path, width):
    scopes = ["decoder", "waveform_generator", "noise_resblocks", "adaptive_norm", "affine"]
    names = ["/".join(scopes[:depth]) for depth in range(1, 6) for _ in range(130)]
    tensors = [T((1, 8), name=f"{name}/step_{at}") for at, name in enumerate(["x", "y", *names])]
    model = inspector.load(build(Graph([Op("ABS", [a], [b]) for a, b in pairwise(tensors)])))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(model.report(tmp_path / "r.html", raw=True).as_uri() + "#node=640")
    crumbs = page.locator(".gi-crumb")
    expect(page.locator('[data-node="640"]')).to_be_in_viewport(ratio=0.99)
    assert crumbs.evaluate_all("all => all.map((c) => c.textContent)")[1:] == scopes[1:]
    one_whole_line = "c => c.scrollWidth <= c.clientWidth && c.offsetHeight < 30"
    assert crumbs.evaluate_all(f"all => all.every({one_whole_line})")
    assert all(0 <= (box := c.bounding_box())["x"] <= width - box["width"] for c in crumbs.all())
    crumbs.nth(1).click()
    expect(page.locator(".gi-crumb[aria-current]")).to_have_text(scopes[1])
