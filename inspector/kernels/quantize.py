"""Rounding to stored types with ties to even, and unpacking weights of a few bits."""

from typing import Any

import numpy as np

from inspector.ir import Array
from inspector.ir.quantization import integer_range


def to_narrow_float(values: Array, dtype: np.dtype[Any], saturates: bool) -> Array:
    """The nearest value of a float type of 8 bits or fewer; if it saturates, a finite one."""
    import ml_dtypes

    if saturates:
        top = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
        values = values.astype(np.promote_types(values.dtype, np.float32)).clip(-top, top)
    return values.astype(dtype)


def round_to_stored(steps: Array, zero_point: Array, dtype: np.dtype[Any]) -> Array:
    """clamp(round(steps) + zero point), where the steps are real values over their scale."""
    rounded = np.rint(steps, dtype=np.promote_types(steps.dtype, np.float32))
    rounded += zero_point.astype(rounded.dtype)
    return np.clip(rounded, *integer_range(dtype)).astype(dtype)


def unpack_bits(packed: Array, bits: int) -> Array:
    """The unsigned values within each byte, lowest first, along a new last axis."""
    return (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
