"""Pictures for slides, and what their cards say."""

import io
import pickle
import shutil
import sys
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from PIL import Image

import inspector
from inspector.view import layout, ordering, png
from inspector.view.labels import with_room_for_labels
from inspector.view.lettering import text_width
from inspector.view.names import chosen_name
from inspector.view.wrapping import wrapped_to
from tests.support import graphs
from tests.support.reports import command
from tests.support.tflite_builder import Graph, Op, T, build


def apart(a, b):
    return any(a[i] + a[i + 2] <= b[i] or b[i] + b[i + 2] <= a[i] for i in (0, 1))


@pytest.mark.parametrize("direction", ["TB", "LR"])
@pytest.mark.parametrize("aspect", ["16:9", "16/9", 16 / 9])
def test_a_picture_wraps_to_a_slide(digits, direction, aspect):
    root = ElementTree.fromstring(digits.to_svg(direction=direction, aspect=aspect))
    width, height = int(root.get("width")), int(root.get("height"))
    assert width / height == pytest.approx(16 / 9, abs=0.01) and width < 1400
    assert len(root.findall(".//*[@data-index]")) == 11


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data(), st.integers(1, 30), st.sampled_from(["TB", "LR"]), st.floats(0.2, 5))
def test_wrapped_edges_join_their_boxes_and_cross_none(data, count, direction, aspect):
    pairs = data.draw(st.sets(st.tuples(*[st.integers(0, count - 1)] * 2), max_size=12))
    arcs = sorted({(a, b) for a, b in pairs if a != b} | set(pairwise(range(count))))
    whole = layout.lay_out(((184, 60),) * count, tuple(arcs))[direction]
    wrapped, flow = wrapped_to(whole, direction, aspect), direction == "TB"
    assert all(apart(a, b) for a, b in combinations(wrapped.boxes, 2))
    for (a, b), route in zip(arcs, wrapped.routes, strict=True):
        assert route[0][flow] == wrapped.boxes[a][flow] + wrapped.boxes[a][flow + 2]
        assert route[-1][flow] == wrapped.boxes[b][flow]
        assert all(0 <= x <= wrapped.width and 0 <= y <= wrapped.height for x, y in route)
        for (x0, y0), (x1, y1) in pairwise(route):
            swept = min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)
            assert all(apart(swept, box) for box in wrapped.boxes)


def test_a_long_label_gets_room_between_its_cards():
    text = "batch_size×sequence_length×hidden_size"
    layouts = with_room_for_labels(layout.lay_out(((184, 60),) * 2, ((0, 1),)), [text])
    (first, second), ((x, _),) = layouts["LR"].boxes, layouts["LR"].labels
    half = text_width(text, 10) / 2
    assert first[0] + first[2] < x - half and x + half < second[0]
    assert layouts["LR"].routes[0][-1][0] == second[0]


def test_crowded_labels_stay_on_their_own_edges():
    laid_out = layout.lay_out(((184, 60),) * 5, tuple((at, 4) for at in range(4)))
    found = with_room_for_labels(laid_out, ["batch_size×sequence_length×384"] * 4)["TB"]
    assert len({y for _, y in found.labels}) == 3
    t = np.linspace(0, 1, 500)[:, None]
    for route, label in zip(found.routes, found.labels, strict=True):
        ((b, c, d),) = map(np.array, layout.curves(route, "TB"))
        curve = (1 - t) ** 3 * route[0] + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d
        assert np.hypot(*(curve - label).T).min() < 2


@pytest.mark.parametrize("aspect", ["wide", "16:0", "1:2:3", 0, -1, float("nan"), 1e9])
def test_a_bad_aspect_is_refused(digits, aspect):
    with pytest.raises(inspector.InputError, match="16:9"):
        digits.to_svg(aspect=aspect)


