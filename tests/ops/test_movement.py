"""Reshaping, joining, slicing, padding and resizing, against both runtimes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.moving import (
    EVERY_TYPE,
    INDEX_TYPES,
    NUMBERS,
    NUMBERS_AND_BOOL,
    any_axis,
    check,
    constant,
    ints,
    like,
    types,
)
from tests.support.strategies import activation_tensor, generators, shapes
from tests.support.tflite_builder import T

SIGNED = "float32 int8 int16"
IMAGES = shapes(4, 4)


@given(generators, shapes(0), types(EVERY_TYPE), st.booleans())
def test_reshape(rng, shape, dtype, as_operand):
    x, dims = activation_tensor(rng, shape, dtype), list(shape[::-1])
    if dims and rng.random() < 0.5:
        dims[rng.integers(len(dims))] = -1
    operands, listed = ([x, ints(dims)], None) if as_operand else ([x], dims or [0])
    check(rng, "RESHAPE", operands, like(x), "ReshapeOptions", new_shape=listed, micro=NUMBERS)


@given(generators, shapes(max_side=2), types(EVERY_TYPE))
def test_squeeze_and_expand(rng, shape, dtype):
    x, rank = activation_tensor(rng, shape, dtype), len(shape)
    axes = [axis - rank for axis in range(rank) if shape[axis] == 1 and rng.random() < 0.5]
    check(rng, "SQUEEZE", [x], like(x), "SqueezeOptions", squeeze_dims=axes, micro=NUMBERS)
    check(rng, "EXPAND_DIMS", [x, ints(any_axis(rng, rank + 1))], like(x), micro=SIGNED)


@given(generators, shapes(max_rank=5), types(NUMBERS_AND_BOOL), st.booleans())
def test_transpose(rng, shape, dtype, from_end):
    x, order = activation_tensor(rng, shape, dtype), rng.permutation(len(shape))
    order = ints(order - len(shape) * from_end)
    check(rng, "TRANSPOSE", [x, order], like(x), micro=not from_end and SIGNED)


@given(generators, shapes(), types(NUMBERS_AND_BOOL))
def test_reverse(rng, shape, dtype):
    x, (first, last) = activation_tensor(rng, shape, dtype), sorted(rng.integers(0, len(shape), 2))
    check(rng, "REVERSE_V2", [x, ints(range(first, last + 1))], like(x), micro=NUMBERS_AND_BOOL)


@given(generators, shapes(2), types("float32 uint8 int16 int32 int64"), INDEX_TYPES)
def test_reverse_sequence(rng, shape, dtype, index_type):
    x, (steps, batch) = activation_tensor(rng, shape, dtype), rng.permutation(len(shape))[:2]
    lengths = ints(rng.integers(0, shape[steps] + 1, shape[batch]), index_type)
    axes = {"seq_dim": steps, "batch_dim": batch}
    check(rng, "REVERSE_SEQUENCE", [x, lengths], like(x), "ReverseSequenceOptions", **axes)


@given(generators, IMAGES, types("float32 int8 uint8 int32 int64"), st.integers(1, 3))
def test_space_and_depth(rng, shape, dtype, block):
    wide = activation_tensor(rng, np.multiply(shape, (1, block, block, 1)), dtype)
    deep = like(wide, np.multiply(shape, (1, 1, 1, block**2)))
    same = {"block_size": block, "micro": SIGNED}
    check(rng, "SPACE_TO_DEPTH", [wide], deep, "SpaceToDepthOptions", **same)
    check(rng, "DEPTH_TO_SPACE", [deep], wide, "DepthToSpaceOptions", **same)


@pytest.mark.parametrize("dtype", NUMBERS_AND_BOOL.split())
@given(generators, shapes(), st.lists(st.integers(1, 9), min_size=1, max_size=4))
def test_concatenation(dtype, rng, shape, lengths):
    output, axis = activation_tensor(rng, (), dtype), any_axis(rng, len(shape))
    parts = []
    for length in lengths:
        dims = list(shape)
        dims[axis] = length
        own_scale = dtype != "int8" and rng.random() < 0.7
        parts.append(activation_tensor(rng, dims, dtype) if own_scale else like(output, dims))
    micro = SIGNED + " int32 int64 bool"
    check(rng, "CONCATENATION", parts, output, "ConcatenationOptions", axis=axis, micro=micro)


def test_concatenation_of_scalars():
    check(None, "CONCATENATION", [ints(3), ints(4)], T((2,), "int32"), "ConcatenationOptions")


@given(generators, shapes(0, 3), types(NUMBERS), st.integers(1, 3))
def test_pack(rng, shape, dtype, count):
    x = activation_tensor(rng, shape, dtype)
    parts, axis = [like(x, shape) for _ in range(count)], any_axis(rng, len(shape) + 1)
    micro = SIGNED + " int32 int64"
    check(rng, "PACK", parts, x, "PackOptions", axis=axis, values_count=count, micro=micro)


@given(generators, shapes(), types("float32 int8 uint8 int16 int32 bool"))
def test_unpack(rng, shape, dtype):
    x, axis = activation_tensor(rng, shape, dtype), any_axis(rng, len(shape))
    parts = [like(x) for _ in range(shape[axis])]
    check(rng, "UNPACK", [x], parts, "UnpackOptions", axis=axis, num=len(parts), micro=SIGNED)


@given(generators, shapes(), types(NUMBERS), st.integers(1, 3))
def test_split(rng, shape, dtype, count):
    x = activation_tensor(rng, np.multiply(shape, count), dtype)
    axis, parts = any_axis(rng, len(shape)), [like(x) for _ in range(count)]
    same = {"num_splits": count, "micro": SIGNED + " int32"}
    check(rng, "SPLIT", [ints(axis), x], parts, "SplitOptions", **same)
    lengths = rng.multinomial(x.shape[axis] - count, [1 / count] * count) + 1
    if rng.random() < 0.5:
        lengths[rng.integers(count)] = -1
    check(rng, "SPLIT_V", [x, ints(lengths), ints(axis)], parts, "SplitVOptions", **same)


@given(generators, shapes(max_side=3), types(EVERY_TYPE), INDEX_TYPES)
def test_tile(rng, shape, dtype, index_type):
    x = activation_tensor(rng, shape, dtype)
    check(rng, "TILE", [x, ints(rng.integers(1, 4, len(shape)), index_type)], like(x))


@given(generators, shapes(), types(NUMBERS_AND_BOOL), INDEX_TYPES)
def test_broadcast(rng, shape, dtype, index_type):
    narrow = np.where(rng.random(len(shape)) < 0.5, shape, 1)[rng.integers(len(shape)) :]
    x, wide = activation_tensor(rng, narrow, dtype), ints(shape, index_type)
    check(rng, "BROADCAST_TO", [x, wide], like(x), version=2, micro=SIGNED)
    dims = [ints(narrow, index_type), wide]
    check(rng, "BROADCAST_ARGS", dims, T((), index_type), micro="int32 int64")


@given(generators, shapes(max_rank=5), types(EVERY_TYPE), INDEX_TYPES)
def test_slice(rng, shape, dtype, index_type):
    x, begin = activation_tensor(rng, shape, dtype), rng.integers(0, shape)
    size = np.where(rng.random(len(shape)) < 0.3, -1, rng.integers(0, shape - begin) + 1)
    operands = [x, ints(begin, index_type), ints(size, index_type)]
    check(rng, "SLICE", operands, like(x), micro=SIGNED + " int32 bool")


def mask(flags):
    return sum(1 << at for at, flag in enumerate(flags) if flag)


def strided_slice(rng, x, begin, end, strides, **fields):
    operands = [x, ints(begin), ints(end), ints(strides)]
    check(rng, "STRIDED_SLICE", operands, like(x), "StridedSliceOptions", **fields)


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
@given(generators, types(EVERY_TYPE))
def test_strided_slice(rank, rng, dtype):
    dims = rng.integers(2, 7, rank)
    single, open_begin, open_end = rng.random((3, rank)) < 0.3
    strides = np.where(single, 1, rng.choice([1, 2, 3, -1, -2], rank))
    low, high = rng.integers(-1, dims // 2), rng.integers(dims // 2 + 1, dims + 3)
    low, high = np.where(low < 0, -9, low), np.where(high == dims - 1, -1, high)
    begin, end = np.where(strides > 0, (low, high), (high, low))
    begin = np.where(single, rng.integers(-dims, dims), begin)
    masks = {
        "begin_mask": mask(open_begin),
        "end_mask": mask(open_end),
        "shrink_axis_mask": mask(single),
    }
    x = activation_tensor(rng, dims, dtype)
    strided_slice(rng, x, begin, end, strides, micro=SIGNED + " int32 bool", **masks)


@given(
    generators,
    st.lists(st.sampled_from(["range", "index", "new"]), min_size=1, max_size=2),
    st.integers(0, 3),
)
def test_strided_slice_with_ellipsis_and_new_axes(rng, kinds, place):
    kinds = [*kinds[:place], "ellipsis", *kinds[place:]] if place < 3 else kinds
    names = {"ellipsis_mask": "ellipsis", "new_axis_mask": "new", "shrink_axis_mask": "index"}
    masks = {name: mask(kind == wanted for kind in kinds) for name, wanted in names.items()}
    ones = np.ones(len(kinds))
    strided_slice(rng, T((3, 4, 5)), ones, 3 * ones, ones, **masks)


@given(generators, shapes())
def test_strided_slice_with_lengths(rng, shape):
    begin = rng.integers(0, shape)
    lengths, strides = rng.integers(0, shape - begin) + 1, rng.integers(1, 3, len(shape))
    begin -= shape * rng.integers(0, 2, len(shape))
    strided_slice(rng, T(shape), begin, lengths, strides, offset=True)


@given(generators, shapes(), types(NUMBERS_AND_BOOL), INDEX_TYPES)
def test_dynamic_update_slice(rng, shape, dtype, index_type):
    x = activation_tensor(rng, shape, dtype)
    operands = [
        x,
        like(x, rng.integers(0, shape) + 1),
        ints(rng.integers(-2, 8, len(shape)), index_type),
    ]
    check(rng, "DYNAMIC_UPDATE_SLICE", operands, like(x), micro=SIGNED + " int32")


@pytest.mark.parametrize("dtype", NUMBERS_AND_BOOL.split())
@given(generators, shapes(max_rank=5, max_side=4), INDEX_TYPES, st.booleans())
def test_pad(dtype, rng, shape, index_type, with_value):
    x = activation_tensor(rng, shape, dtype)
    operands = [x, ints(rng.integers(0, 3, (len(shape), 2)), index_type)]
    operands += [constant(like(x), rng)] * with_value
    micro = index_type == "int32" and SIGNED + " int32"
    check(rng, "PADV2" if with_value else "PAD", operands, like(x), micro=micro)


@given(generators, shapes(), types(NUMBERS), INDEX_TYPES, st.integers(0, 1))
def test_mirror_pad(rng, shape, dtype, index_type, symmetric):
    x = activation_tensor(rng, shape, dtype)
    paddings = ints(rng.integers(0, np.add(shape, symmetric), (2, len(shape))).T, index_type)
    fields = {"mode": symmetric, "micro": "float32 int8"}
    check(rng, "MIRROR_PAD", [x, paddings], like(x), "MirrorPadOptions", **fields)


@given(generators, shapes(), types(NUMBERS))
def test_dilate(rng, shape, dtype):
    x, steps = activation_tensor(rng, shape, dtype), ints(rng.integers(1, 4, len(shape)))
    check(rng, "DILATE", [x, steps, constant(like(x), rng)], like(x))


@given(generators, shapes(3, 4), types(NUMBERS), st.booleans())
def test_space_and_batch(rng, shape, dtype, padded):
    batch, *grid, channels = shape
    block = rng.integers(1, 4, len(grid))
    margins = padded * rng.integers(0, (block * grid + 1) // 2, (2, len(grid))).T
    space = activation_tensor(rng, (batch, *(block * grid - margins.sum(axis=1)), channels), dtype)
    blocks, micro = like(space, (batch * block.prod(), *grid, channels)), "float32 int8"
    operands = [ints(block), ints(margins)]
    check(rng, "SPACE_TO_BATCH_ND", [space, *operands], blocks, micro=not padded and micro)
    check(rng, "BATCH_TO_SPACE_ND", [blocks, *operands], space, micro=micro)


SIZES = st.tuples(st.integers(1, 25), st.integers(1, 25))


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
@given(generators, IMAGES, SIZES, st.sampled_from([(0, 0), (0, 1), (1, 0), (1, 1)]))
def test_resize(dtype, rng, shape, size, flags):
    x, grid = (
        activation_tensor(rng, shape, dtype),
        dict(zip(["align_corners", "half_pixel_centers"], flags, strict=True)),
    )
    operands = [x, ints(size)]
    check(
        rng,
        "RESIZE_NEAREST_NEIGHBOR",
        operands,
        like(x),
        "ResizeNearestNeighborOptions",
        micro=SIGNED,
        **grid,
    )
    if not all(flags):
        check(
            rng,
            "RESIZE_BILINEAR",
            operands,
            like(x),
            "ResizeBilinearOptions",
            micro="float32 int8",
            **grid,
        )


def test_shapes_that_only_a_run_can_tell():
    rng, x = np.random.default_rng(0), T((2, 3))
    values, pair = np.arange(6, dtype=np.float32).reshape(2, 3), T((2,), "int32")
    for code, operand in [("RESHAPE", [3, -1]), ("TILE", [2, 2]), ("TRANSPOSE", [1, 0])]:
        check(rng, code, [x, pair], T(), feed=[values, np.int32(operand)])
    check(rng, "PAD", [x, T((2, 2), "int32")], T(), feed=[values, np.int32([[1, 0], [2, 3]])])
