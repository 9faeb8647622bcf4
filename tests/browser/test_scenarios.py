"""What a user does with the explorer. Each scenario runs in the report and in JupyterLab."""

import re

import numpy as np
import pytest

import inspector
from tests.support.expecting import expect
from tests.support.graphs import HOSTILE, generated


def node(explorer, index):
    return explorer.locator(f'[data-node="{index}"]')


def details(explorer):
    return explorer.locator('[data-panel="details"]')


def selected(explorer):
    return explorer.locator(".gi-card[aria-current]")


def button(explorer, name):
    return explorer.get_by_role("button", name=name, exact=True)


def fields(explorer):
    # In one read: more rows arrive from Python at any moment.
    pairs = "terms => terms.map((term) => [term.innerText, term.nextElementSibling.innerText])"
    return dict(details(explorer).locator("dt").evaluate_all(pairs))


def test_reading_a_model(show):
    explorer = show("digits")
    for text in ("1×28×28×1 NHWC int8", "serving_default", "No training info", "MLIR Converted."):
        expect(details(explorer)).to_contain_text(text)
    expect(explorer.locator(".gi-input")).to_contain_text("image")
    expect(explorer.locator(".gi-input")).to_be_in_viewport()
    node(explorer, 0).click()
    for _ in range(2):  # Where the first picture is small, its cards are single lines.
        explorer.locator(".gi-canvas").press("+")
    expect(node(explorer, 0)).to_contain_text(re.compile("CONV_2D.*RELU.*8×3×3×1.*stride 1,1"))
    expect(explorer.locator(".gi-edge-label").first).to_have_text("1×28×28×8 NHWC")

    node(explorer, 1).click()
    expect(details(explorer).locator("h3")).to_have_text("MAX_POOL_2D")
    assert list(fields(explorer).items())[:6] == [
        ("value", "1×28×28×8 NHWC int8"),
        ("filter(h,w)", "2,2"),
        ("stride(h,w)", "2,2"),
        ("padding", "VALID"),
        ("pads(t,b,l,r)", "0,0,0,0"),
        ("fused", "NONE"),
    ]
    expect(explorer.locator(".gi-card.gi-producer")).to_have_attribute("data-node", "0")
    expect(explorer.locator(".gi-card.gi-consumer")).to_have_attribute("data-node", "2")
    button(details(explorer), "1×28×28×8").click()
    expect(details(explorer)).to_contain_text("N 1 × H 28 × W 28 × C 8")
    button(details(explorer), "CONV_2D #0").click()
    expect(selected(explorer)).to_have_attribute("data-node", "0")

    node(explorer, 7).click()  # Off screen: scrolling to it pans the graph.
    expect(details(explorer).locator("h3")).to_have_text("AVERAGE_POOL_2D")


def test_moving_about(show):
    explorer = show("digits")
    canvas, mouse = explorer.locator(".gi-canvas"), explorer.page.mouse
    before = node(explorer, 0).bounding_box()
    canvas.hover(position={"x": 30, "y": 200})
    corner = canvas.bounding_box()
    mouse.down()
    mouse.move(corner["x"] + 70, corner["y"] + 230)
    mouse.up()
    after = node(explorer, 0).bounding_box()
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((40, 30), abs=1)

    canvas.press("Home")
    for key, index in (("Down", 0), ("Down", 1), ("Down", 2), ("Down", 3), ("Up", 2)):
        canvas.press(f"Arrow{key}")
        expect(selected(explorer)).to_have_attribute("data-node", str(index))
    button(explorer, "Left to right").click()
    expect(canvas).to_have_attribute("data-direction", "LR")
    first, second = explorer.locator(".gi-input").bounding_box(), node(explorer, 0).bounding_box()
    assert second["x"] > first["x"] + first["width"]
    canvas.press("ArrowRight")
    expect(selected(explorer)).to_have_attribute("data-node", "3")
    canvas.press("Escape")
    expect(details(explorer).locator("h3")).to_have_text("digits_int8.tflite")


