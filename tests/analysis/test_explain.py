"""What an explanation offers: indices, operands, fallbacks, text, records and HTML."""

import json
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import inspector
from inspector.analysis.explaining.explain import explain
from inspector.errors import InputError, NotFoundError
from tests.support.tflite_builder import T, const, single


@pytest.fixture(scope="module")
def trace():
    model = inspector.sample("digits_int8")
    return model.run(model.example_inputs[0])


def test_ways_to_write_an_index(trace):
    node = trace.model.nodes[0]
    flat = np.ravel_multi_index((0, 27, 3, 7), trace[node].shape)
    for index in [(0, 27, 3, 7), [27, 3, 7], (-1, 3, -1), np.array([0, 27, 3, 7]), flat]:
        explanation = trace.explain(node, index)
        assert explanation.index == (0, 27, 3, 7)
        assert explanation.value == trace[node][0, 27, 3, 7]
        assert explanation.value.dtype == np.int8
    assert trace.explain(node, -1).index == (0, 27, 27, 7)


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        ((0, 28, 0, 0), NotFoundError, "28 is outside axis 1"),
        ((0, 0, -29, 0), NotFoundError, "-29 is outside axis 2"),
        (6272, NotFoundError, "6,272 elements"),
        ((1, 2), InputError, "needs 4 entries"),
        ((0, 1.5, 0, 0), InputError, "an integer for each axis"),
        (np.s_[0, :, 0, 0], InputError, "an integer for each axis"),
        ("top", InputError, "an integer for each axis"),
    ],
)
def test_bad_indices(trace, index, error, message):
    with pytest.raises(error, match=message):
        trace.explain(trace.model.nodes[0], index)


def test_a_small_integer_convolution_step_by_step():
    x = T((1, 2, 2, 1), "int8", scale=0.5, zero_point=1)
    filters = const(np.arange(1, 10).reshape(1, 3, 3, 1), "int8", scale=0.25)
    bias, y = const([3], "int32", scale=0.125), T((1, 2, 2, 1), "int8", scale=1.0, zero_point=-5)
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    model = inspector.load(single("CONV_2D", [x, filters, bias], y, "Conv2DOptions", **options))
    explanation = model.run(np.int8([2, 3, 4, 5]).reshape(x.shape)).explain(model.nodes[0], 0)
    patch, _, _, products = explanation.blocks[0].grids
    assert [[cell.padding for cell in row] for row in patch.rows] == [[1, 1, 1], *[[1, 0, 0]] * 2]
    assert [cell.value for row in products.rows for cell in row] == [0, 0, 0, 0, 5, 12, 0, 24, 36]
    assert {step.label: (step.value, step.real) for step in explanation.steps} == {
        "input zero point": (1, None),
        "weight zero point": (0, None),
        "sum of products": (77, 9.625),
        "bias": (3, 0.375),
        "int32 accumulator": (80, 10),
        "multiplier": (2**30, None),
        "shift": (-2, None),
        "multiply": (40, 10),
        "shift and round": (10, 10),
        "add output zero point": (5, 10),
        "clamp": (5, 10),
    }


def test_operands_lead_back_to_the_input(trace):
    explanation, visited = trace.explain(trace.model.outputs[0]), []
    while explanation.node:
        visited.append(explanation.node.index)
        operand = next(each for each in explanation.operands if not each.tensor.is_constant)
        explanation = trace.explain(operand)
    assert visited == sorted(visited, reverse=True) and visited[-1] == 0
    assert explanation.tensor is trace.model.inputs[0]
    assert "input of the model" in repr(explanation)


def test_a_weight_explains_itself(trace):
    weights = trace.model.nodes[0].inputs[1]
    explanation = trace.explain(weights, (5, 1, 2, 0))
    assert explanation.real == pytest.approx(trace.real(weights)[5, 1, 2, 0])
    assert "stored in the model's file" in explanation.about
    assert (explanation.agrees, explanation.operands, explanation.receptive_field) == (
        None,
        [],
        None,
    )


def test_steps_that_miss_the_traced_value_say_so(trace):
    output, frame = trace.model.nodes[0].outputs[0], trace.frames[0]
    altered = replace(frame, values=frame.values | {output: trace[output] ^ 1})
    explanation = replace(trace, frames=[altered]).explain(output, 0)
    assert explanation.agrees is False
    assert explanation.worked == trace[output].flat[0] != explanation.value
    assert "do not account" in repr(explanation) and "do not account" in explanation.to_html()
    assert "arrive" not in explanation.to_html()


