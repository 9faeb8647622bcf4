"""Dims as formulas: each must come to the size that a run gives."""

import warnings
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

import inspector
from inspector.binding import dialect_of
from inspector.ir.formula import Formula, named, substitute
from tests.support.formulas import formula_shapes
from tests.support.onnx_models import opened, parsed, session


def ints(*values):
    return np.array(values, np.int64)


def dims_in(model, *names):
    return [model.tensor(name).dims for name in names]


def test_a_dim_is_a_formula_of_the_named_ones():
    text = """g (float[n, 1, h, 8] x) => (float[?, ?] y) {
        half = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w)
        both = Concat<axis = 2>(x, x)
        y = Flatten(half)
    }"""
    proto = parsed(text, w=np.ones((3, 1, 3, 3), np.float32))
    model = opened(proto)
    assert dims_in(model, "half", "both") == ["n×3×((h + 1) // 2)×4", "n×1×(2 * h)×8"]
    assert model.tensor("both").shape == (-1, 1, -1, 8)
    assert model.tensor("both").shape_signature == ("n", 1, "2 * h", 8)
    for height in range(1, 7):
        (y,) = session(proto).run(None, {"x": np.ones((2, 1, height, 8), np.float32)})
        formulas = formula_shapes(model)[model.outputs[0]]
        assert tuple(substitute(dim, {"n": 2, "h": height}) for dim in formulas) == y.shape
        assert opened(proto, shapes=(2, 1, height, 8)).outputs[0].shape == y.shape


def test_arithmetic_on_a_shape_is_followed():
    text = """g (float[n, 6] x) => (float[?, ?] y) {
        dims = Shape(x)
        scaled = Mul(dims, factors)
        wanted = Div(scaled, divisors)
        y = Reshape(x, wanted)
    }"""
    model = opened(parsed(text, factors=ints(3, 1), divisors=ints(1, 3)))
    assert model.outputs[0].shape_signature == ("3 * n", 2)


def test_a_size_that_only_a_run_tells_cancels_out():
    text = """g (float[n] x) => (int64[?, ?] y) {
        found = NonZero(x)
        doubled = Concat<axis = 0>(found, found)
        length = Shape<start = 1>(found)
        wanted = Concat<axis = 0>(length, rest)
        y = Reshape(doubled, wanted)
    }"""
    assert dims_in(opened(parsed(text, rest=ints(-1))), "found", "y") == ["1×?", "?×2"]


def test_axes_that_only_a_run_tells_give_no_dims():
    text = """g (float[n, 4] x, int64[1] axes) => (float[?, ?] y) {
        y = ReduceSum(x, axes)
    }"""
    assert opened(parsed(text)).outputs[0].dims == "?×?"


@pytest.mark.parametrize(("step", "dims"), [("Neg(a)", "n×2"), ("Concat<axis = 0>(a, a)", "?×2")])
def test_a_loop_keeps_a_formula_only_if_its_turns_do(step, dims):
    text = f"""g (float[n, 2] x, int64 turns) => (float[?, 2] y) {{
        y = Loop(turns, , x) <body = body (int64 i, bool go, float[?, 2] a)
            => (bool on, float[?, 2] b) {{ on = Identity(go) b = {step} }}>
    }}"""
    assert dims_in(opened(parsed(text)), "b", "y") == [dims, dims]


def test_dims_without_names_have_formulas_too():
    x = inspector.Input((4, 4, 1), name="image")
    model = inspector.build(x.conv(2, 3).flatten(), seed=0)
    assert model.outputs[0].dims == "?×8"
    assert formula_shapes(model)[model.outputs[0]] == (named("image[0]"), 8)


def with_named_dims(case):
    """The case's model, with a name for each size, and integer inputs as constants."""
    model, sizes, feeds = onnx.ModelProto(), {}, {}
    model.CopyFrom(case.model)
    for given, value in zip(list(model.graph.input), case.data_sets[0][0], strict=True):
        if not isinstance(value, np.ndarray | np.generic):
            return None
        if feeds and (value.dtype.kind == "i" or value.ndim < 2):
            model.graph.input.remove(given)
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, given.name))
            continue
        feeds[given.name] = value
        for dim in given.type.tensor_type.shape.dim:
            if dim.dim_value > 1:
                sizes[name := f"d{dim.dim_value}"] = dim.dim_value
                dim.dim_param = name
    for result in model.graph.output:
        if result.type.HasField("tensor_type"):
            result.type.tensor_type.ClearField("shape")
    return model, sizes


def told(shapes):
    """Without the numbers of the sizes that only a run can tell."""
    return {t: [None if getattr(d, "is_unknown", 0) else d for d in s] for t, s in shapes.items()}


def test_formulas_hold_on_the_formats_own_node_tests():
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in load_model_tests(kind="node") if "_expanded" not in case.name]
    wrong, checked = set(), 0
    for case in cases:
        # The library itself writes 0 for some of Attention's dims when they rest on names.
        if case.model.graph.node[0].op_type == "Attention":
            continue
        if not (prepared := with_named_dims(case)):
            continue
        model = opened(prepared[0])
        if not all(map(dialect_of(model).try_bind, model.nodes)):
            continue  # No rule of ours applies.
        # What loading hands on is what a pass over the loaded model finds.
        assert told(formula_shapes(model)) == told(formula_shapes(replace(model))), case.name
        for tensor, value in zip(model.outputs, case.data_sets[0][1], strict=True):
            formulas = formula_shapes(model).get(tensor)
            if formulas is None or not isinstance(value, np.ndarray):
                continue
            sizes = [substitute(dim, prepared[1]) for dim in formulas]
            checked += bool(sizes) and all(isinstance(size, int) for size in sizes)
            pairs = zip(sizes, value.shape, strict=False)
            if len(sizes) != value.ndim or any(a != b for a, b in pairs if type(a) is not Formula):
                wrong.add((case.name, formulas, value.shape))
    assert not wrong
    assert checked > 1200
