"""Multiplying an integer by a real number using integers alone, as the TFLite runtimes do.

The real number becomes multiplier * 2**(shift - 31), with the multiplier in [2**30, 2**31).
Everything here works on int64 arrays, wide enough for the product of two int32 values.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from inspector.ir import Array
from inspector.kernels.arrays import Affine

Stages = dict[str, Any]
"""An integer kernel's intermediate values by name, in order. The last, `stored`, is its result."""
StagedKernel = Callable[..., Stages]

INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1


def round_half_away(values: Any) -> Array:
    """C's round(); NumPy's own sends ties to the even neighbour."""
    values = np.asarray(values, np.float64)
    return np.trunc(values + np.copysign(np.nextafter(0.5, 0), values))


def quantize_multiplier(real: Any) -> tuple[Array, Array]:
    """The multiplier and shift for which real = multiplier * 2**(shift - 31), most nearly."""
    fraction, shift = np.frexp(np.asarray(real, np.float64))
    multiplier = round_half_away(fraction * 2**31).astype(np.int64)
    carried = multiplier == 2**31
    multiplier, shift = multiplier >> carried, shift.astype(np.int64) + carried
    vanishes = shift < -31
    return np.where(vanishes, 0, multiplier), np.where(vanishes, 0, shift)


def doubling_high_multiply(a: Any, b: Any) -> Array:
    """a * b / 2**31, with ties rounded up: the product of two Q31 numbers."""
    return np.minimum((np.asarray(a, np.int64) * b + 2**30) >> 31, INT32_MAX)


def rounding_shift_right(values: Any, bits: Any) -> Array:
    """values / 2**bits, with ties rounded away from zero."""
    values = np.asarray(values, np.int64)
    half = (np.int64(1) << bits) >> 1
    return (values + half - ((values < 0) & (half > 0))) >> bits


def high_product(values: Any, multiplier: Any, shift: Any) -> Array:
    """The first of two roundings: (values << max(shift, 0)) * multiplier / 2**31."""
    widened = np.asarray(values, np.int64) << np.maximum(shift, 0)
    return doubling_high_multiply(widened.astype(np.int32), multiplier)


def multiply_by_quantized(values: Any, multiplier: Any, shift: Any) -> Array:
    """values * multiplier * 2**(shift - 31), rounded twice: MultiplyByQuantizedMultiplier."""
    return rounding_shift_right(high_product(values, multiplier, shift), np.maximum(-shift, 0))


def short_multiplier(multiplier: Any) -> Array:
    """multiplier / 2**16, rounded, and kept within int16."""
    return np.minimum((multiplier + 2**15) >> 16, 2**15 - 1)


def multiply_wide_by_quantized(values: Any, multiplier: Any, shift: Any) -> Array:
    """The same for an int64 accumulator: the multiplier is cut to 16 bits, and it rounds once."""
    short = short_multiplier(multiplier)
    bits = 15 - shift
    return ((np.asarray(values, np.int64) * short + (1 << (bits - 1))) >> bits).astype(np.int32)


class Multiplier(NamedTuple):
    """A real factor as the runtimes hold it. Calling it multiplies int32 values."""

    fraction: int
    shift: int

    @classmethod
    def of(cls, real: Any) -> "Multiplier":
        return cls(*map(int, quantize_multiplier(real)))

    def __call__(self, values: Any) -> Array:
        return multiply_by_quantized(values, self.fraction, self.shift)


def minus_zero_point(stored: Array, source: Affine) -> Array:
    """How many steps each stored value is from real zero."""
    return np.subtract(stored, source.zero_point, dtype=np.int64)
