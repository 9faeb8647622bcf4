"""How the picture is drawn: what fits, what can be read, and what is saved."""

from functools import partial
from itertools import combinations, pairwise
from xml.etree import ElementTree

import onnx
import pytest
from PIL import Image

import inspector
from tests.support import graphs
from tests.support.browser import DRAWN
from tests.support.expecting import expect
from tests.support.tflite_builder import Graph, Op, T, build
from tests.support.transformers import quantized_resnet, transformer

SIDES = (("left", "right"), ("top", "bottom"))
# Each piece of text on a card: its size on the screen, and whether all of it shows.
TEXTS = """cards => cards.flatMap((card) => {
    const outer = card.getBoundingClientRect(), zoom = outer.width / card.offsetWidth;
    const boxes = [];
    return [...card.querySelectorAll("b, span")].filter((part) => part.textContent).map((part) => {
        const range = new Range();
        range.selectNodeContents(part);
        const box = range.getBoundingClientRect();
        const clear = boxes.every((old) => old.right <= box.left || old.top < box.top - 6 * zoom);
        boxes.push(box);
        const whole = clear && box.left >= outer.left && box.right <= outer.right;
        return [part.textContent, zoom * parseFloat(getComputedStyle(part).fontSize), whole];
    });
})"""
BOXES = "parts => parts.map((part) => part.getBoundingClientRect().toJSON())"


def chain(nodes):
    tensors = [T((1, 256, 256, 128)) for _ in range(nodes + 1)]
    pool = {"filter_height": 3, "filter_width": 3, "stride_h": 1, "stride_w": 1, "padding": "SAME"}
    ops = [Op("AVERAGE_POOL_2D", [a], [b], "Pool2DOptions", pool) for a, b in pairwise(tensors)]
    return build(Graph(ops))


def opened(page, tmp_path, model, **settings):
    page.goto(model.report(tmp_path / "r.html", **settings).as_uri())
    page.locator(DRAWN).wait_for()
    return page.locator(".gi")


def overlap(a, b):
    return all(a[low] < b[high] and b[low] < a[high] for low, high in SIDES)


def assert_all_in_view(explorer):
    (frame,) = explorer.locator(".gi-canvas").evaluate_all(BOXES)
    cards = explorer.locator("[data-card]").evaluate_all(BOXES)
    for card in cards:
        assert all(frame[low] <= card[low] and card[high] <= frame[high] for low, high in SIDES)
    assert not any(overlap(a, b) for a, b in combinations(cards, 2))


def test_thirty_nodes_can_be_read_whole_in_the_first_picture(show, tmp_path):
    (path := tmp_path / "chain.tflite").write_bytes(chain(30))
    explorer = show(f"inspector.load({str(path)!r})")
    expect(explorer.locator("[data-node]")).to_have_count(30)
    assert_all_in_view(explorer)
    texts = explorer.locator('[data-node="7"]').evaluate_all(TEXTS)
    assert [text for text, _, _ in texts] == ["AVERAGE_POOL_2D", "1×256×256×128", "#7"]
    assert all(whole for _, _, whole in texts)
    assert min(size for _, size, _ in texts[:2]) >= 9


def with_long_dims(content):
    proto = onnx.load_from_string(content)
    for tensor in proto.graph.input:
        for dim in tensor.type.tensor_type.shape.dim:
            if name := {"batch": "batch_size", "length": "sequence_length"}.get(dim.dim_param):
                dim.dim_param = name
    return proto.SerializeToString()


@pytest.mark.parametrize(
    ("make", "width", "least", "dims"),
    [
        (transformer, 1280, 9, "batch×sequence×8"),
        (transformer, 900, 8.5, None),  # The room that JupyterLab leaves at 1280.
        (partial(transformer, rotary=True), 1280, 9, None),
        (quantized_resnet, 1280, 9, None),
    ],
    ids=["encoder", "narrow", "decoder", "qdq"],
)
def test_an_opened_block_can_be_read_whole(page, tmp_path, make, width, least, dims):
    page.set_viewport_size({"width": width, "height": 800})
    explorer = opened(page, tmp_path, inspector.load(with_long_dims(make())))
    assert_all_in_view(explorer)
    explorer.locator("[data-group]:has(.gi-badge)").dblclick()
    expect(explorer.get_by_label("Block")).to_be_visible()
    assert_all_in_view(explorer)
    texts = explorer.locator("[data-card]:not(.gi-port)").evaluate_all(TEXTS)
    sizes = {text: size for text, size, _ in texts}
    assert all(whole for _, _, whole in texts)
    assert sizes["Add"] >= least and (dims is None or sizes[dims] >= least)


