"""The picture of a model's layers: what it folds, and that it loses nothing."""

import pytest

import inspector
from inspector.view.groups import Role
from inspector.view.layers import layers_of, outlines_of
from inspector.view.outline import outline_of
from inspector.view.replies import reply, scene_query
from inspector.view.scene import group_scene
from inspector.view.view import View
from tests.support import graphs
from tests.support.onnx_models import opened, parsed
from tests.support.transformers import quantized_resnet, transformer


def scene(model, group=0, raw=False):
    return reply(View(model), scene_query(group, False, raw)).data


def titles(picture):
    return [c.title + (c.badge or "") for c in picture.cards if c.kind in ("node", "group")]


def card(picture, title):
    return next(each for each in picture.cards if each.title == title)


def assert_nothing_is_lost(model):
    """Each node has one card or is folded into one, and each edge between cards is drawn."""
    outline, drawn = layers_of(model), []
    for group in outline.groups:
        picture, graph = group_scene(model, group), model.graphs[group.graph]
        drawn += [(group.graph, c.index) for c in picture.cards if c.kind == "node"]
        ends = {edge[:2] for edge in picture.edges}
        for node in group.nodes:
            for tensor in filter(None, node.inputs):
                maker = graph.producer(outline.folding.origin(tensor))
                if maker and maker not in outline.folded:
                    edge = picture.card_of(maker), picture.card_of(node)
                    assert edge in ends or edge[0] in (None, edge[1])
        assert picture.with_constants().layouts
    assert outline.folded.keys().isdisjoint(outline.folded.values())
    every = [node.key for graph in model.graphs for node in graph.nodes]
    assert sorted(drawn + [node.key for node in outline.folded]) == every
    catalog = reply(View(model), ["catalog"]).data
    for each in outlines_of(model):
        assert all(catalog.groups[group.index].label == group.label for group in each.groups)


def test_a_transformer_is_a_few_cards_and_its_layer_fifteen():
    model = inspector.load(transformer())
    top = scene(model)
    assert titles(top) == ["Attention mask", "Layer norm", "layer×3"]
    layer = scene(model, card(top, "layer").opens)
    attention = ["Linear", "Linear", "Linear", "Attention", "Linear", "Add", "Layer norm"]
    assert titles(layer) == [*attention, "Linear", "GELU", "Linear", "Add", "Layer norm"]
    assert len(layer.cards) == 15
    assert [label for _, label in layer.blocks] == ["layer.0", "layer.1", "layer.2"]
    assert card(layer, "Linear").rows == [("name", "query"), ("features", "8 → 8")]
    assert card(layer, "Attention").rows == [("heads", "2"), ("head size", "4"), ("scale", "0.5")]
    inside = scene(model, card(layer, "Attention").opens)
    assert "Softmax" in titles(inside) and "Shape" not in titles(inside)
    assert [scene(model, group).trail[-1][1] for group, _ in inside.blocks] == ["Attention"] * 3
    assert len(titles(scene(model, raw=True))) == len(model.nodes)
    assert_nothing_is_lost(model)


def test_a_decoders_attention_takes_in_its_projections_and_rotations():
    model = inspector.load(transformer(rotary=True))
    top = scene(model)
    assert titles(top) == ["Mask and rotary tables", "Layer norm", "layer×3"]
    layer = scene(model, card(top, "layer").opens)
    inside = titles(scene(model, card(layer, "Self-attention").opens))
    assert sorted(inside) == ["Attention", *["Linear"] * 4, *["Rotary embedding"] * 2]
    assert_nothing_is_lost(model)


def test_pairs_fold_into_edges_that_name_their_type_and_carry_their_tensors():
    model = inspector.load(quantized_resnet())
    top = scene(model)
    assert titles(top) == ["block×9"]
    block = scene(model, card(top, "block").opens)
    assert titles(block) == ["Conv", "Conv", "Add"]
    [edge] = [edge for edge in block.edges if edge[:2] == (0, 1)]
    assert edge.label.endswith(" · int8")
    assert [edge.tensor, *edge.others] == [node.outputs[0].index for node in model.nodes[2:5]]
    assert_nothing_is_lost(model)


def test_a_block_that_is_wired_otherwise_is_in_no_run():
    model = inspector.load(quantized_resnet(odd_one=4))
    runs = [group for group in layers_of(model).groups if group.role is Role.RUN]
    assert [run.repeats for run in runs] == [4, 4]
    assert "block.4" not in [block.label for run in runs for block in run.members]


@pytest.mark.parametrize(
    "source", [transformer(), transformer(12), graphs.generated("residual", 720)], ids=range(3)
)
def test_a_groups_count_agrees_with_the_table_of_costs(source):
    model = inspector.load(source)
    table = {row.group.rpartition("/")[2]: row.nodes for row in model.cost().groups}
    groups = [g for outline in outlines_of(model) for g in outline.groups if g.label in table]
    assert groups
    assert [group.size for group in groups] == [table[group.label] for group in groups]


def test_shape_arithmetic_that_is_the_result_is_drawn():
    model = opened(parsed("g (float[n, 2] x) => (int64[2] y) { s = Shape(x) y = Add(s, s) }"))
    assert titles(scene(model)) == ["Shape", "Add"]


def test_a_plain_model_has_one_picture_and_no_switch():
    model = inspector.sample("digits_int8")
    assert layers_of(model) is outline_of(model)
    assert not reply(View(model), ["overview"]).data.has_layers


def test_no_public_model_loses_anything(models):
    for path in [*models.glob("tflite/[rs]*/*.tflite"), *models.glob("onnx/*.onnx")]:
        assert_nothing_is_lost(View(inspector.load(path)).drawn)
