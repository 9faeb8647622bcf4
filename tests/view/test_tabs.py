"""The analyses on the graph."""

import json
import zlib

import numpy as np
import pytest

import inspector
from inspector.view.replies import reply
from tests.support.reports import chain


def figures(explorer, title):
    tab = reply(explorer._view, ["tab", title]).plain_data
    return {figure["name"]: dict(figure["values"]) for figure in tab["figures"]}


@pytest.mark.parametrize("name", inspector.samples())
def test_every_format_has_the_answers(name):
    model = inspector.sample(name)
    explorer = model.show()
    macs = figures(explorer, "Cost")["MACs"].values()
    assert sum(value for value in macs if value != "unknown") == model.cost().macs
    assert max(figures(explorer, "Memory")["live bytes"].values()) == model.memory().live_peak


def test_a_widget_works_nothing_out_until_it_is_asked(monkeypatch):
    def refuse(*_):
        pytest.fail("This would delay the first picture.")

    for name in ("cost.cost_of", "memory.memory_of", "checks.check"):
        monkeypatch.setattr(f"inspector.analysis.{name}", refuse)
    explorer = chain("ABS").show(target="tflite-micro", budget="1KiB", tab="Checks")
    assert list(json.loads(zlib.decompress(explorer._extras))) == ['["extras"]']


def test_each_result_opens_at_itself(digits):
    faulty = inspector.sample("digits_int8_faulty")
    comparison = inspector.compare(inspector.sample("digits_float"), faulty, digits.example_inputs)
    results = [digits.cost(), digits.memory("1MiB"), digits.check(), comparison]
    opened = [result.show() for result in (*results, inspector.diff(digits, faulty))]
    assert [(each.tab, each.overlay, each.selected) for each in opened] == [
        ("Cost", "MACs", None),
        ("Memory", "live bytes", None),
        ("Checks", "findings", None),
        ("Comparison", "own SQNR", 2),
        ("Diff", "changes", 2),
    ]
    assert figures(opened[3], "Comparison")["own SQNR"][2] == comparison.worst.own_sqnr_db


@pytest.mark.parametrize("constants", [False, True])
def test_removed_nodes_stand_between_their_old_neighbours(constants):
    diff = inspector.diff(chain("NEG", "ABS", "SQRT", "EXP", "TANH"), chain("ABS", "EXP"))
    scene = reply(diff.show()._view, ["scene", 0, constants]).plain_data
    titles = [card["title"] for card in scene["cards"]]
    lost = {f"{titles[a]} {titles[b]}" for a, b, _, tensor, _ in scene["edges"] if tensor < 0}
    assert lost == {"t0 NEG", "NEG ABS", "ABS SQRT", "SQRT EXP", "EXP TANH", "TANH t2"}
    assert len(reply(diff.b.show()._view, ["scene", 0, constants]).plain_data["cards"]) == 4


def test_gradients_are_paged_as_they_are_and_go_with_their_run(digits):
    gradients = digits.gradients(
        digits.example_inputs[0], of=digits.nodes[9], straight_through=True
    )
    explorer, tensor = gradients.show(), digits.nodes[7].outputs[0]
    (page,) = reply(explorer._view, ["page", f"gradient {tensor.index}", 0, 0, 0]).buffers
    assert (
        np.frombuffer(page, np.float32).tolist()
        == gradients[tensor][0].transpose(2, 0, 1).ravel().tolist()
    )
    assert figures(explorer, "Gradients")["gradient"][7] == gradients.sizes[digits.nodes[7]]
    explorer.trace = digits.run(digits.example_inputs[1])
    assert reply(explorer._view, ["extras"]).plain_data["gradients"] is None
