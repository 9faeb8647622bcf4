import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from hypothesis import given
from hypothesis import strategies as st

import inspector
from tests.support.judge import assert_matches, assert_same
from tests.support.strategies import generators, shapes
from tests.support.tflite_builder import Graph, Op, T, build, const, single

LITERT = ["litert"]
SEEDS = st.integers(-(2**40), 2**40).filter(lambda seed: seed % 2**32)


@pytest.mark.parametrize("op", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
@given(shapes(), SEEDS, SEEDS)
def test_seeded_random_numbers(op, shape, seed, seed2):
    content = single(op, [const(shape, "int32")], T(shape), "RandomOptions", seed=seed, seed2=seed2)
    assert_matches(content, arithmetics=LITERT, runs=3)


def test_unseeded_nodes_differ_from_each_other_but_not_between_runs():
    ops = [Op("RANDOM_UNIFORM", [const([8], "int32")], [T((8,))], "RandomOptions") for _ in "ab"]
    model = inspector.load(build(Graph(ops, outputs=[op.outputs[0] for op in ops])))
    first, second = model.run([]).outputs
    assert not np.isin(first, second).any()
    assert_same(model.run([]).outputs[0], first)


@given(shapes(2, 2), st.integers(1, 9), st.sampled_from(["int32", "int64"]), SEEDS)
def test_multinomial(shape, count, dtype, seed):
    inputs, output = [T(shape), const(count, "int32")], T((shape[0], count), dtype)
    content = single("MULTINOMIAL", inputs, output, "RandomOptions", seed=seed, seed2=7)
    assert_matches(content, arithmetics=LITERT, runs=3)


@given(shapes(2, 4, 9), st.sampled_from([1, 2, 8]), st.sampled_from([2, 4, 16]))
def test_real_fft(shape, height, width):
    output = T((*shape[:-2], height, width // 2 + 1), "complex64")
    content = single("RFFT2D", [T(shape), const([height, width], "int32")], output)
    assert_matches(content, arithmetics=LITERT)


@given(
    st.text("ab  \t", min_size=1, max_size=30), st.integers(1, 4), st.integers(0, 3), st.booleans()
)
def test_skip_gram(sentence, size, skip, shorter):
    options = {"ngram_size": size, "max_skip_size": skip, "include_all_ngrams": shorter}
    content = single(
        "SKIP_GRAM", [T((1,), "string")], T((), "string"), "SkipGramOptions", **options
    )
    assert_matches(content, [np.array([sentence.encode()], object)], LITERT)


@pytest.mark.parametrize("item_bytes", [1, 4, 12, 13, 28, 29, 60, 61, 124, 200])
@pytest.mark.parametrize("kind", ["SPARSE", "DENSE"])
def test_lsh_projection(item_bytes, kind):
    rng = np.random.default_rng(item_bytes)
    inputs = [const(rng.random((5, 7)), "float32"), T((6, item_bytes), "uint8")]
    inputs += [const(rng.random(6), "float32")] * (item_bytes % 2)
    code = getattr(schema.LSHProjectionType, kind)
    content = single("LSH_PROJECTION", inputs, T((), "int32"), "LSHProjectionOptions", type=code)
    assert_matches(content, [rng.integers(0, 256, (6, item_bytes), np.uint8)], LITERT)


@pytest.mark.parametrize("by_word", [True, False])
def test_hash_table(by_word):
    words, numbers = np.array([b"to", b"be", b"to", b"or"], object), np.array([5, 6, 5, 9])
    keys, values = (words, numbers[::-1]) if by_word else (numbers, words[::-1])
    key_type, value_type = ("string", "int64") if by_word else ("int64", "string")
    types = {
        "key_dtype": getattr(schema.TensorType, key_type.upper()),
        "value_dtype": getattr(schema.TensorType, value_type.upper()),
    }
    table, found, size = T((1,), "resource"), T((4,), value_type), T((1,), "int64")
    default = const([-1] if by_word else [b"?"], value_type)
    # LiteRT's Python wrapper reads a handle as that many strings, so only table 0 is safe to read.
    ops = [
        Op("HASHTABLE", [], [table], "HashtableOptions", {"table_id": 0} | types),
        Op(
            "HASHTABLE_IMPORT",
            [table, const(keys[:3], key_type), const(values[:3], value_type)],
            [],
        ),
        Op("HASHTABLE_IMPORT", [table, const(keys, key_type), const(values, value_type)], []),
        Op("HASHTABLE_FIND", [table, const(keys, key_type), default], [found]),
        Op("HASHTABLE_SIZE", [table], [size]),
    ]
    assert_matches(build(Graph(ops, outputs=[found, size])), arithmetics=LITERT, runs=2)


@given(st.integers(2, 300), st.integers(1, 200), st.booleans(), st.integers(1, 2))
def test_audio_spectrogram(window, stride, squared, channels):
    options = {"window_size": window, "stride": stride, "magnitude_squared": squared}
    op = Op(
        "AudioSpectrogram", [T((400, channels))], [T()], custom=bytes(flexbuffers.Dumps(options))
    )
    assert_matches(build(Graph([op])), arithmetics=LITERT)


@given(generators, st.sampled_from([33, 257]), st.integers(0, 300), st.integers(13, 40))
def test_mfcc(rng, bins, lowest, bands):
    options = {
        "lower_frequency_limit": lowest + 0.5,
        "upper_frequency_limit": float(rng.choice([4000, 7600, 8000])),
        "filterbank_channel_count": bands,
        "dct_coefficient_count": 13,
    }
    inputs = [T((2, 1, bins)), const([16000], "int32")]
    content = build(Graph([Op("Mfcc", inputs, [T()], custom=bytes(flexbuffers.Dumps(options)))]))
    assert_matches(content, [rng.random((2, 1, bins), np.float32)], LITERT)