def test_the_wheel_zooms_while_ctrl_is_held(show, request):
    if request.node.callspec.id == "webkit":
        pytest.skip("WebKit's driver sends the wheel without the keys that are held.")
    explorer = show("digits")
    explorer.locator(".gi-canvas").hover(position={"x": 30, "y": 200})
    before = node(explorer, 0).bounding_box()
    explorer.page.keyboard.down("Control")
    for _ in range(3):
        explorer.page.mouse.wheel(0, 120)
    explorer.page.keyboard.up("Control")
    height = "document.querySelector('.gi [data-node]').getBoundingClientRect().height"
    explorer.page.wait_for_function(f"{height} < {0.7 * before['height']}")


def test_search_table_and_overlays(show):
    panels = "{'Notes': [Section('Slow', rows=[{'node': 6, 'why': 'strided'}])]}"
    overlays = "{'score': {0: 1.5, 3: 40, 9: float('nan')}, 'kind': {1: 'cheap', 2: 'dear'}}"
    explorer = show("digits", f"trace=run, overlays={overlays}, panels={panels}")
    expect(explorer.locator(".gi-legend")).to_contain_text(re.compile("score.*1.5.*40"))
    expect(explorer.locator(".gi-tag")).to_have_text(["1.5", "40", "nan"])
    for name, legend in (("kind", "cheap"), ("time", "ms"), ("activation range", "log scale")):
        explorer.get_by_label("Colour by").select_option(name)
        expect(explorer.locator(".gi-legend")).to_contain_text(legend)

    search, tally = explorer.get_by_role("searchbox"), explorer.locator(".gi-search output")
    for text, found in (("stride 2,2", 3), ("1x216", 2), ("widen", 1), ("pool", 2)):
        search.fill(text)
        expect(tally).to_have_text(f"{found} found")
    for key, index in (("Enter", 1), ("Enter", 7), ("Enter", 1), ("Shift+Enter", 7)):
        search.press(key)
        expect(selected(explorer)).to_have_attribute("data-node", str(index))
    button(explorer, "Regular expression").click()
    for text, said in (("^(ADD|SOFTMAX)$", "2 found"), ("(", "bad regex"), ("", "")):
        search.fill(text)
        expect(tally).to_have_text(said)

    button(explorer, "Node table").click()
    expect(explorer.locator('tr[aria-selected="true"]')).to_contain_text("AVERAGE_POOL")
    button(explorer, "weight bytes").click()
    explorer.get_by_role("row").nth(1).click()
    expect(selected(explorer)).to_have_attribute("data-node", "6")
    explorer.get_by_role("grid", name="Nodes").press("ArrowDown")
    expect(selected(explorer)).to_have_attribute("data-node", "9")
    button(explorer, "Notes").click()
    explorer.get_by_role("gridcell", name="strided").click()
    expect(selected(explorer)).to_have_attribute("data-node", "6")


def test_values(show):
    model = inspector.sample("digits_int8")
    trace = model.run(model.example_inputs[0])
    stored, real = trace[model.nodes[0]], trace.real(model.nodes[0])
    explorer = show("digits", "trace=run, selected=0")
    readout = explorer.locator(".gi-readout")

    def check_readout(stored, real):
        index, value, step = re.fullmatch(
            r"\[(.*)\] (.*) stored as (.*)", readout.inner_text()
        ).groups()
        index = tuple(map(int, index.split(",")))
        assert (np.float32(value), int(step)) == (real[index], stored[index])

    explorer.locator('[data-picture="feature maps"] canvas').hover(position={"x": 120, "y": 35})
    expect(readout).to_contain_text(re.compile(r"\[0, 1\d, 1\d, 1\]"))
    check_readout(stored, real)
    expect(explorer.locator(".gi-statistics")).to_contain_text(f"max{real.max():.4g}")
    expect(explorer.locator(".gi-statistics")).to_contain_text("representable range")

    peak = tuple(map(int, np.unravel_index(stored.argmax(), stored.shape)))
    explorer.page.mouse.move(0, 0)
    for axis, at in zip("HWC", peak[1:], strict=True):
        explorer.get_by_role("spinbutton", name=axis).fill(str(at))
    button(explorer, "stored").click()
    expect(explorer.locator('td[aria-selected="true"]')).to_have_text(str(stored.max()))

    button(details(explorer), "filter").click()
    explorer.locator('[data-picture="filters"] canvas').hover(position={"x": 120, "y": 35})
    weights = model.nodes[0].inputs[1]
    check_readout(weights.data, weights.real(weights.data))

    node(explorer, 10).click()
    best = model.class_names[model.example_labels[0]]
    expect(explorer.get_by_label("Top classes").locator("li").first).to_contain_text(best)