def test_replaced_and_dropped_tensors(trace):
    model = trace.model
    changed = trace.rerun({model.nodes[0]: np.zeros_like(trace[model.nodes[0]])})
    assert "replacement" in changed.explain(model.nodes[0], 0).about
    assert changed.explain(model.nodes[1], 0).agrees
    explanation = model.run(model.example_inputs[0], keep="outputs").explain(model.outputs[0], 0)
    assert explanation.agrees is None and "keep= left it out" in explanation.notes[0]


def test_an_op_without_steps_gives_its_inputs():
    model = inspector.load(single("SHAPE", [T((2, 3), name="table")], T((2,), "int32")))
    explanation = model.run(np.zeros((2, 3), np.float32)).explain(model.nodes[0], 1)
    assert (explanation.value, explanation.steps, explanation.agrees) == (3, (), None)
    assert list(explanation.inputs.values()) == [model.inputs[0]]
    assert "no worked steps" in repr(explanation) and "table" in explanation.to_html()


def test_a_long_sum_stays_short():
    rng = np.random.default_rng(0)
    weights = const(rng.normal(size=(2, 1280)), "float32")
    model = inspector.load(single("FULLY_CONNECTED", [T((1, 1280)), weights, None], T((1, 2))))
    explanation = model.run(np.float32(rng.normal(size=(1, 1280)))).explain(model.nodes[0], 1)
    assert explanation.agrees and "1,272 more products" in repr(explanation)
    assert len(repr(explanation).splitlines()) < 25 and len(explanation.to_html()) < 8000


def test_a_lookup_does_not_copy_its_table():
    table = const(np.zeros((4000, 1000), np.int8))
    model = inspector.load(single("GATHER", [table, T((1,), "int32")], T((1, 1000), "int8")))
    trace = model.run(np.int32([3999]))
    trace.explain(model.nodes[0], 0)
    tracemalloc.start()
    (operand,) = trace.explain(model.nodes[0], 700).operands
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert operand.at == (3999, 700) and peak < table.data.nbytes / 10


def test_one_explanation_for_each_node_in_every_form(trace):
    chosen = trace.representative_elements()
    assert list(chosen) == list(trace.model.nodes)
    assert chosen[trace.model.nodes[-1]].at == (0, trace.outputs[0].argmax())
    for element in chosen.values():
        explanation = trace.explain(element)
        data = json.loads(json.dumps(explanation.to_dict(), allow_nan=False))
        assert data["value"] == explanation.to_records()[-1]["value"] == explanation.value
        html = explanation._repr_html_()
        cells = re.findall(r'data-graph="(\d+)" data-tensor="(\d+)" data-index="(.*?)"', html)
        assert {(int(g), int(t), *map(int, at.split(","))) for g, t, at in cells} == {
            (*tensor.key, *at) for tensor, at in explanation.operands
        }
        assert "data:image/" in html and "http" not in html
        assert len(explanation.to_html(styles=False, image=False)) < 8000


def test_names_stay_text_and_nan_is_explained():
    x, y = T((1,), name="<b>in</b>\x1b"), T((1,), name='"><u>out')
    model = inspector.load(single("SQRT", [x], y))
    explanation = model.run(np.float32([-1])).explain(model.nodes[0], 0)
    assert explanation.agrees and explanation.to_dict()["value"] == "nan"
    assert "<b>in" not in explanation.to_html() and "<u>" not in explanation.to_html()
    assert "\x1b" not in repr(explanation)


def test_the_channels_that_open_add_up_to_the_sum(trace):
    node = trace.model.nodes[2]
    total = 0
    for channel in range(8):
        opened = explain(trace, node, channel=channel).blocks[0]
        assert opened.title.startswith(f"Input channel {channel}:")
        total += np.sum([[cell.value for cell in row] for row in opened.grids[-1].rows])
    assert total == next(s.value for s in trace.explain(node).steps if s.label == "sum of products")
    with pytest.raises(NotFoundError, match="0 to 7, not 8"):
        explain(trace, node, channel=8)
    with pytest.raises(InputError, match="no channel"):
        explain(trace, trace.model.nodes[1], channel=0)
