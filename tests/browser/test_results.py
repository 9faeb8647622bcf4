"""Verdicts, comparisons, diffs, explanations and gradients, as their reader meets them."""

import re
from ast import literal_eval

import numpy as np
import pytest

import inspector
from inspector.display.result import Section
from inspector.widgets import Overlay
from tests.support.browser import DRAWN
from tests.support.expecting import expect
from tests.support.reports import chain

DIGITS = inspector.sample("digits_int8")
FLOAT = inspector.sample("digits_float")
RUN = "trace=run, selected=2"


@pytest.fixture
def visit(page, tmp_path):
    def visit(subject, **settings):
        page.goto(subject.report(tmp_path / "r.html", **settings).as_uri())
        page.locator(DRAWN).wait_for()
        return page

    return visit


def compared(name):
    samples, labels = DIGITS.example_inputs, DIGITS.example_labels
    return inspector.compare(FLOAT, inspector.sample(name), samples, labels)


def test_a_fault_is_the_headline_and_its_node_shows_why(visit):
    comparison = compared("digits_int8_faulty")
    page = visit(comparison, selected=0)
    verdict = page.locator("#answer > :first-child")
    expect(verdict).to_have_attribute("data-verdict", "error")
    accuracy = f"{comparison.reference_accuracy:.1%} → {comparison.candidate_accuracy:.1%}"
    for text in ("range too narrow", accuracy, "SQNR is the signal's power"):
        expect(verdict).to_contain_text(text)
    expect(page.locator("#answer .good")).to_have_count(0)
    verdict.get_by_role("link", name="node 2").first.click()
    details = page.locator('[data-panel="details"]')
    expect(details.locator('[data-notice="fault"]')).to_contain_text(comparison.worst.explanation)
    expect(details.get_by_label("Histograms of the reference").locator("path")).to_have_count(2)
    expect(details).to_contain_text(re.compile("representable range.*lie above this range"))
    channels = comparison.worst.channel_sqnr_db
    expect(details.get_by_label("Error by channel").locator("rect")).to_have_count(len(channels))
    expect(details).to_contain_text(f"worst: channel {np.argmin(channels)},")
    flips = page.get_by_role("grid", name="Flipped samples")
    expect(flips).to_have_attribute("aria-rowcount", str(len(comparison.flipped) + 1))


def test_a_healthy_model_is_green_and_on_the_same_scale_as_a_broken_one(visit):
    broken = visit(compared("digits_int8_faulty")).get_by_label("Legend").inner_text()
    page = visit(compared("digits_int8"))
    expect(page.locator('[data-verdict="good"] h2')).to_have_text("Healthy")
    assert page.get_by_label("Legend").inner_text() == broken


def test_not_fitting_comes_first_and_nothing_beside_it_is_green(visit):
    page = visit(DIGITS, budget="1KiB", trace=DIGITS.run(DIGITS.example_inputs[3]))
    digit = DIGITS.class_names[DIGITS.example_labels[3]]
    titles = [re.compile("^Does not fit"), re.compile(f"^Prediction: {digit} ")]
    expect(page.locator("#answer h2")).to_have_text(titles)
    expect(page.locator("#answer .good, [data-verdict=good]")).to_have_count(0)
    expect(page.locator("#answer")).not_to_contain_text("passed")


def test_each_change_of_a_diff_is_one_readable_row(visit):
    diff = inspector.diff(FLOAT, DIGITS)
    page = visit(diff)
    rows = page.get_by_label("Changes").locator("tbody tr")
    expect(rows).to_have_count(len(diff.changes))
    assert rows.locator("td").evaluate_all("all => all.every(c => c.scrollWidth <= c.clientWidth)")
    what = rows.first.locator("td").nth(2).bounding_box()
    assert what["width"] > 250
    assert what["x"] + what["width"] < page.locator('[data-panel="details"]').bounding_box()["x"]
    page.get_by_label("Changes").get_by_role("button", name="what").click()
    change = max(diff.changed, key=lambda change: len(change.differences))
    expect(rows.filter(has_text=change.new.label).locator("div")).to_have_text(change.details())


def test_arrows_pass_over_a_removed_node(visit):
    old, new = chain("ABS", "NEG", "EXP"), chain("SIN", "ABS", "EXP", "LOG")
    page = visit(inspector.diff(old, new), selected=0)
    for key, node in (("ArrowDown", "3"), ("ArrowDown", "3"), ("ArrowUp", "0")):
        page.get_by_label("Changes").press(key)
        expect(page.locator(".gi-card[aria-current]")).to_have_attribute("data-node", node)


