"""A report's reader may have no Python."""

import html
import re

import pytest
from onnx import TensorProto, helper

import inspector
from inspector.view.wording import without_python
from tests.support.reports import replies_in

PYTHON = re.compile(r"\b[a-z_]{3,}=|at_least|live_peak|_bytes\b|`\w|inspector\.\w|\b(None|True)\b")
DIGITS = inspector.sample("digits_int8")


def texts(data):
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, list):
        return [text for part in data for text in texts(part)]
    return [data] if isinstance(data, str) else []


def all_words(path):
    """The plain page, and every reply that the explorer can show."""
    parts = [path.read_text(), *texts(list(replies_in(path).values()))]
    bare = (re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", part) for part in parts)
    return html.unescape(" ".join(bare))


def open_ended():
    def tensor(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", "length"])

    nodes = [
        helper.make_node("Relu", ["x"], ["a"]),
        helper.make_node("Mystery", ["a"], ["y"], domain="test"),
    ]
    graph = helper.make_graph(nodes, "open", [tensor("x")], [tensor("y")])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("test", 1)]
    return inspector.load(helper.make_model(graph, opset_imports=opsets).SerializeToString())


def many_flips():
    models = map(inspector.sample, ("digits_float", "digits_int8_faulty"))
    return inspector.compare(*models, list(DIGITS.example_inputs) * 12)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: open_ended().report(path, budget="1KiB", target="tflite-micro"),
        lambda path: many_flips().report(path),
        lambda path: DIGITS.gradients(DIGITS.example_inputs[0], straight_through=True).report(path),
        lambda path: DIGITS.report(path, panels={"Buffers": DIGITS.memory()}),
    ],
)
def test_no_python_reaches_the_reader(write, tmp_path):
    words = all_words(write(tmp_path / "r.html"))
    assert "MACs" in words
    assert not [words[max(m.start() - 60, 0) : m.end() + 20] for m in PYTHON.finditer(words)]


def test_only_the_advice_is_left_out():
    assert without_python("No weights. Pass weights= to use a .bin file.") == "No weights."
    assert without_python("Input 'shapes=' is open.") == "Input 'shapes=' is open."
