"""An evaluation's worst samples and overlays, by mouse."""

import inspector
from tests.support.expecting import expect

FAULTY = "inspector.sample('digits_int8_faulty')"
DETAILS = '[data-panel="details"]'


def evaluated():
    model = inspector.sample("digits_int8_faulty")
    return model.evaluate(model.example_inputs, model.example_labels, activations=True)


def test_a_click_on_a_worst_sample_opens_its_trace(lab):
    found = evaluated()
    source = "m.evaluate(m.example_inputs, m.example_labels, activations=True).show()"
    output = lab.run(0, f"m = {FAULTY}\nview = {source}\nview")
    expect(output.locator(DETAILS)).to_contain_text(f"Input: Sample {found.worst[0].sample}:")
    pictures = output.locator('[data-panel="Evaluation"] button img')
    expect(pictures).to_have_count(len(found.worst))
    expect(pictures.first).to_be_in_viewport()
    pictures.nth(1).click()
    expect(output.locator(DETAILS)).to_contain_text(f"Input: Sample {found.worst[1].sample}:")
    assert lab.evaluate("view.trace.outputs[0].tolist()") == str(found.trace(1).outputs[0].tolist())
    expect(output.locator('[data-panel="inputs"]')).to_have_count(0)


def test_a_report_has_their_pictures(page, tmp_path):
    found = evaluated()
    page.goto(found.report(tmp_path / "report.html").as_uri())
    figures = page.locator("main figure").filter(has_text="taken for")
    expect(figures).to_have_count(len(found.worst))
    assert figures.first.locator("img").evaluate("image => image.naturalWidth") == 112
    expect(page.locator(".gi-gallery img")).to_have_count(len(found.worst))
    expect(page.locator(".gi-gallery button")).to_have_count(0)
    expect(page.get_by_text(f"Small pictures of {len(found.worst)} samples.")).to_be_attached()


def test_ranges_and_dead_channels_colour_the_cards(page, tmp_path):
    found = evaluated()
    dead, channels = found.dead_channels[found.model.nodes[3]]
    low, high = found.ranges[found.model.nodes[3].outputs[0]]
    page.goto(found.report(tmp_path / "report.html").as_uri())
    for name, value in zip(found.overlays, (high - low, 100 * len(dead) / channels), strict=True):
        page.locator("select").filter(has_text=name).select_option(name)
        expect(page.get_by_label("Legend")).to_contain_text(name)
        expect(page.locator(".gi").get_by_text(f"{value:.3g}", exact=True).first).to_be_visible()