def test_unknown_figures_sort_last_both_ways(visit):
    rows = [{"MACs": macs} for macs in (5, "unknown", 70, 1)]
    page = visit(DIGITS, panels={"Own": [Section("Own", rows=rows)]}, tab="Own")
    for order in (["70", "5", "1"], ["1", "5", "70"]):
        page.get_by_role("button", name="MACs").click()
        expect(page.get_by_role("gridcell")).to_have_text([*order, "unknown"])


def test_only_operands_that_a_report_explains_are_links(visit):
    trace = DIGITS.run(DIGITS.example_inputs[0])
    operand = trace.explain(DIGITS.nodes[2]).operands[0]
    page = visit(DIGITS, trace=trace, selected=2, explain=[operand])
    explanation = page.locator('[data-panel="explanation"]')
    page.get_by_role("button", name="Explain [").click()
    links = explanation.locator("[data-index]")
    expect(links.first).to_be_visible()
    assert links.count() <= 2  # The other may be the element that stands for its tensor.
    links.first.click()
    expect(explanation).to_contain_text("MAX_POOL_2D")


def test_a_channels_sum_opens(show):
    explorer = show("digits", RUN)
    explorer.get_by_role("button", name="Explain [").click()
    for channel in (0, 7):
        total = explorer.locator(f'[data-channel="{channel}"]')
        total.click()
        title = explorer.locator("[data-opened] .title")
        expect(title).to_contain_text(f"Input channel {channel}: the products add up to")
        expect(title).to_contain_text(total.inner_text())


def test_a_channel_that_is_not_listed_opens_by_its_number(visit):
    trace = DIGITS.run(DIGITS.example_inputs[0])
    node, block = next(
        (node, block)
        for node in DIGITS.nodes
        for block in trace.explain(node).blocks
        if 0 < len(block.channels) < len(block.all_channels)
    )
    chosen = [(node.outputs[0], trace.explain(node).index)]
    page = visit(DIGITS, trace=trace, selected=node.index, explain=chosen)
    page.get_by_role("button", name="Explain [").click()
    channel = min(set(block.all_channels) - set(block.channels))
    page.get_by_role("spinbutton", name="Open another").fill(str(channel))
    page.keyboard.press("Enter")
    expect(page.locator(".gi [data-opened]")).to_contain_text(f"Input channel {channel}:")


def test_a_gradient_has_the_lessons_colours_and_its_own_figures(visit):
    gradients = FLOAT.gradients(FLOAT.example_inputs[0])
    page = visit(FLOAT, gradients=gradients, selected=0)
    panel = page.locator('[data-panel="gradient"]')
    ramp = panel.locator(".gi-scale i").evaluate("bar => bar.style.background")
    negative, *_, positive = (literal_eval(rgb) for rgb in re.findall(r"rgb(\(.*?\))", ramp))
    assert (np.argmax(negative), np.argmax(positive)) == (0, 2)
    greatest = panel.locator("dl div", has_text="max").locator("dd").inner_text()
    assert float(greatest) == pytest.approx(gradients[FLOAT.nodes[0]].max(), rel=0.01)
    expect(page.locator('[data-panel="gradient"] ~ .gi-statistics')).to_have_count(0)


def test_a_diverging_overlay_is_red_where_negative_like_a_gradient(visit):
    page = visit(DIGITS, overlay=Overlay({0: -2, 1: 2}, scale="diverging"))
    expect(page.locator(".gi-tag")).to_have_text(["-2", "2"])
    for node, strongest in ((0, 0), (1, 2)):
        fill = page.locator(f'[data-node="{node}"] .gi-head').evaluate("e => e.style.background")
        assert np.argmax(literal_eval(fill.removeprefix("rgb"))) == strongest


@pytest.mark.parametrize("width", [360, 1280])
def test_the_headline_has_the_whole_of_the_training_info(page, visit, width):
    page.set_viewport_size({"width": width, "height": 800})
    facts = visit(inspector.sample("digits_circle")).locator("#answer dl")
    expect(facts).to_contain_text(re.compile(r"(?=.*learning.rate 0\.\d)(?=.*loss \w)", re.I))
    inside = "e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= innerWidth"
    assert facts.locator("dd").evaluate_all(f"all => all.every({inside})")
