import itertools

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given

import inspector
from inspector.errors import UnsupportedError
from tests.support.cases import cases, noise, random_shape, tensor
from tests.support.judge import BOTH, assert_matches
from tests.support.strategies import generators
from tests.support.tflite_builder import Graph, Op, T, build, const, single

LITERT = BOTH[:1]


@cases([("QUANTIZE", "qint8 qint16", "quint8")])
@given(rng=generators)
def test_quantize(op, kind, arithmetics, rng):
    result = tensor(rng, (600,), kind)
    ties = (np.arange(-150, 150) + 0.5) * np.float32(result.scale)
    values = np.float32([*ties, *rng.uniform(-12, 12, 300)])
    assert_matches(single(op, [T((600,))], result), [values], arithmetics)


@cases(
    [
        (
            "QUANTIZE",
            "int8>int8 int8>uint8 uint8>int8 int16>int8 int16>int16 int16>int32 int32>int16",
            "uint8>uint8 int32>int8",
            "int8>int16 int8>int32",
        )
    ]
)
@given(rng=generators)
def test_requantize(op, kind, arithmetics, rng):
    x, result = (tensor(rng, (3000,), f"q{dtype}") for dtype in kind.split(">"))
    for wide in (x, result):
        wide.scale = wide.scale or 10 ** rng.uniform(-8, -7)
    if rng.random() < 0.3:
        result.scale = x.scale
    assert_matches(single(op, [x], result), [noise(rng, x)], arithmetics)


@cases([("DEQUANTIZE", "qint8 quint8 qint16", "float16")])
@given(rng=generators)
def test_dequantize(op, kind, arithmetics, rng):
    x = tensor(rng, random_shape(rng, 0), kind)
    assert_matches(single(op, [x], T(x.shape)), [noise(rng, x)], arithmetics)


@cases([("QUANTIZE DEQUANTIZE", "", "int8 uint8"), ("DEQUANTIZE", "", "int4")])
@given(rng=generators)
def test_per_channel(op, kind, arithmetics, rng):
    shape = random_shape(rng)
    axis = int(rng.integers(len(shape)))
    scales, zero_points = rng.uniform(0.01, 0.1, shape[axis]), rng.integers(0, 5, shape[axis])
    stored = T(shape, kind, scale=scales, zero_point=zero_points, axis=axis)
    if op == "QUANTIZE":
        assert_matches(single(op, [T(shape)], stored), [noise(rng, T(shape))], arithmetics)
    else:
        stored.data = rng.integers(0 if kind == "uint8" else -8, 8, shape)
        assert_matches(single(op, [stored], T(shape)), arithmetics=arithmetics)


def test_blockwise_dequantize():
    """LiteRT reads blocks only inside FULLY_CONNECTED and EMBEDDING_LOOKUP: this is by hand."""
    details = schema.BlockwiseQuantizationT(scales=0, zeroPoints=-1, blockSize=2)
    blocks = schema.QuantizationParametersT(detailsType=2, details=details)
    weights = const([[1, -2, 3, 4], [-8, 7, 0, 1]], "int4", extra={"quantization": blocks})
    scales = const([[0.5, 2], [1, 4]], "float16")
    graph = Graph([Op("DEQUANTIZE", [weights], [T((2, 4))])], first_tensors=[scales])
    result = inspector.load(build(graph)).run([]).outputs[0]
    assert result.tolist() == [[0.5, -1, 6, 8], [-8, 7, 0, 4]]


def test_densify():
    rows = schema.DimensionMetadataT(format=0, denseSize=2)
    segments, indices = schema.Int32VectorT([0, 1, 3]), schema.Int32VectorT([2, 0, 1])
    columns = schema.DimensionMetadataT(1, 0, 1, segments, 1, indices)
    sparsity = schema.SparsityParametersT([0, 1], [], [rows, columns])
    sparse = T((2, 3), data=[5, 6, 7], extra={"sparsity": sparsity})
    trace = assert_matches(single("DENSIFY", [sparse], T((2, 3))), arithmetics=LITERT)
    assert trace.outputs[0].tolist() == [[0, 0, 5], [6, 7, 0]]


@pytest.mark.parametrize(
    ("op", "source", "target"), [("DEQUANTIZE", "int8", "float32"), ("QUANTIZE", "float32", "int8")]
)
def test_a_missing_scale_is_refused(op, source, target):
    with pytest.raises(UnsupportedError, match="scale"):
        inspector.load(single(op, [T((1,), source)], T((1,), target))).run(np.ones(1, source))


@cases([("FAKE_QUANT", "", "float32")])
@given(rng=generators)
def test_fake_quantize(op, kind, arithmetics, rng):
    x = T((500,), kind)
    options = {"min": -rng.uniform(0, 5), "max": rng.uniform(0.1, 5)}
    content = single(
        op, [x], T(x.shape), "FakeQuantOptions", num_bits=rng.integers(2, 17), **options
    )
    assert_matches(content, [noise(rng, x)], arithmetics)


NUMBERS = "bool int8 uint8 int16 uint16 int32 uint32 int64 float16 float32 float64 complex64"


@pytest.mark.parametrize("source", NUMBERS.split())
def test_cast(source):
    x = T((60,), source)
    values = noise(np.random.default_rng(0), x, 300)
    for target in NUMBERS.split():
        assert_matches(single("CAST", [x], T(x.shape, target)), [values], LITERT)


@pytest.mark.parametrize("target", ["int8", "uint8", "int16", "int32", "uint32", "int64"])
def test_cast_of_floats_out_of_range(target):
    values = np.float32([-1.5, 3e9, -3e9, 1e20, -1e20, 7e4, np.inf, -np.inf, np.nan])
    assert_matches(
        single("CAST", [T((9,))], T((9,), target)),
        [values],
        BOTH if target in ("int8", "int16", "int32") else LITERT,
    )


def test_cast_on_a_board():
    for source, target in itertools.permutations(["int8", "int16", "int32", "float32"], 2):
        x = T((20,), source)
        values = noise(np.random.default_rng(0), x, 100)
        assert_matches(single("CAST", [x], T(x.shape, target)), [values])


@pytest.mark.parametrize(
    ("x", "result"),
    [
        (T((2, 3)), T((2, 3), "int32")),
        (T((2, 3)), T((2, 3, 4), "uint8")),
        (T(()), T((2,), "int16")),
        (T((3, 2), "int16"), T((3,), "uint32")),
    ],
)
def test_bitcast(x, result):
    assert_matches(single("BITCAST", [x], result), arithmetics=LITERT)
