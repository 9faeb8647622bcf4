"""The legend and the comparison's table hide nothing."""

import pytest

import inspector
from tests.support.browser import DRAWN


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    reference, model = inspector.sample("digits_float"), inspector.sample("digits_int8_faulty")
    comparison = inspector.compare(reference, model, model.example_inputs[:4])
    return comparison.report(tmp_path_factory.mktemp("legend") / "report.html").as_uri()


def test_the_legend_is_outside_the_canvas(page, report):
    page.goto(report)
    page.locator(DRAWN).wait_for()
    legend, canvas = (page.locator(name).bounding_box() for name in (".gi-legend", ".gi-canvas"))
    assert page.get_by_label("Legend").inner_text().split("\n")[1:] == ["≤ 5 dB", "≥ 30 dB"]
    assert legend["y"] + legend["height"] <= canvas["y"]


def test_the_table_has_whole_headers_and_the_word_of_the_cards(page, report):
    page.goto(report)
    page.locator(DRAWN).wait_for()
    table = page.get_by_role("grid", name="Nodes")
    assert "exact" in table.get_by_role("row").filter(has_text="MAX_POOL_2D").inner_text()
    cut = "cells => cells.filter(c => c.scrollWidth > c.clientWidth).map(c => c.innerText)"
    assert table.get_by_role("columnheader").evaluate_all(cut) == []