def test_constants_fold_into_their_consumer(show):
    explorer = show("inspector.load(graphs.with_half_weights())")
    expect(explorer.locator("[data-node]")).to_have_text([re.compile("FULLY_CONNECTED.*3×4")])
    node(explorer, 1).click()
    expect(details(explorer)).to_contain_text("stored as float16")
    expect(explorer.locator('[data-picture="heat map"]')).to_be_visible()
    button(explorer, "Show constants").click()
    expect(node(explorer, 0).locator("b")).to_have_text("DEQUANTIZE")
    expect(explorer.locator(".gi-constant")).to_contain_text("float16")


def test_groups(show):
    explorer = show("inspector.load(graphs.generated('residual', 600))", "raw=True")
    groups, crumbs = explorer.locator("[data-group]"), explorer.locator(".gi-crumb")
    expect(groups).to_have_count(5)
    expect(groups.first).to_contain_text(re.compile("stage_0.*×5"))
    groups.nth(1).dblclick()
    expect(crumbs).to_have_text(["model", "stage_1"])
    expect(explorer.locator("[data-node]")).to_have_count(120)
    explorer.locator(".gi-canvas").press("Backspace")
    expect(selected(explorer)).to_contain_text("stage_1")

    explorer.get_by_role("searchbox").fill("stage_4/block_11/tanh")
    expect(explorer.locator(".gi-tag")).to_have_text("1 found")
    explorer.get_by_role("searchbox").press("Enter")
    expect(crumbs).to_have_text(["model", "stage_4"])
    expect(selected(explorer)).to_have_attribute("data-node", "598")
    expect(selected(explorer)).to_be_in_viewport()


def test_branches_and_signatures(show):
    explorer = show("inspector.load(graphs.with_branches())")
    crumbs = explorer.locator(".gi-crumb")
    node(explorer, 0).click()
    button(details(explorer), "else").click()
    expect(crumbs).to_have_text(["model", "else"])
    node(explorer, 0).click()
    expect(details(explorer).locator("h3")).to_have_text("NEG")
    button(explorer, "Back to the model").click()
    button(details(explorer), "magnitude").click()
    expect(crumbs).to_have_text(["model", "magnitude"])
    expect(node(explorer, 0).locator("b")).to_have_text("ABS")
    crumbs.first.click()
    expect(node(explorer, 0)).to_contain_text("IF")


def test_a_composite_opens(show):
    explorer = show("inspector.load(reports.with_composite())")
    node(explorer, 0).dblclick()
    expect(explorer.locator(".gi-crumb")).to_have_text(["model", "body"])
    expect(node(explorer, 0).locator("b")).to_have_text("TANH")


def test_cost_memory_and_checks(show):
    settings = "budget='12KiB', findings=digits.check(max_macs=1), node_notes={1: 'Halves it.'}"
    explorer = show("digits", settings)
    button(explorer, "Cost").click()
    expect(explorer.locator(".gi-legend")).to_contain_text("MACs")
    explorer.get_by_role("gridcell", name="225,792").click()
    expect(selected(explorer)).to_have_attribute("data-node", "2")
    for text in ("3,136 outputs × 9 filter cells × 8 depth", "receptive field8×8"):
        expect(details(explorer)).to_contain_text(text)

    button(explorer, "Memory").click()
    expect(explorer.locator('[data-panel="Memory"]')).to_contain_text("budget 12.0 KiB")
    expect(explorer.locator(".gi-written")).to_have_attribute("data-made-by", "2")
    expect(explorer.locator(".gi-read")).to_have_attribute("data-made-by", "1")
    explorer.locator('.gi-chart [data-made-by="1"]').click()
    expect(selected(explorer)).to_have_attribute("data-node", "1")
    expect(details(explorer)).to_contain_text("Halves it.")

    button(explorer, "Checks").click()
    explorer.get_by_role("gridcell", name="max-macs").click()
    expect(details(explorer)).to_contain_text("over the limit")
    expect(explorer.locator(".gi-tag")).to_have_text("error")


