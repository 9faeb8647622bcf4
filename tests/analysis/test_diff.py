"""One edit is one change, whatever happens to names and numbers."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from tests.support.graphs import KINDS, generated
from tests.support.tflite_builder import pack, unpack


def with_copies(content, places):
    """After each of these nodes comes a copy of it, and every tensor has a new name."""
    model = unpack(content)
    graph = model.subgraphs[0]
    for at in sorted(places, reverse=True):
        node, added = graph.operators[at], copy.copy(graph.operators[at])
        graph.tensors.append(copy.copy(graph.tensors[node.outputs[0]]))
        node.outputs = [len(graph.tensors) - 1]
        added.inputs = [*node.outputs, *node.inputs[1:]]
        graph.operators.insert(at + 1, added)
    for at, tensor in enumerate(graph.tensors):
        tensor.name = f"renamed/{at}"
    return pack(model)


@given(st.sampled_from(KINDS), st.sets(st.integers(0, 59), min_size=1, max_size=2))
def test_one_inserted_node_is_one_change(kind, places):
    old = generated(kind, 60)
    new = with_copies(old, places)
    assert [c.kind for c in inspector.diff(old, new).changes] == ["added"] * len(places)
    assert [c.kind for c in inspector.diff(new, old).changes] == ["removed"] * len(places)


def test_a_removed_node_has_its_place_and_cost():
    old = inspector.sample().origin.path.read_bytes()
    diff = inspector.diff(with_copies(old, [3]), old)
    (change,) = diff.changes
    assert change.precedes.index - change.follows.index == 1
    assert diff.cost["macs"].change == diff.macs_change(change) == -14 * 14 * 16 * 9


def test_arguments_weights_and_connections():
    old = inspector.sample("digits_float").origin.path.read_bytes()
    model = unpack(bytearray(old))
    graph = model.subgraphs[0]
    graph.operators[0].builtinOptions.fusedActivationFunction = 3
    graph.operators[5].inputs = [17, 18]
    model.buffers[graph.tensors[9].buffer].data.view("f4")[5] += 0.5
    assert inspector.diff(old, old).identical
    (fused,), (wire,), (weights,) = (
        c.differences for c in inspector.diff(old, pack(model)).changes
    )
    assert (fused.before, fused.after, wire.aspect) == ("RELU", "RELU6", "connection")
    assert (weights.changed_values, weights.max_change) == (1, pytest.approx(0.5))


def test_the_command(command):
    pair = "sample:digits_int8", "sample:digits_int8_faulty"
    first = json.loads(command("diff", *pair, "--json").out)["changes"][0]
    assert (first["node"], first["differences"][0]["aspect"]) == (2, "quantization")
    assert "changed" in command("diff", *pair, "--exit-code", status=1).out
