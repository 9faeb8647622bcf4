"""The widget's Python side."""

import json
import zlib

import pytest

import inspector
from inspector.widgets import Overlay
from tests.support.graphs import with_branches


def extras(explorer):
    return json.loads(zlib.decompress(explorer._extras))['["extras"]'][0]


def test_a_selection_can_be_given_in_any_form(digits):
    explorer = digits.show(selected=digits.nodes[3])
    seen = []
    explorer.observe(lambda change: seen.append(change.new), "selected")
    for ref in (digits.nodes[1].name, (0, 4), None):
        explorer.selected = ref
    assert seen == [1, 4, None]
    nested = inspector.load(with_branches()).show()
    nested.set_state({"selected": [2, 0]})
    assert (nested.selected, nested.selected_node.op) == ((2, 0), "NEG")


def test_overlays_and_traces_can_be_set_later(digits):
    explorer = digits.show()
    explorer.overlay = Overlay({digits.nodes[2]: 7, 3: float("inf"), 4: None}, unit="dB")
    (overlay,) = extras(explorer)["overlays"]
    assert (overlay["name"], overlay["values"]) == (explorer.overlay, [[2, 7], [3, "inf"]])
    explorer.trace = trace = digits.run(digits.example_inputs[0])
    ranges = next(o for o in extras(explorer)["overlays"] if o["name"] == "activation range")
    real = trace.real(digits.nodes[4])
    assert dict(ranges["values"])[4] == pytest.approx(real.max() - real.min())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("selected", 99),
        ("direction", "up"),
        ("overlay", {99: 1}),
        ("overlay", {0: 1, 1: "a"}),
        ("overlay", [1, 2]),
        ("trace", "a trace"),
    ],
)
def test_a_bad_setting_is_refused_and_changes_nothing(digits, name, value):
    with pytest.raises(inspector.InspectorError):
        digits.show(**{name: value})
    explorer = digits.show()
    before = explorer.get_state()
    with pytest.raises(inspector.InspectorError):
        setattr(explorer, name, value)
    assert explorer.get_state() == before


def test_the_output_has_a_picture_and_keeps_anywidgets_metadata(digits, monkeypatch):
    monkeypatch.setattr("anywidget._util.get_repr_metadata", lambda: {"for": "Colab"})
    data, metadata = digits._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert "MAX_POOL_2D" in data["image/svg+xml"]
    assert metadata == {"for": "Colab"}
