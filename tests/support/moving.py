"""Single-op models for the ops that move data, whose output shapes LiteRT works out."""

from dataclasses import replace

import numpy as np

from tests.support.judge import assert_matches
from tests.support.oracles import reference
from tests.support.tflite_builder import const, single


def ints(values, dtype="int32"):
    return const(np.array(values, dtype))


def like(tensor, shape=()):
    """A tensor of the same type and quantization."""
    return replace(tensor, shape=tuple(shape), data=None)


def noise(tensor, rng):
    """Values that tell the elements apart."""
    if tensor.dtype == "string":
        words = [
            f"w{number}".encode() for number in rng.integers(0, 999, int(np.prod(tensor.shape)))
        ]
        return np.array(words, object).reshape(tensor.shape)
    if tensor.dtype == "bool":
        return np.asarray(rng.random(tensor.shape) < 0.5)
    if tensor.dtype.startswith("float"):
        return np.asarray(rng.uniform(-4, 4, tensor.shape), tensor.dtype)
    info = np.iinfo(tensor.dtype)
    return np.asarray(rng.integers(info.min, info.max, tensor.shape, tensor.dtype, endpoint=True))


def constant(tensor, rng):
    return replace(tensor, data=noise(tensor, rng))


def check(rng, code, inputs, outputs, options=None, *, micro=False, feed=None, **fields):
    """Holds one op to LiteRT, and with `micro` to TFLite Micro as well."""
    outputs = outputs if isinstance(outputs, list) else [outputs]
    feed = feed or [noise(t, rng) for t in dict.fromkeys(inputs) if t and t.data is None]
    (results,) = reference("litert", single(code, inputs, outputs, options, **fields), feed)
    if len(results) == len(outputs):
        # TFLite Micro takes the shapes from the file.
        outputs = [like(t, r.shape) for t, r in zip(outputs, results.values(), strict=True)]
    arithmetics = ["litert", "tflite-micro"] if micro else ["litert"]
    return assert_matches(single(code, inputs, outputs, options, **fields), feed, arithmetics)
