from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import inspector
from inspector.errors import LimitError, RunError, UnsupportedError
from tests.support.cases import cases, every_value, noise, random_shape, tensor
from tests.support.judge import BOTH, assert_matches
from tests.support.strategies import generators
from tests.support.tflite_builder import T, single

COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
FUSED = ("ADD", "SUB", "MUL", "DIV")


def operand_shapes(rng, op):
    shape = random_shape(rng, min_rank=0)
    if op == "ADD_N" or not shape or rng.random() < 0.3:
        return [shape, shape]
    thinned = [tuple(1 if rng.random() < 0.3 else dim for dim in shape) for _ in "xy"]
    thinned[1] = thinned[1][rng.integers(len(shape) + 1) :]
    return [shape, thinned[1]] if op == "PRELU" else thinned[:: rng.choice([1, -1])]


def check(rng, op, kind, arithmetics, shapes, values=None):
    x, y = (tensor(rng, shape, kind) for shape in shapes)
    result = tensor(rng, np.broadcast_shapes(*shapes), kind, 10 ** rng.uniform(0, 1.5))
    if op in COMPARISONS.split():
        result = T(result.shape, "bool")
    elif op in ("MAXIMUM", "MINIMUM", "ADD_N"):
        y = replace(x, shape=y.shape)
    elif op == "PRELU" and kind == "qint16":
        y = tensor(rng, y.shape, "qint8")
    values = values or [noise(rng, x), noise(rng, y)]
    if op in ("DIV", "FLOOR_DIV", "FLOOR_MOD"):
        values[1] = np.where(values[1] == y.zero_point, y.zero_point ^ 1, values[1])
    if op == "POW":
        values[kind == "int32"] = np.asarray(abs(values[kind == "int32"]))
    options = {}
    if op in FUSED and kind != "complex64":
        clamps = ["NONE", "NONE", "RELU", "RELU6"] + ["RELU_N1_TO_1"] * (kind != "uint32")
        options = {"options": f"{op.title()}Options"}
        options["fused_activation_function"] = str(rng.choice(clamps))
    assert_matches(single(op, [x, y], result, **options), values, arithmetics)


@cases(
    [
        ("ADD MUL", "float32 qint8 qint16 int32", "float16 quint8 int16 int64"),
        ("SUB", "float32 qint8 qint16 int32", "quint8 int64"),
        ("MUL", "", "uint32 complex64"),
        ("DIV", "float32 qint8 int32", "quint8 qint16"),
        ("ADD_N", "float32", "int32", "qint8"),
        ("MAXIMUM MINIMUM", "float32 qint8 qint16 int32 int64", "float16 quint8"),
        ("POW", "", "float32 int32"),
        ("SQUARED_DIFFERENCE", "float32 qint8 int32", "", "qint16"),
        ("FLOOR_DIV FLOOR_MOD", "float32", "int8 int16 int32"),
        ("FLOOR_MOD", "", "int64"),
        ("PRELU", "float32 qint8 qint16", "quint8"),
        ("BITWISE_XOR RIGHT_SHIFT", "", "int8 uint16 int32 uint32"),
        (COMPARISONS, "float32 qint8 int32", "quint8 qint16"),
        ("EQUAL NOT_EQUAL", "bool int64", "string float16"),
        ("EQUAL LESS", "", "int16"),
        ("LOGICAL_AND LOGICAL_OR", "bool"),
    ]
)
@given(rng=generators)
def test_broadcasting(op, kind, arithmetics, rng):
    check(rng, op, kind, arithmetics, operand_shapes(rng, op))


@cases([("ADD SUB MUL DIV SQUARED_DIFFERENCE PRELU LESS", "qint8"), ("ADD MUL", "", "quint8")])
@given(rng=generators)
def test_every_pair_of_bytes(op, kind, arithmetics, rng):
    values = every_value(kind[1:])
    pairs = [np.tile(values[:, None], 256), values]
    check(rng, op, kind, arithmetics, [(256, 256), (256,)], pairs)


@cases([("ADD SUB MUL PRELU", "qint16"), ("DIV EQUAL NOT_EQUAL LESS", "", "qint16")])
@given(rng=generators)
def test_enough_int16_to_show_the_last_bits_of_a_multiplier(op, kind, arithmetics, rng):
    check(rng, op, kind, arithmetics, [(8000,), (8000,)])


@cases([("ADD SUB", "qint16")])
@given(rng=generators)
def test_scales_that_are_powers_of_two(op, kind, arithmetics, rng):
    scales = rng.permutation([2.0**-12, 2.0 ** -rng.integers(12, 16)])
    x, y, result = (T((200,), "int16", scale=scale) for scale in (*scales, 2.0**-12))
    options = {"pot_scale_int16": rng.random() < 0.7}
    content = single(op, [x, y], result, f"{op.title()}Options", **options)
    assert_matches(content, [noise(rng, x), noise(rng, y)], arithmetics)


def test_the_factor_of_a_division_is_worked_out_in_float64():
    scales = 0.05388838213955176, 0.06562340728661636, 0.06389313274627584 / 3
    x, y, result = (T((256, 255), "int8", scale=scale) for scale in scales)
    values = every_value("int8")
    pairs = np.meshgrid(values, values[values != 0], indexing="ij")
    assert_matches(single("DIV", [x, y], result, "DivOptions"), list(pairs))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_atan2(dtype):
    content = single("ATAN2", [T((40,), dtype), T((40,), dtype)], T((40,), dtype))
    assert_matches(content, arithmetics=BOTH[:1])


def test_many_terms():
    assert_matches(single("ADD_N", [T((2, 3)) for _ in range(5)], T((2, 3))))


@pytest.mark.parametrize("op", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
def test_integer_division_by_zero_stops_the_run(op):
    model = inspector.load(single(op, [T((2,), "int32"), T((2,), "int32")], T((2,), "int32")))
    with pytest.raises(RunError, match="divided by zero"):
        model.run([np.int32([1, 2]), np.int32([1, 0])])


@pytest.mark.parametrize(("op", "second"), [("POW", "int8"), ("ADD", "int16")])
def test_quantized_operands_without_a_kernel_are_refused(op, second):
    x, y, result = (T((2,), dtype, scale=0.1) for dtype in ("int8", second, "int8"))
    with pytest.raises(UnsupportedError, match=op):
        inspector.load(single(op, [x, y], result)).run([np.ones(2, "int8"), np.ones(2, second)])


def test_a_huge_broadcast_is_refused():
    size = 2**20
    model = inspector.load(single("ADD", [T((size, 1)), T((size,))], T((size, size))))
    with pytest.raises(LimitError):
        model.run([np.zeros((size, 1), "float32"), np.zeros(size, "float32")])
