"""A run's answer in the side panel."""

import numpy as np

import inspector
from tests.support.expecting import expect
from tests.support.reports import chain


def test_tokens_label_the_attention_maps_and_the_values(page, tmp_path):
    trace = inspector.sample("stories_pytorch").run("anna found a kite in the park. where?")
    page.goto(trace.report(tmp_path / "r.html").as_uri())
    page.locator('[data-panel="answer"]').get_by_role("button", name="1").click()
    expect(page.locator('[data-picture="attention"] svg')).to_have_count(2)
    expect(page.locator(".gi-grid").get_by_text("kite")).to_be_visible()


def test_the_first_nan_leads_to_its_node(page, tmp_path):
    trace = chain("NEG", "SQRT", "TANH").run(np.ones((1, 8)))
    page.goto(trace.report(tmp_path / "r.html").as_uri())
    expect(page.locator('#answer [data-verdict="error"]')).to_contain_text("first NaN")
    page.locator('[data-panel="answer"]').get_by_role("button").click()
    expect(page.locator('[data-panel="details"] h3')).to_have_text("SQRT")
