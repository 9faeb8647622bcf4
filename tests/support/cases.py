"""Tables of which op takes which types, and inputs that reach every value of a type."""

import numpy as np
import pytest

from tests.support.judge import BOTH
from tests.support.strategies import activation_tensor
from tests.support.tflite_builder import T


def cases(table):
    """Parametrize by rows of (ops, types that both runtimes take, LiteRT's alone, Micro's alone).

    A `q` before a type makes it quantized.
    """
    rows = [
        pytest.param(op, kind, arithmetics, id=f"{op}-{kind}")
        for ops, *columns in table
        for op in ops.split()
        for kinds, arithmetics in zip(columns, (BOTH, BOTH[:1], BOTH[1:]), strict=False)
        for kind in kinds.split()
    ]
    return pytest.mark.parametrize(("op", "kind", "arithmetics"), rows)


def tensor(rng, shape, kind, reach=None):
    if kind.startswith("q"):
        return activation_tensor(rng, shape, kind[1:], reach)
    return T(tuple(shape), kind)


def random_shape(rng, min_rank=1, max_rank=4):
    return tuple(rng.integers(1, 7, rng.integers(min_rank, max_rank + 1)).tolist())


def noise(rng, t, reach=6):
    """Plain integers are small enough not to overflow in an op; quantized ones fill their type."""
    if t.dtype == "string":
        return rng.choice(np.array([b"a", b"ab", b"b"], object), t.shape)
    dtype = np.dtype(t.dtype)
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        low, high = (info.min, info.max) if t.scale else (max(info.min, -9), 9)
        return np.asarray(rng.integers(low, high, t.shape, endpoint=True), dtype)
    real, imaginary = rng.uniform(-reach, reach, (2, *t.shape))
    return np.asarray({"b": real > 0, "c": real + 1j * imaginary}.get(dtype.kind, real), dtype)


def every_value(dtype):
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
