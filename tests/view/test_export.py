"""Pictures and JSON as files, from Python and from the command line."""

import json
from collections import Counter
from xml.etree import ElementTree

import pygraphviz
import pytest
from PIL import Image

import inspector
from tests.support import graphs
from tests.support.reports import command
from tests.support.transformers import quantized_resnet, transformer


def svg_nodes(text):
    groups = ElementTree.fromstring(text).iterfind(".//*[@data-index]")
    return {int(group.get("data-index")): list(group.itertext()) for group in groups}


def test_svg_of_the_whole_or_a_part(digits):
    assert list(svg_nodes(digits.to_svg(direction="LR"))) == list(range(11))
    assert svg_nodes(digits.to_svg("max_pool")) == {
        1: ["MAX_POOL_2D", "#1", "filter", "2,2", "stride", "2,2", "padding", "VALID"]
    }
    assert "from CONV_2D #2" in digits.to_svg(range(3, 5))
    assert list(svg_nodes(inspector.load(graphs.with_branches()).to_svg(graph="magnitude"))) == [0]
    large = inspector.load(graphs.generated("skips", 600))
    assert len(svg_nodes(large.to_svg())) == 600
    with pytest.raises(inspector.NotFoundError, match="scope"):
        digits.to_svg("max_poo")


def svg_titles(text):
    cards = (g for g in ElementTree.fromstring(text) if g.get("class") in ("node", "group"))
    return [next(card.itertext()) for card in cards]


def test_a_picture_has_the_explorers_cards():
    model = inspector.load(transformer())
    assert svg_titles(model.to_svg(layers=True)) == ["Attention mask", "Layer norm", "layer"]
    assert "×3" in model.to_svg(layers=True) and "×3" in model.to_graphviz(layers=True).source
    assert len(svg_nodes(model.to_svg())) == len(model.nodes)
    assert model.to_png(layers=True).size < model.to_png().size
    assert "QuantizeLinear" not in inspector.load(quantized_resnet()).to_svg(layers=True)


def test_a_part_has_the_layers_that_lie_within_it():
    model = inspector.load(transformer())
    assert Counter(svg_titles(model.to_svg("layer.1", layers=True))) == {
        "Linear": 6,
        "Attention": 1,
        "Add": 2,
        "Layer norm": 2,
        "GELU": 1,
    }
    norm = model.patterns[0].nodes
    for nodes in norm, norm[:3]:
        assert svg_titles(model.to_svg(nodes, layers=True)) == [node.op for node in nodes]
    shape = next(node for node in model.nodes if node.op == "Shape")
    assert svg_titles(model.to_svg([shape], layers=True)) == ["Shape"]


def test_dot_has_every_edge(digits):
    graph = pygraphviz.AGraph(string=digits.to_graphviz().source)
    assert (graph.number_of_nodes(), graph.number_of_edges()) == (13, 13)


def test_hostile_names_stay_text_in_svg_and_dot():
    model = inspector.load(graphs.with_hostile_names())
    graph = pygraphviz.AGraph(string=model.to_graphviz().source)
    assert (graph.number_of_nodes(), graph.number_of_edges()) == (3, 2)
    for picture in (model.to_svg(), graph.draw(format="svg", prog="dot")):
        root = ElementTree.fromstring(picture)
        assert "</script>" in "".join(root.itertext())
        assert not [part for part in root.iter() if part.tag.endswith(("script", "img"))]


def test_the_commands(digits, tmp_path):
    model = "sample:digits_int8"
    whole = json.loads(command("export", model, "--json"))
    assert whole == digits.to_dict() and whole["version"] == 1
    (part,) = json.loads(command("export", model, "--json", "--nodes", "1-2,7"))["graphs"]
    assert [node["index"] for node in part["nodes"]] == [1, 2, 7]
    assert part["nodes"][0]["arguments"]["stride(h,w)"] == "2,2"
    for ending in ("svg", "dot", "PNG"):
        command("export", model, "-o", tmp_path / f"g.{ending}")
    assert (tmp_path / "g.svg").read_text() == digits.to_svg()
    assert (tmp_path / "g.dot").read_text() == digits.to_graphviz().source
    with Image.open(tmp_path / "g.PNG") as image:
        assert image.height > 2000 and (0, 158, 115) in {
            c for _, c in image.convert("RGB").getcolors(1 << 20)
        }


@pytest.mark.parametrize(
    "arguments", ["-o g.pdf", "--nodes 3-x", "--nodes 0-99999999999", "--graph 4", "--direction up"]
)
def test_export_refuses_bad_options(arguments):
    with pytest.raises(inspector.InspectorError):
        command("export", "sample:digits_int8", *arguments.split())
