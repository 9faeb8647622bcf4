"""Cost and memory as formulas, judged by the figures for fixed shapes."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector.analysis.formulas import CountFormula, peak_formula
from inspector.cli.options import open_model
from inspector.errors import InputError, NotFoundError
from inspector.ir.formula import named
from tests.support.onnx_models import opened, parsed

ENCODER = parsed(
    """g (float[batch, sequence, 8] x) => (y) {
        q = MatMul(x, w)
        k = Transpose <perm = [0, 2, 1]> (q)
        scores = MatMul(q, k)
        shares = Softmax(scores)
        y = MatMul(shares, x)
    }""",
    w=np.ones((8, 8), np.float32),
)
PYRAMID = parsed(
    """g (float[1, 3, height, ?] x) => (y) {
        half = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, a)
        y = Conv <strides = [2, 2]> (half, b)
    }""",
    a=np.ones((16, 3, 3, 3), np.float32),
    b=np.ones((64, 16, 1, 1), np.float32),
)
BRANCHED = parsed(
    """g (float[batch, sequence, 8] x, bool c) => (y) {
        y = If <
            then_branch = t () => (p) { p = MatMul(x, w) },
            else_branch = e () => (r) { q = MatMul(x, w) r = MatMul(q, w) }
        > (c)
    }""",
    w=np.ones((8, 8), np.float32),
)
FUSED = parsed(
    """g (float[batch, sequence, 8] x, float[batch, 1, past, 4] k) => (y, keys, values) {
        n = MatMul(x, w)
        y, keys, values = Attention <q_num_heads = 2, kv_num_heads = 1> (x, n, n, "", k, k)
    }""",
    opset=23,
    w=np.ones((8, 4), np.float32),
)


@pytest.mark.parametrize("proto", [ENCODER, PYRAMID, BRANCHED, FUSED])
@given(st.lists(st.integers(1, 300), min_size=3, max_size=3))
def test_formulas_give_the_figures_for_fixed_shapes(proto, numbers):
    model = opened(proto)
    macs, peak = model.cost().macs_formula, model.memory().live_peak_formula
    sizes = dict(zip(peak.names, numbers, strict=False))
    fixed = opened(proto, shapes=sizes)
    assert not (macs.at_least or peak.at_least or fixed.cost().at_least)
    assert (macs.at(sizes), peak.at(sizes)) == (fixed.cost().macs, fixed.memory().live_peak)
    assert fixed.cost().macs_formula is fixed.memory().live_peak_formula is None


def test_formulas_are_shown_and_recorded(tmp_path):
    model, text = opened(ENCODER), "batch × (64 × sequence + 16 × sequence²)"
    cost, memory = model.cost(), model.memory()
    assert (cost.macs, cost.at_least) == (80, True)
    assert text in str(cost) and text in cost._repr_html_()
    assert text in model.report(tmp_path / "report.html").read_text("utf-8")
    assert f"{memory.live_peak_formula} bytes" in str(memory)
    assert str(cost.formulas_at(2)[0]) == "8 × batch × sequence²"
    assert cost.to_records()[0]["macs_formula"] == "64 * batch * sequence"
    assert memory.to_records()[0]["bytes_formula"] == "32 * batch * sequence"
    assert json.loads(json.dumps(cost.to_dict()))["macs_formula"] == cost.macs_formula.exact
    assert json.loads(json.dumps(memory.to_dict()))["live_peak_formula"].startswith("max(")
    assert str(pickle.loads(pickle.dumps(cost)).macs_formula) == text


def test_a_size_that_only_a_run_can_tell_makes_a_lower_bound():
    model = opened(
        parsed(
            """g (float[1, n, 8] x, bool[m] keep) => (y) {
                all = MatMul(x, w)
                some = Compress <axis = 1> (all, keep)
                y = MatMul(some, w)
            }""",
            w=np.ones((8, 8), np.float32),
        )
    )
    assert str(model.cost().macs_formula) == "at least 64 × n"
    assert model.cost().to_dict()["macs_formula"] is None


def test_a_long_formula_is_shown_by_its_leading_terms():
    height, width = named("height"), named("width")
    steps = (2, 4, 8, 16)
    count = sum(n**3 * ((height + n - 1) // n) * ((width + n - 1) // n) for n in steps)
    assert str(CountFormula((count,))) == "about 30 × height × width"
    assert str(CountFormula((count,), at_least=True)) == "about 30 × height × width or more"


@given(st.lists(st.tuples(*[st.integers(0, 50)] * 3), min_size=1, max_size=8), st.integers(1, 99))
def test_a_peak_loses_no_count_that_can_be_the_largest(rows, size):
    n = named("n")
    peak = peak_formula([a + (b + 1) * n + c * n * n for a, b, c in rows], False)
    assert peak is None or peak.at(n=size) == max(
        a + (b + 1) * size + c * size**2 for a, b, c in rows
    )


def test_a_dim_is_fixed_by_its_name(tmp_path):
    model = opened(ENCODER, shapes={"sequence": 128})
    assert model.tensor("scores").dims == "batch×128×128"
    assert (model.cost().macs, model.cost().at_least) == (64 * 128 + 16 * 128**2, False)
    (path := tmp_path / "encoder.onnx").write_bytes(ENCODER.SerializeToString())
    assert open_model(str(path), ["sequence=5", "batch=2"]).outputs[0].shape == (2, 5, 8)
    assert inspector.load(path, shapes={"x": (2, 5, 8), "batch": 2}).outputs[0].shape == (2, 5, 8)


@pytest.mark.parametrize(
    ("shapes", "error", "message"),
    [
        ({"length": 4}, NotFoundError, "The dims are batch, sequence"),
        ({"sequence": -1}, InputError, "one whole number"),
        ({"sequence": (1, 2)}, InputError, "one whole number"),
        ({"sequence": 4, "x": (1, 5, 8)}, InputError, "sequence is 4"),
    ],
)
def test_a_wrong_dim_is_named(shapes, error, message):
    with pytest.raises(error, match=message):
        opened(ENCODER, shapes=shapes)