def test_zooming_in_keeps_the_selection_in_view(page, tmp_path):
    explorer = opened(page, tmp_path, inspector.sample("digits_int8"), selected=0)
    for _ in range(3):
        explorer.get_by_label("Zoom in").click()
    page.wait_for_function("!document.getAnimations().length")
    expect(explorer.locator('[data-node="0"]')).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("direction", ["TB", "LR"])
def test_a_small_model_keeps_its_full_cards(page, tmp_path, direction):
    page.set_viewport_size({"width": 1500, "height": 1000})
    explorer = opened(page, tmp_path, inspector.sample("digits_int8"), direction=direction)
    assert_all_in_view(explorer)
    expect(explorer.locator('[data-node="0"]')).to_contain_text("#0name stem")


def test_zooming_turns_cards_to_lines_and_back_around_the_selection(page, tmp_path):
    model = inspector.load(graphs.generated("residual", 200, False))
    explorer = opened(page, tmp_path, model, selected=99)
    card, canvas = explorer.locator("[aria-current][data-card]"), explorer.locator(".gi-canvas")
    expect(card).to_have_attribute("data-node", "99")
    for key, dims in (("-", 1), ("+", 0)):
        canvas.press(key)
        canvas.press(key)
        expect(card.locator(".gi-dims")).to_have_count(dims)
        expect(card).to_be_in_viewport(ratio=0.99)


@pytest.mark.parametrize("font", ["serif", "monospace", "Verdana, 'DejaVu Sans'"])
def test_no_text_is_cut_in_any_font(page, tmp_path, font):
    x = T((1, 256, 256, 128), name="WWW_serving_default_input_with_a_long_name:0")
    y = T((1, 256, 256, 128), name="model/illiterate_little_filter/Abs")
    explorer = opened(page, tmp_path, inspector.load(build(Graph([Op("ABS", [x], [y])]))))
    for model in (inspector.sample("digits_int8"), inspector.load(chain(30)), None):
        explorer.evaluate("(root, font) => root.style.fontFamily = font", font)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))")
        texts = explorer.locator("[data-card]").evaluate_all(TEXTS)
        assert len(texts) > 6
        assert [text for text, _, whole in texts if not whole or "…" in text] == []
        explorer = model and opened(page, tmp_path, model)


@pytest.mark.parametrize("direction", ["TB", "LR"])
def test_the_minimap_and_the_buttons_cover_no_card(page, tmp_path, direction):
    inputs = [T((1, 8), name=f"input {at}") for at in range(9)]
    tensors = [T((1, 8)) for _ in range(150)]
    ops = [Op("ADD_N", inputs, tensors[:1]), *(Op("ABS", [a], [b]) for a, b in pairwise(tensors))]
    explorer = opened(page, tmp_path, inspector.load(build(Graph(ops))), direction=direction)
    expect(explorer.locator(".gi-minimap")).to_be_visible()
    parts = explorer.locator(".gi-canvas, .gi-minimap, .gi-zoom").evaluate_all(BOXES)
    assert len(parts) == 3 and not any(overlap(a, b) for a, b in combinations(parts, 2))


def saved(explorer, kind):
    explorer.get_by_role("button", name="Save the picture").click()
    with explorer.page.expect_download() as download:
        explorer.get_by_role("button", name=f"Save as {kind}").click()
    assert download.value.suggested_filename.endswith(f".{kind.lower()}")
    return download.value.path()


def test_saving_the_view_with_its_overlay(show):
    explorer = show("digits", "overlay='MACs'")
    expect(explorer.locator(".gi-tag").first).to_have_text("56,448")
    root = ElementTree.parse(saved(explorer, "SVG")).getroot()
    assert {"DEPTHWISE_CONV_2D", "#10", "56,448"} <= set(root.itertext())
    assert len(root.findall(".//{*}path")) == 13
    with Image.open(saved(explorer, "PNG")) as image:
        assert image.width == 2 * int(root.get("width"))
        assert len(image.getcolors(1 << 24)) > 100


def test_a_saved_picture_keeps_names_as_text(page, tmp_path):
    explorer = opened(page, tmp_path, inspector.load(graphs.with_hostile_names()))
    root = ElementTree.parse(saved(explorer, "SVG")).getroot()
    assert "</script>" in "".join(root.itertext())
    assert {part.tag.partition("}")[2] for part in root.iter()} <= {
        "svg",
        "g",
        "rect",
        "text",
        "path",
    }


def test_the_panel_leaves_out_what_is_unset_and_shows_text_as_text(page, tmp_path):
    explorer = opened(page, tmp_path, inspector.sample("digits_int8"))
    panel = explorer.locator('[data-panel="details"]')
    expect(panel).to_contain_text("zero · one · two")
    assert panel.text_content().count("No training info") == 1
    assert "UNDEFINED" not in page.locator("body").inner_text()
    explorer.locator('[data-node="9"]').click()
    expect(panel).to_contain_text("keep_num_dims")
    expect(panel).not_to_contain_text("not set")
