"""Gathering, scattering, looking up, searching and creating, against both runtimes."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given
from hypothesis import strategies as st

from tests.support.judge import assert_matches
from tests.support.moving import (
    EVERY_TYPE,
    INDEX_TYPES,
    NUMBERS,
    NUMBERS_AND_BOOL,
    any_axis,
    check,
    ints,
    like,
    noise,
    types,
)
from tests.support.oracles import reference
from tests.support.strategies import activation_tensor, generators, shapes
from tests.support.tflite_builder import Graph, Op, T, build, const, single

NO_INT16 = "float32 int8 uint8 int32 int64"


def places(rng, leading, dims):
    """Coordinates within `dims`, in an array of shape (*leading, len(dims))."""
    return rng.integers(0, dims, (*leading, len(dims)))


@pytest.mark.parametrize("index_type", ["int16", "int32", "int64"])
@given(generators, shapes(), shapes(0, 2), types(NUMBERS_AND_BOOL))
def test_gather(index_type, rng, shape, picked, dtype):
    x, axis = activation_tensor(rng, shape, dtype), any_axis(rng, len(shape))
    shared = int(rng.integers(0, axis % len(shape) + 1))
    indices = ints(rng.integers(0, shape[axis], shape[:shared] + picked), index_type)
    batch_dims = shared - len(indices.shape) * (bool(picked) and rng.random() < 0.3)
    micro = index_type == "int32" and "float32 int8"
    check(
        rng,
        "GATHER",
        [x, indices],
        like(x),
        "GatherOptions",
        axis=axis,
        batch_dims=batch_dims,
        micro=micro,
    )


@given(generators, shapes(0, 2))
def test_gather_strings(rng, picked):
    x = T((5,), "string")
    check(rng, "GATHER", [x, ints(rng.integers(0, 5, picked))], like(x), "GatherOptions")


@given(generators, shapes(), shapes(0, 2), types(EVERY_TYPE), INDEX_TYPES)
def test_gather_nd(rng, shape, picked, dtype, index_type):
    x = activation_tensor(rng, shape, dtype)
    indices = ints(places(rng, picked, shape[: rng.integers(len(shape)) + 1]), index_type)
    check(rng, "GATHER_ND", [x, indices], like(x), micro=index_type == "int32" and "float32 int8")


@given(generators, shapes(), shapes(1, 2), types(NO_INT16 + " bool"))
def test_scatter_nd_adds_repeated_indices(rng, shape, leading, dtype):
    depth = rng.integers(len(shape)) + 1
    updates = activation_tensor(rng, leading + shape[depth:], dtype)
    operands = [ints(places(rng, leading, shape[:depth])), updates, ints(shape)]
    check(rng, "SCATTER_ND", operands, like(updates))


@given(generators, shapes(), types(NUMBERS_AND_BOOL), st.sampled_from([0, 1, 4]))
def test_select(rng, shape, dtype, condition_rank):
    x = activation_tensor(rng, shape, dtype)
    check(rng, "SELECT", [T(shape[:condition_rank], "bool"), x, like(x, shape)], like(x, shape))


@given(generators, shapes(), types(NUMBERS_AND_BOOL))
def test_select_with_broadcasting(rng, shape, dtype):
    dims = [np.where(rng.random(len(shape)) < 0.6, shape, 1)[rng.integers(2) :] for _ in range(3)]
    x = activation_tensor(rng, (), dtype)
    operands = [like(T(dtype="bool"), dims[0]), like(x, dims[1]), like(x, dims[2])]
    check(rng, "SELECT_V2", operands, x, micro="float32 int8 int16")


@given(generators, shapes(), types(NO_INT16 + " bool"))
def test_where(rng, shape, dtype):
    condition = rng.integers(0, 3, shape).astype(dtype)
    check(rng, "WHERE", [T(shape, dtype)], T((), "int64"), feed=[condition])


@given(generators, shapes(), types(NO_INT16), INDEX_TYPES, st.sampled_from([(), (4,)]))
def test_sparse_to_dense(rng, shape, dtype, index_type, values_shape):
    values, indices = activation_tensor(rng, values_shape, dtype), places(rng, (4,), shape)
    operands = [ints(indices.squeeze(), index_type), ints(shape, index_type), values, like(values)]
    check(rng, "SPARSE_TO_DENSE", operands, like(values), "SparseToDenseOptions")


@given(generators, shapes(0, 3), types(NO_INT16 + " bool"), INDEX_TYPES, st.integers(1, 5))
def test_one_hot(rng, shape, dtype, index_type, depth):
    on, axis = activation_tensor(rng, (), dtype), int(rng.integers(-1, len(shape) + 1))
    operands = [ints(rng.integers(-1, 6, shape), index_type), ints(depth), on, like(on)]
    check(rng, "ONE_HOT", operands, like(on), "OneHotOptions", axis=axis)


@given(generators, shapes(2), types(NUMBERS))
def test_diagonals(rng, shape, dtype):
    x = activation_tensor(rng, shape, dtype)
    diagonal = like(x, (*shape[:-2], min(shape[-2:])))
    check(rng, "MATRIX_DIAG", [diagonal], like(x))
    check(rng, "MATRIX_SET_DIAG", [x, diagonal], like(x))


@given(generators, shapes(2), types(NUMBERS))
def test_embedding_lookup(rng, shape, dtype):
    table, ids = activation_tensor(rng, shape, dtype), ints(rng.integers(0, shape[0], 5))
    check(rng, "EMBEDDING_LOOKUP", [ids, table], like(table), micro="float32 int8")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int4", "int2"])
@given(generators, shapes(2, 3), st.booleans(), types("float32 float16"))
def test_hybrid_embedding_lookup(dtype, rng, shape, per_row, result):
    steps = rng.integers(0, 256, (*shape[:-1], 4 * shape[-1]))
    table = const(steps, dtype, scale=rng.uniform(0.01, 1, shape[0] if per_row else 1))
    ids = ints(rng.integers(0, shape[0], 5))
    check(rng, "EMBEDDING_LOOKUP", [ids, table], T((), result), micro=dtype == "int8" and "float32")


@given(generators, shapes(2, 2), types("int4 int2"), st.sampled_from([4, 32]))
def test_blockwise_embedding_lookup(rng, grid, dtype, block):
    rows, columns = grid[0], grid[1] * block
    quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(0, -1, block),
    )
    table = const(rng.integers(-8, 8, (rows, columns)), dtype, extra={"quantization": quantization})
    lookup = Op("EMBEDDING_LOOKUP", [T((3,), "int32"), table], [T((3, columns))])
    scales = const(rng.uniform(0.01, 1, grid), "float16")
    ids = rng.integers(0, rows, 3, np.int32)
    assert_matches(build(Graph([lookup], first_tensors=[scales])), [ids], ["litert"])


@given(generators, shapes(1, 3, 3), shapes(2, 3), st.integers(0, 2))
def test_sparse_embedding_lookup(rng, dense_shape, shape, combiner):
    indices = np.unique(places(rng, (6,), dense_shape), axis=0)
    ids, weights = rng.integers(0, shape[0], len(indices)), rng.uniform(0.1, 2, len(indices))
    operands = [ints(ids), ints(indices), ints(dense_shape), const(weights, "float32"), T(shape)]
    check(
        rng,
        "EMBEDDING_LOOKUP_SPARSE",
        operands,
        T(),
        "EmbeddingLookupSparseOptions",
        combiner=combiner,
    )


@given(generators, shapes(1, 3), types(EVERY_TYPE))
def test_hashtable_lookup(rng, shape, dtype):
    table = activation_tensor(rng, shape[:1] if dtype == "string" else shape, dtype)
    keys = np.sort(rng.permutation(9)[: shape[0]]) - 4
    operands = [ints(rng.integers(-5, 6, 7)), ints(keys), table]
    check(rng, "HASHTABLE_LOOKUP", operands, [like(table), T((), "uint8")])


@given(generators, shapes(), types("float32 int32"))
def test_segment_sum(rng, shape, dtype):
    ids = np.cumsum([0, *rng.integers(0, 2, shape[0] - 1)])
    check(rng, "SEGMENT_SUM", [T(shape, dtype), ints(ids)], T((), dtype))


@pytest.mark.parametrize("kind", ["SUM", "PROD", "MAX", "MIN"])
@given(generators, shapes(), types("float32 int32"), st.integers(1, 5))
def test_unsorted_segments(kind, rng, shape, dtype, count):
    ids = rng.integers(-1, count, shape[: rng.integers(len(shape)) + 1])
    operands = [T(shape, dtype), ints(ids), ints(count)]
    content = single(f"UNSORTED_SEGMENT_{kind}", operands, T((), dtype))
    values = noise(operands[0], rng)
    ours = assert_matches(content, [values], ["litert"]).outputs[0]
    # An empty segment holds the largest float, which would make a relative bound meaningless.
    np.testing.assert_array_equal(ours, *reference("litert", content, [values])[0].values())


def with_repeats(tensor, rng):
    return rng.choice(noise(like(tensor, (4,)), rng), tensor.shape)


@given(generators, shapes(max_side=9), types(NUMBERS), types("int16 int32"))
def test_top_k_breaks_ties_by_index(rng, shape, dtype, index_type):
    x, k = activation_tensor(rng, shape, dtype), ints(rng.integers(shape[-1]) + 1, index_type)
    check(rng, "TOPK_V2", [x, k], [like(x), T((), index_type)], feed=[with_repeats(x, rng)])


@given(generators, st.integers(1, 12), types(NUMBERS), INDEX_TYPES)
def test_unique(rng, length, dtype, index_type):
    x, code = (
        activation_tensor(rng, (length,), dtype),
        getattr(schema.TensorType, index_type.upper()),
    )
    outputs, feed = [like(x), T((), index_type)], [with_repeats(x, rng)]
    check(rng, "UNIQUE", [x], outputs, "UniqueOptions", idx_out_type=code, feed=feed)


@given(generators, shapes(), types("float32 float64 int32 int64"))
def test_bucketize(rng, shape, dtype):
    boundaries, values = np.sort(rng.integers(-6, 6, 4)) / 2, rng.integers(-8, 8, shape) / 2
    fields = {"boundaries": boundaries.tolist(), "feed": [values.astype(dtype)]}
    check(rng, "BUCKETIZE", [T(shape, dtype)], T((), "int32"), "BucketizeOptions", **fields)


@given(generators, shapes(), types(NUMBERS_AND_BOOL), INDEX_TYPES)
def test_shape_and_rank(rng, shape, dtype, result):
    x, code = activation_tensor(rng, shape, dtype), getattr(schema.TensorType, result.upper())
    check(rng, "SHAPE", [x], T((), result), "ShapeOptions", out_type=code, micro="int32")
    check(rng, "RANK", [x], T((), "int32"))


@given(generators, shapes(), types(EVERY_TYPE), INDEX_TYPES)
def test_fill(rng, shape, dtype, index_type):
    value = activation_tensor(rng, (), dtype)
    check(rng, "FILL", [ints(shape, index_type), value], like(value), micro="float32 int8 int32")


@given(generators, shapes(), types("float32 int32 int64"))
def test_zeros_like(rng, shape, dtype):
    check(rng, "ZEROS_LIKE", [T(shape, dtype)], T((), dtype), micro=dtype)


@given(generators, types("float32 int32 int64"), st.sampled_from([1, -1]), st.booleans())
def test_range(rng, dtype, direction, fixed):
    start, step = rng.uniform(-9, 9), direction * rng.uniform(1, 4)
    values = [np.array(v).astype(dtype) for v in (start, start + step * rng.uniform(1, 50), step)]
    operands = [const(value) if fixed else T((), dtype) for value in values]
    check(rng, "RANGE", operands, T((), dtype), feed=None if fixed else values)
