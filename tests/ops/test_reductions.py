from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import inspector
from inspector.errors import RunError
from tests.support.cases import cases, noise, random_shape, tensor
from tests.support.judge import BOTH, assert_matches
from tests.support.strategies import generators
from tests.support.tflite_builder import T, const, single


@cases(
    [
        ("MEAN SUM", "float32 qint8 qint16", "quint8 int32 int64"),
        ("REDUCE_PROD", "", "float32 qint8 qint16 int32 int64"),
        ("REDUCE_MAX REDUCE_MIN", "float32 qint8", "quint8 qint16 int32 int64"),
        ("REDUCE_ANY REDUCE_ALL", "", "bool"),
    ]
)
@given(rng=generators)
def test_reductions(op, kind, arithmetics, rng):
    x = tensor(rng, random_shape(rng), kind, 1.5 if op == "REDUCE_PROD" else None)
    rank, keep_dims = len(x.shape), rng.random() < 0.5
    axes = rng.integers(-rank, rank, rng.integers(1, rank + 1), np.int32)
    shape = np.zeros(x.shape).sum(tuple(set(axes % rank)), keepdims=keep_dims).shape
    same_scale = op in ("REDUCE_MAX", "REDUCE_MIN") or rng.random() < 0.3
    result = replace(x, shape=shape) if same_scale else tensor(rng, shape, kind)
    content = single(op, [x, const(axes)], result, "ReducerOptions", keep_dims=keep_dims)
    assert_matches(content, [noise(rng, x, 2)], arithmetics)


@cases([("MEAN SUM", "qint8 qint16 float32", "quint8")])
@given(rng=generators)
def test_over_an_image(op, kind, arithmetics, rng):
    x = tensor(rng, (2, *rng.integers(1, 12, 2).tolist(), 200), kind)
    result = tensor(rng, (2, 1, 1, 200), kind)
    content = single(op, [x, const([1, 2], "int32")], result, "ReducerOptions", keep_dims=True)
    assert_matches(content, [noise(rng, x)], arithmetics)


@pytest.mark.parametrize("op", ["MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize(
    ("shape", "axes", "reduced"), [((2, 0), [1], (2,)), ((2, 3), [], (2, 3)), ((), [0], ())]
)
def test_nothing_to_reduce(op, shape, axes, reduced):
    inputs = [T(shape), T((len(axes),), "int32")]
    content = single(op, inputs, T(reduced), "ReducerOptions")
    assert_matches(content, [np.full(shape, 2, "float32"), np.int32(axes)], BOTH[:1])


def test_an_axis_out_of_range_stops_the_run():
    content = single("SUM", [T((2,)), T((1,), "int32")], T(()), "ReducerOptions")
    with pytest.raises(RunError, match="does not have the axes"):
        inspector.load(content).run([np.ones(2, "float32"), np.int32([1])])


@cases([("ARG_MAX ARG_MIN", "float32 qint8", "quint8 int32 bool")])
@given(rng=generators)
def test_position_of_an_extreme(op, kind, arithmetics, rng):
    x = tensor(rng, random_shape(rng), kind)
    axis = rng.integers(-len(x.shape), len(x.shape))
    index, code = ("int32", 2) if arithmetics == BOTH else ("int64", 4)
    result = T(np.zeros(x.shape).sum(axis).shape, index)
    options = op.title().replace("_", "") + "Options"
    content = single(op, [x, const([axis], index)], result, options, output_type=code)
    assert_matches(content, [noise(rng, x)], arithmetics)


@cases([("CUMSUM", "float32", "int32 int64", "qint8")])
@given(rng=generators)
def test_cumulative_sum(op, kind, arithmetics, rng):
    x = tensor(rng, random_shape(rng), kind)
    axis = const(rng.integers(-len(x.shape), len(x.shape)), "int32")
    options = {"exclusive": rng.random() < 0.5, "reverse": rng.random() < 0.5}
    content = single(op, [x, axis], tensor(rng, x.shape, kind), "CumsumOptions", **options)
    assert_matches(content, [noise(rng, x)], arithmetics)
