"""Single-op models for the ops that move data, whose output shapes LiteRT works out."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from tests.support.judge import assert_matches
from tests.support.oracles import reference
from tests.support.tflite_builder import Graph, Op, build, const

NUMBERS = "float32 int8 uint8 int16 int32 int64"
NUMBERS_AND_BOOL = NUMBERS + " bool"
EVERY_TYPE = NUMBERS_AND_BOOL + " string"
INDEX_TYPES = st.sampled_from(["int32", "int64"])


def types(names):
    return st.sampled_from(names.split())


def ints(values, dtype="int32"):
    return const(np.array(values, dtype))


def like(tensor, shape=()):
    """A tensor of the same type and quantization."""
    return replace(tensor, shape=tuple(map(int, shape)), data=None)


def any_axis(rng, rank):
    return int(rng.integers(-rank, rank))


def noise(tensor, rng):
    """Values that tell the elements apart."""
    if tensor.dtype == "string":
        words = np.array([b"w%d" % number for number in range(999)], object)
        return np.asarray(words[rng.integers(0, len(words), tensor.shape)], object)
    if tensor.dtype == "bool":
        return np.asarray(rng.random(tensor.shape) < 0.5)
    if tensor.dtype.startswith("float"):
        return np.asarray(rng.uniform(-4, 4, tensor.shape), tensor.dtype)
    info = np.iinfo(tensor.dtype)
    return np.asarray(rng.integers(info.min, info.max, tensor.shape, tensor.dtype, endpoint=True))


def constant(tensor, rng):
    return replace(tensor, data=noise(tensor, rng))


def check(rng, code, inputs, outputs, options=None, *, micro="", feed=None, version=1, **fields):
    """Holds one op to LiteRT, and to TFLite Micro if `micro` lists the first output's type."""

    def model():
        return build(Graph([Op(code, inputs, outputs, options, fields, version=version)]))

    outputs = outputs if isinstance(outputs, list) else [outputs]
    feed = feed or [noise(t, rng) for t in dict.fromkeys(inputs) if t.data is None]
    (results,) = reference("litert", model(), feed)
    arithmetics = ["litert"]
    if len(results) == len(outputs):
        # TFLite Micro takes the shapes from the file.
        outputs = [like(t, r.shape) for t, r in zip(outputs, results.values(), strict=True)]
        if outputs[0].dtype in (micro or "").split() and all(r.size for r in results.values()):
            arithmetics.append("tflite-micro")
    return assert_matches(model(), feed, arithmetics)