def test_pictures_show_save_and_pickle(digits, tmp_path):
    svg, picture = digits.to_svg(aspect=2), digits.to_png(aspect=2)
    assert isinstance(svg, str) and isinstance(picture, bytes)
    for each, kind in ((svg, "image/svg+xml"), (picture, "image/png")):
        shown, _ = DisplayFormatter().format(each)
        assert set(shown) == {kind, "text/plain"} and len(shown["text/plain"]) < 50
        assert pickle.loads(pickle.dumps(each)) == each
    assert svg.save(tmp_path / "a.svg").read_text("utf-8") == svg
    with Image.open(picture.save(str(tmp_path / "a.png"))) as image:
        assert image.size == picture.size and image.width == 2 * image.height
    command("export", "sample:digits_int8", "--aspect", "2:1", "-o", tmp_path / "b.png")
    assert (tmp_path / "b.png").read_bytes() == picture
    with pytest.raises(inspector.InputError, match="to_png"):
        svg.save(tmp_path / "a.png")
    with pytest.raises(inspector.InputError, match="SVG and PNG"):
        command("export", "sample:digits_int8", "--aspect", "2:1", "--format", "dot")


def test_a_picture_does_not_replace_its_model(digits, tmp_path):
    path = shutil.copy(digits.origin.path, tmp_path)
    with pytest.raises(inspector.InputError, match="own file"):
        inspector.load(path).to_svg().save(path)


def test_a_png_has_text_with_no_font_installed(digits, monkeypatch):
    monkeypatch.setattr(png, "_system_font", lambda bold: None)
    monkeypatch.setattr(png, "_font", png._font.__wrapped__)
    with Image.open(io.BytesIO(digits.to_png([0]))) as image:
        assert sum(image.convert("L").histogram()[:60]) > 500


@pytest.fixture
def no_graphviz(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    caches = layout.lay_out, layout._arrange, ordering._place_piece
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize("kind", graphs.KINDS)
def test_everything_draws_without_pygraphviz(no_graphviz, kind, tmp_path):
    model = inspector.load(graphs.generated(kind, 40))
    assert model.show() and model.report(tmp_path / "r.html").exists()
    assert model.to_png(range(8)).size > (0, 0) and "digraph" in model.to_graphviz().source
    cards = ElementTree.fromstring(model.to_svg()).findall(".//*[@data-index]")
    boxes = [[int(card[0].get(name)) for name in ("x", "y", "width", "height")] for card in cards]
    assert len(boxes) == len(model.nodes) and all(apart(a, b) for a, b in combinations(boxes, 2))


def test_without_pygraphviz_main_paths_are_straight_and_branches_uncrossed(no_graphviz):
    arcs = (*pairwise(range(31)), *((at, at + 3) for at in range(0, 30, 3)))
    lefts = [box[0] for box in layout.lay_out(((184, 60),) * 31, arcs)["TB"].boxes]
    assert max(lefts) - min(lefts) <= 4
    arcs = ((0, 1), (0, 2), (1, 4), (1, 5), (2, 3), (3, 6), (4, 6), (5, 6))
    lefts = [box[0] for box in layout.lay_out(((184, 60),) * 7, arcs)["TB"].boxes]
    assert (lefts[1] < lefts[2]) == (lefts[4] < lefts[3]) == (lefts[5] < lefts[3])


@pytest.mark.parametrize(
    ("name", "chosen"),
    [
        ("digits/stem/Relu;digits/stem/BiasAdd", "stem"),
        ("/encoder/layer.0/attention/self/query/MatMul", "query"),
        ("/layer1/layer1.0/conv1/Conv", "conv1"),
        ("logits", "logits"),
        ("model/conv2d_1/Relu", ""),
        ("model_1/model/batch_normalization_3/FusedBatchNormV3", ""),
        ("StatefulPartitionedCall:0", ""),
        ("node_Abs_12", ""),
        ("node_embedding", ""),
        ("p2o.Conv.3", ""),
        ("217", ""),
    ],
)
def test_only_names_that_people_chose_are_shown(name, chosen):
    model = inspector.load(build(Graph([Op("ABS", [T((2,))], [T((2,), name=name)])])))
    assert chosen_name(model.nodes[0]) == chosen


def test_text_attachments_are_text_and_others_hex(digits):
    assert digits.summary().metadata["associated_files.labels.txt"].startswith("zero · one · two")
