"""Hypothesis strategies for generated models."""

import numpy as np
from hypothesis import strategies as st

from tests.support.tflite_builder import T

ACTIVATIONS = st.sampled_from(["NONE", "RELU", "RELU6", "RELU_N1_TO_1"])
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def shapes(min_rank=1, max_rank=4, max_side=6):
    return st.lists(st.integers(1, max_side), min_size=min_rank, max_size=max_rank).map(tuple)


def activation_tensor(rng, shape, dtype, reach=None):
    """A tensor as a converter would quantize it, for real values up to about `reach`."""
    if dtype not in ("int8", "uint8", "int16"):
        return T(tuple(shape), dtype)
    reach = reach or 10 ** rng.uniform(-0.5, 1)
    info = np.iinfo(dtype)
    zero_point = 0 if dtype == "int16" else int(rng.integers(info.min, info.max, endpoint=True))
    if dtype != "int16" and rng.random() < 0.3:
        zero_point = info.min  # as after a ReLU
    return T(tuple(shape), dtype, scale=2 * reach / (info.max - info.min), zero_point=zero_point)
