"""Reading a transformer as layers. Each scenario runs in the report and in JupyterLab."""

import re

import inspector
from tests.support.expecting import expect
from tests.support.transformers import quantized_resnet, transformer

MADE = "inspector.load(__import__('tests.support.transformers', fromlist='_').{}())"


def group(explorer, text):
    return explorer.locator("[data-group]", has_text=text)


def test_from_the_whole_model_to_a_node_of_a_chosen_block(show):
    explorer = show(MADE.format("transformer"))
    expect(explorer.locator("[data-card]")).to_have_count(6)
    for card in explorer.locator("[data-card]").all():
        expect(card).to_be_in_viewport(ratio=0.99)
    group(explorer, "×3").dblclick()
    expect(explorer.locator("[data-card]")).to_have_count(15)

    explorer.get_by_label("Block").select_option(label="3 of 3: layer.2")
    expect(explorer.get_by_label("Breadcrumbs")).to_contain_text("layer.2")
    group(explorer, "Attention").click()
    expect(explorer.locator('[data-panel="details"]')).to_contain_text("head size")
    explorer.locator(".gi-canvas").press("Enter")
    last = [node for node in inspector.load(transformer()).nodes if node.op == "Softmax"][-1]
    expect(explorer.locator(f'[data-node="{last.index}"]')).to_contain_text("Softmax")


def test_search_reaches_a_folded_node_and_the_switch_gives_it_a_card(show):
    explorer = show(MADE.format("quantized_resnet"))
    nodes = inspector.load(quantized_resnet()).nodes
    assert [node.op for node in nodes[20:22]] == ["Conv", "QuantizeLinear"]
    search, selected = explorer.get_by_role("searchbox"), explorer.locator(".gi-card[aria-current]")
    search.fill("#21")
    expect(group(explorer, "×9")).to_have_class(re.compile("gi-match"))
    search.press("Enter")
    expect(explorer.locator('[data-panel="details"] h3')).to_have_text("QuantizeLinear")
    expect(selected).to_have_attribute("data-node", "20")

    switch = explorer.get_by_role("button", name="All nodes")
    switch.click()
    expect(selected).to_have_attribute("data-node", "21")
    expect(explorer.locator("[data-node]")).to_have_count(len(nodes))
    switch.click()
    expect(explorer.locator("[data-node]")).to_have_count(3)


def test_an_overlay_on_a_folded_node_shows_on_the_cards_that_hold_it(show):
    explorer = show(MADE.format("quantized_resnet"), "overlay={21: 7.0}")
    expect(explorer.locator(".gi-tag")).to_have_text("peak 7")
    group(explorer, "×9").dblclick()
    explorer.get_by_label("Block").select_option(label="3 of 9: block.2")
    expect(explorer.locator(".gi-tag")).to_have_text("peak 7")
