"""Groups, scenes and cards."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import inspector
from inspector.analysis.scopes import name_parts
from inspector.ir import TensorFormat, TrainingInfo
from inspector.ir.editing import edited
from inspector.view.divider import FLAT_NODES
from inspector.view.outline import outline_of
from inspector.view.pages import Pages
from inspector.view.replies import reply
from inspector.view.scene import group_scene
from inspector.view.view import View
from tests.support import graphs
from tests.support.tflite_builder import Graph, Op, T, build, const, single


def check_scenes(model):
    """Each node is on exactly one card, and each edge of the graph is drawn in some scene."""
    outline, shown, drawn = outline_of(model), [], set()
    for group in outline.groups:
        scene = group_scene(model, group)
        held = [
            outline.groups[card.id].nodes
            if card.kind == "group"
            else [model.node((group.graph, card.index))] * (card.kind == "node")
            for card in scene.cards[: len(group.members)]
        ]
        assert len(group.members) <= FLAT_NODES
        shown += [(group.graph, card.index) for card in scene.cards if card.kind == "node"]
        card_of = {node: at for at, nodes in enumerate(held) for node in nodes}
        links = {link[:2] for link in scene.edges}
        for node, target in card_of.items():
            for tensor in filter(None, node.inputs):
                source = card_of.get(model.graphs[group.graph].producer(tensor), target)
                if source != target:
                    assert (source, target) in links
                    drawn.add((tensor, node))
    nodes = [node for g in model.graphs for node in g.nodes if node not in outline.folded]
    assert sorted(shown) == [node.key for node in nodes]
    for node in nodes:
        for tensor in filter(None, node.inputs):
            producer = model.graphs[node.graph].producer(tensor)
            assert producer in (None, node) or producer in outline.folded or (tensor, node) in drawn


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("kind", graphs.KINDS)
def test_big_graphs_are_divided_without_losing_anything(kind, named):
    model = inspector.load(graphs.generated(kind, 720, named))
    check_scenes(model)
    first = outline_of(model).groups[1]
    if named:
        assert first.label == "stage_0" and first.repeats == (3 if kind == "skips" else 6)
    else:
        assert first.label.startswith("nodes 0–")


def test_stretches_are_cut_between_residual_blocks():
    groups = outline_of(inspector.load(graphs.generated("residual", 730, False))).groups
    assert {group.nodes[-1].op for group in groups} == {"ADD"}


def test_a_long_run_of_equal_blocks_is_marked_with_its_count():
    tensors = [T((2,), name=f"/net/layer.{(at - 1) // 4}/step{at}") for at in range(801)]
    model = inspector.load(
        build(Graph([Op("ABS", [tensors[at]], [tensors[at + 1]]) for at in range(800)]))
    )
    check_scenes(model)
    first = group_scene(model, outline_of(model).groups[0]).cards[0]
    assert (first.title, first.badge) == ("layer.0 … layer.32", "×33")


def test_a_small_stretch_of_tiny_scopes_opens_at_its_nodes():
    model = inspector.load(graphs.with_own_weights(600))
    check_scenes(model)
    root, *groups = outline_of(model).groups
    assert groups[0].label.startswith("block_0 … ")
    assert groups == root.members
    assert all(group.members == group.nodes for group in groups)


def test_a_card_brackets_a_list_of_numbers():
    shape = const(np.int32([-1, 560]))
    model = inspector.load(single("RESHAPE", [T((1, 28, 20)), shape], T((1, 560))))
    card = group_scene(model, outline_of(model).groups[0]).cards[0]
    assert card.rows == [("shape", "[-1,560]")]


@pytest.mark.parametrize("name", ["a/b/c", "/a/b/c", "a.b.c", "a/b/c;d/e"])
def test_scopes_as_formats_write_them(name):
    assert name_parts(name) == ["a", "b", "c"]


def chain_named(names):
    tensors = [T((2,), name=name) for name in ("x", *names)]
    return inspector.load(build(Graph([Op("ABS", [a], [b]) for a, b in pairwise(tensors)])))


def test_an_exporters_strays_join_their_neighbours_and_loose_runs_close():
    def scope(name):
        return [
            f"/{name}/layer.{at // 50}/op{at}" if at % 50 != 7 else "Abs_7" for at in range(300)
        ]

    model = chain_named([*scope("encoder"), *(f"/glue{at}" for at in range(8)), *scope("decoder")])
    check_scenes(model)
    cards = group_scene(model, outline_of(model).groups[0]).cards
    assert [card.title for card in cards[:-2]] == ["encoder", "nodes 300–307", "decoder"]
    assert cards[0].rows == [("nodes", "300"), ("layer ×6", "300")]


def test_the_labels_of_neighbouring_edges_do_not_collide():
    x, a, b, y = (T((1000, 1000, 1000, 1000, 1000, 1000), name=name) for name in "xaby")
    ops = [Op("ABS", [x], [a]), Op("NEG", [x], [b]), Op("ADD", [a, b], [y], "AddOptions")]
    model = inspector.load(build(Graph(ops)))
    scene = group_scene(model, outline_of(model).groups[0])
    places = zip(scene.edges, scene.layouts["TB"].labels, strict=True)
    first, second = (y for link, (_, y) in places if link.target == 2)
    assert abs(first - second) >= 12


def test_a_pipelines_inputs_are_connected_and_its_batches_keep_their_axes():
    model = inspector.sample(next(name for name in inspector.samples() if "dali" in name))
    scene = group_scene(model, outline_of(model).groups[0])
    inputs = {at for at, card in enumerate(scene.cards) if card.kind == "input"}
    assert inputs and inputs <= {link.source for link in scene.edges}
    image = edited(model.inputs[0], layout=TensorFormat.HWC, shape=(4, 5, 3))
    pages = Pages(image, np.zeros((2, 4, 5, 3)), is_input=True)
    assert (pages.axes, pages.picture, pages.extent) == ("NHWC", "colour image", (6, 4, 5))


def test_cards_say_what_trains():
    model = replace(inspector.sample("digits_float"), training=TrainingInfo(trainable=(9,)))
    cards = group_scene(model, outline_of(model).groups[0]).cards
    marks = [dict(cards[at].rows).get("training") for at in (0, 1, 8, 9)]
    assert marks == ["frozen", None, None, "trainable"]


def test_every_public_model_is_drawn(models):
    paths = sorted((models / "tflite").glob("[rs]*/*.tflite"))
    assert paths
    for path in paths:
        model = inspector.load(path)
        check_scenes(model)
        scenes = [["scene", graph.index, True] for graph in model.graphs]
        for query in (["overview"], ["catalog"], *scenes):
            json.dumps(reply(View(model), query).plain_data, allow_nan=False)