def test_a_groups_cost_is_the_sum_of_its_nodes(show):
    total = inspector.load(generated("residual", 600)).cost().total(range(120)).macs
    explorer = show("inspector.load(graphs.generated('residual', 600))", "overlay='MACs', raw=True")
    expect(explorer.locator(".gi-tag").first).to_have_text(f"{total:,}")
    explorer.locator("[data-group]").first.click()
    expect(details(explorer)).to_contain_text(f"MACs{total:,}")


def test_a_comparison_and_a_diff(show):
    faulty = "inspector.sample('digits_int8_faulty')"
    samples = "digits.example_inputs[:4]"
    compared = f"inspector.compare(inspector.sample('digits_float'), {faulty}, {samples})"
    explorer = show(faulty, f"comparison={compared}")
    expect(selected(explorer)).to_have_attribute("data-node", "2")
    expect(explorer.locator('[data-panel="Comparison"]')).to_contain_text("Fault in node 2")
    expect(details(explorer)).to_contain_text("own SQNR")
    expect(explorer.locator(".gi-tag").nth(1)).to_have_text("exact")

    old, new = "reports.chain('ABS', 'NEG', 'EXP')", "reports.chain('ABS', 'EXP', 'LOG')"
    explorer = show(new, f"diff=inspector.diff({old}, {new})")
    expect(explorer.locator(".gi-tag")).to_have_text("added")
    expect(explorer.locator(".gi-lost")).to_have_count(2)
    explorer.locator(".gi-removed").click()
    expect(details(explorer)).to_contain_text(re.compile("NEG.*Was node 1"))


def test_explaining_an_element_and_going_back(show):
    model = inspector.sample("digits_int8")
    trace = model.run(model.example_inputs[0])
    later = trace.explain(model.nodes[2], (0, 0, 1, 0))
    earlier = trace.explain(later.operands[0])
    chosen = [(each.tensor.index, each.index) for each in (later, earlier)]
    explorer = show("digits", f"trace=run, selected=2, explain={chosen}")
    explanation = explorer.locator('[data-panel="explanation"]')
    explorer.get_by_label("Values").locator("td").nth(1).click()
    expect(explanation).to_contain_text(re.compile(rf"\[0,\s0,\s1,\s0\].*{later.verdict}"))
    expect(explanation.get_by_role("img", name=str(later.receptive_field))).to_be_visible()
    explanation.locator("[data-index]").first.click()
    expect(explanation).to_contain_text("MAX_POOL_2D")
    expect(selected(explorer)).to_have_attribute("data-node", "1")
    button(explanation, "Back to the later element").click()
    expect(selected(explorer)).to_have_attribute("data-node", "2")
    button(explanation, "Close the explanation").click()
    expect(explanation).to_have_count(0)


def test_gradients(show):
    model = inspector.sample("digits_float")
    expected = model.gradients(model.example_inputs[0])[model.nodes[9]][0, 0]
    source = "inspector.sample('digits_float')"
    explorer = show(source, f"gradients={source}.gradients({source}.example_inputs[0])")
    expect(explorer.get_by_role("img", name="Saliency map")).to_be_visible()
    expect(explorer.locator(".gi-legend")).to_contain_text("gradient")
    node(explorer, 9).click()
    readout = explorer.locator('[data-panel="gradient"] output b')
    assert np.float32(readout.inner_text()) == expected


def test_hostile_names_stay_text(show):
    explorer = show("inspector.load(graphs.with_hostile_names())", "selected=0")
    button(explorer, "Node table").click()
    table = explorer.get_by_role("grid", name="Nodes")
    for place in (node(explorer, 0), details(explorer), table):
        expect(place).to_contain_text(HOSTILE.partition("\0")[0])
    button(explorer, "Memory").click()
    expect(explorer.locator(".gi-chart")).to_contain_text("</script><img")
    assert explorer.page.locator('img[src="x"]').count() == 0
    assert explorer.page.evaluate("window.attacked") is None
