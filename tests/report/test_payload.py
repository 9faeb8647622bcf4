"""The replies that a report holds, and those that it leaves out."""

import base64
import json
import tracemalloc

import numpy as np
import pytest

import inspector
from inspector.report import payload
from inspector.view.replies import reply
from inspector.view.view import View
from tests.support import graphs
from tests.support.reports import replies_in
from tests.support.tflite_builder import Graph, Op, T, build, const
from tests.support.transformers import transformer


@pytest.mark.parametrize("name", ["digits_int8", "digits_onnx"])
def test_a_packed_reply_is_the_one_that_a_kernel_would_send(name, tmp_path):
    model = inspector.sample(name)
    view = View(model, model.run(model.example_inputs[0]))
    held = replies_in(model.report(tmp_path / "r.html", trace=view.trace))
    assert {kind for kind, *_ in held} >= {"scene", "statistics", "page", "tab"}
    for key, (data, buffers) in held.items():
        sent = reply(view, key)
        assert data == json.loads(json.dumps(sent.plain_data, allow_nan=False))
        assert list(map(base64.b64decode, buffers)) == list(sent.buffers)


def test_a_report_does_not_leave_the_weights_in_memory(tmp_path):
    tensors, ops = [T((1, 1024)) for _ in range(9)], []
    for at in range(8):
        weights = const(np.full((1024, 1024), at + 1, np.float32))
        ops.append(Op("FULLY_CONNECTED", [tensors[at], weights, None], [tensors[at + 1]]))
    (tmp_path / "m.tflite").write_bytes(build(Graph(ops)))
    model = inspector.load(tmp_path / "m.tflite")
    inspector.sample().report(tmp_path / "r.html")
    tracemalloc.start()
    model.report(tmp_path / "r.html")
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    held = replies_in(tmp_path / "r.html")
    means = [
        data["stored"]["finite"]["mean"] for key, (data, _) in held.items() if "statistics" in key
    ]
    assert sorted(means) == list(range(1, 9))
    assert kept < 4 * 1024 * 1024


def test_statistics_do_not_depend_on_which_tensors_are_taken_together(tmp_path):
    model = inspector.load(graphs.with_own_weights(120, "int8"))
    held = replies_in(model.report(tmp_path / "r.html"))
    weights = [tensor for tensor in model.tensors if tensor.is_constant]
    assert len(weights) == 160
    for tensor in weights:
        packed, _ = held["statistics", tensor.index]
        assert packed == json.loads(
            json.dumps(reply(View(model), ["statistics", tensor.index]).plain_data)
        )
        assert packed["real"]["finite"]["std"] == pytest.approx(
            tensor.real(tensor.data).std(dtype="f8")
        )


def test_a_weight_that_cannot_be_read_costs_only_its_own_statistics(tmp_path):
    short = T((4,), data=np.float32([1, 2]), name="short")
    whole = const(np.float32([1, 2, 3, 6]))
    model = inspector.load(build(Graph([Op("ADD_N", [T((4,)), short, whole], [T((4,))])])))
    page = model.report(tmp_path / "r.html")
    held = [data for (kind, *_), (data, _) in replies_in(page).items() if kind == "statistics"]
    assert [data["stored"]["finite"]["mean"] for data in held] == [3]
    assert "Left out: 1 of 2 statistics of weights" in page.read_text()


def test_a_large_models_report_says_that_it_has_no_switch(tmp_path, monkeypatch):
    monkeypatch.setattr(payload, "_MANY_NODES", 10)
    inspector.load(transformer()).report(tmp_path / "report.html")
    assert "No switch between layers and all nodes" in (tmp_path / "report.html").read_text("utf-8")


def test_a_large_models_report_of_all_nodes_has_the_switch(tmp_path, monkeypatch):
    model = inspector.load(transformer())
    usual = replies_in(model.report(tmp_path / "usual.html", raw=True))
    monkeypatch.setattr(payload, "_MANY_NODES", 10)
    large = replies_in(model.report(tmp_path / "large.html", raw=True))
    assert large == usual and large["overview",][0]["hasLayers"]
