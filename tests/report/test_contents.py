"""Which values a report holds, and how large it gets."""

import shutil

import numpy as np
import pytest

import inspector
from tests.support.reports import command, replies_in
from tests.support.tflite_builder import Graph, Op, T, build, const


def tensors_with(kind, path):
    return {query[1] for query in replies_in(path) if query[0] == kind}


def test_by_default_a_report_holds_no_values_and_no_paths(digits, tmp_path):
    source = shutil.copy(digits.origin.path, tmp_path / "mine.tflite")
    report = inspector.load(source).report(tmp_path / "r.html")
    weights = {tensor.index for tensor in digits.tensors if tensor.is_constant}
    assert tensors_with("statistics", report) == weights
    assert not tensors_with("page", report)
    assert tmp_path.name not in report.read_text() + str(replies_in(report))
    assert tensors_with("page", digits.report(report, weight_values=True)) == weights


def test_a_trace_does_not_give_the_weights_away(tmp_path):
    x, decoded, negated, y = (T((4,), name=name) for name in ("x", "decoded", "negated", "y"))
    ops = [
        Op("DEQUANTIZE", [const(np.float16([1, 2, 3, 4]))], [decoded]),
        Op("NEG", [decoded], [negated]),
        Op("MUL", [x, negated], [y], "MulOptions"),
    ]
    model = inspector.load(build(Graph(ops)))
    report = model.report(tmp_path / "r.html", trace=model.run(np.ones(4, np.float32)))
    assert {model.tensors[at].name for at in tensors_with("page", report)} == {"x", "y"}


def test_the_size_budget_is_kept_and_says_what_it_cost(digits, tmp_path):
    path, trace = tmp_path / "r.html", digits.run(digits.example_inputs[0])
    whole = digits.report(path, trace=trace).stat().st_size
    assert "Left out" not in path.read_text()
    for budget in range(whole - 1000, whole - 30_000, -7000):
        assert digits.report(path, trace=trace, max_bytes=budget).stat().st_size <= budget
        missing = len(trace.values) - len(tensors_with("page", path))
        assert f"Left out: {missing} of 12 values of traced tensors" in path.read_text()
    with pytest.raises(inspector.LimitError, match="max_bytes"):
        digits.report(path, max_bytes=1000)


def test_a_small_model_makes_a_small_report(models, tmp_path):
    model = inspector.load(models / "tflite/real/vww_96_int8.tflite")
    assert model.report(tmp_path / "r.html").stat().st_size < 600_000


def test_a_report_refuses_another_models_trace_and_the_models_own_file(digits, tmp_path):
    trace = digits.run(digits.example_inputs[0])
    with pytest.raises(inspector.InputError, match="trace is of digits_int8"):
        inspector.sample("digits_float").report(tmp_path / "r.html", trace=trace)
    copy = inspector.load(shutil.copy(digits.origin.path, tmp_path / "copy.tflite"))
    assert tensors_with("page", copy.report(tmp_path / "r.html", trace=trace))
    with pytest.raises(inspector.InputError, match="own file"):
        copy.report(tmp_path / "copy.tflite")


def test_the_command_adds_a_run(digits, tmp_path):
    model = "sample:digits_int8"
    np.save(tmp_path / "x.npy", digits.example_inputs[0])
    assert "Wrote" in command("report", model, "-o", tmp_path / "r.html", "-i", tmp_path / "x.npy")
    assert len(tensors_with("page", tmp_path / "r.html")) == 12
