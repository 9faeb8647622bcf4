"""exp, log, tanh, sigmoid, 1/x and 1/sqrt(x) in integers, rounded as the TFLite runtimes round.

A value in Qm is a signed integer of `bits` bits (32 or 16), of which m stand before the binary
point. Multiplying Qm by Qn gives Q(m+n). Values are held in int64 arrays.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from inspector.ir import Array
from inspector.kernels.fixed_point import round_half_away, rounding_shift_right

_SQRT_HALF = math.sqrt(0.5)
_FOURTH_ROOT_OF_2 = 2**0.25


def saturate(values: Any, bits: int = 32) -> Any:
    """clamp(x, −2**(bits − 1), 2**(bits − 1) − 1)"""
    top = (1 << (bits - 1)) - 1
    if isinstance(values, int):
        return max(-top - 1, min(values, top))
    return np.maximum(np.minimum(values, top), -top - 1)


def fraction_product(a: Any, b: Any, bits: int = 32) -> Any:
    """a * b / 2**(bits - 1), ties rounded up. The factors must not both be the least value."""
    return (a * b + (1 << (bits - 2))) >> (bits - 1)


def bit_length(values: Any) -> Any:
    """int.bit_length, for arrays too."""
    if isinstance(values, int):
        return values.bit_length()
    return np.frexp(values)[1].astype(np.int64)


@cache
def _constant(real: float, integer_bits: int = 0, bits: int = 32) -> int:
    """The 16-bit constants are rounded from the 32-bit ones. 1.0 in Q0 is the greatest value."""
    wide = round_half_away(real * 2 ** (31 - integer_bits))
    return saturate(int(rounding_shift_right(wide, 32 - bits)), bits)


def _exp_near_zero(values: Array, bits: int) -> Array:
    """exp on [-1/4, 0), Q0 to Q0, by Taylor's series around -1/8."""
    centre = _constant(math.exp(-1 / 8), 0, bits)
    x = values + _constant(1 / 8, 0, bits)
    x2 = fraction_product(x, x, bits)
    x3, x4 = fraction_product(x2, x, bits), fraction_product(x2, x2, bits)
    thirds = fraction_product(rounding_shift_right(x4, 2) + x3, _constant(1 / 3, 0, bits), bits)
    series = x + rounding_shift_right(thirds + x2, 1)
    return saturate(centre + fraction_product(centre, series, bits), bits)


def exp_of_negative(values: Any, integer_bits: int, bits: int = 32) -> Array:
    """exp(x) in Q0, for x <= 0."""
    values = np.asarray(values, np.int64)
    point = bits - 1 - integer_bits
    quarter = 1 << (point - 2)
    near_zero = (values & (quarter - 1)) - quarter
    result = _exp_near_zero(near_zero << integer_bits, bits)
    # What is left is a sum of powers of two, and each brings in a factor of its own.
    rest = near_zero - values
    for power in range(-2, min(integer_bits, 5)):
        scaled = fraction_product(result, _constant(math.exp(-(2.0**power)), 0, bits), bits)
        result = np.where(rest & (1 << (point + power)), scaled, result)
    result = np.where(values < -(32 << point), 0, result)
    return np.where(values == 0, _constant(1.0, 0, bits), result)


def _two_over_one_plus(x: Any, bits: int) -> Any:
    """2 / (1 + x) in Q2, for x in [0, 1] in Q0, by three steps of Newton's method."""
    half = (x + _constant(1.0, 0, bits) + 1) >> 1
    one = _constant(1.0, 2, bits)
    slope = _constant(-32 / 17, 2, bits)
    estimate = _constant(48 / 17, 2, bits) + fraction_product(half, slope, bits)
    for _ in range(3):
        error = one - fraction_product(half, estimate, bits)
        estimate = estimate + (fraction_product(estimate, error, bits) << 2)
    return estimate


def one_over_one_plus(x: Any, bits: int = 32) -> Any:
    """1 / (1 + x), Q0 to Q0, for x in [0, 1]."""
    return saturate(_two_over_one_plus(x, bits) << 1, bits)


def reciprocal(values: Any, integer_bits: int) -> tuple[Any, Any]:
    """1 / x for x > 0, as a Q0 fraction and a right shift. It takes a Python int too."""
    spare = 32 - bit_length(values)
    return one_over_one_plus((values << spare) - 2**31), integer_bits - spare


def sigmoid(values: Any, integer_bits: int, bits: int = 32) -> Array:
    """gemmlowp's logistic function, in Q0."""
    values = np.asarray(values, np.int64)
    upper = one_over_one_plus(exp_of_negative(-abs(values), integer_bits, bits), bits)
    result = np.where(values > 0, upper, _constant(1.0, 0, bits) - upper)
    return np.where(values == 0, _constant(0.5, 0, bits), result)


def tanh(values: Any, integer_bits: int, bits: int = 32) -> Array:
    """gemmlowp's tanh, in Q0: 2 / (1 + exp(-2x)) - 1."""
    values = np.asarray(values, np.int64)
    decay = exp_of_negative(-abs(values), integer_bits + 1, bits)
    upper = _two_over_one_plus(decay, bits) - _constant(1.0, 2, bits)
    return np.sign(values) * saturate(upper << 2, bits)


@cache
def _sigmoid_table() -> Array:
    """sigmoid(i / 24) in 65536ths, each raised by half of the gap under the chord after it."""
    exact = 65536 / (1 + np.exp(-np.arange(513) / 48))
    start, middle, end = exact[:-1:2], exact[1::2], exact[2::2]
    table = round_half_away(start + (middle - (start + end) / 2) / 2).astype(np.int64)
    table[-1] = 65535
    return table


def _read_sigmoid_table(
    values: Any, multiplier: int, shift: int, point: int, ceiling: int
) -> tuple[Array, Array]:
    """Which arguments are negative, and the table interpolated at their magnitudes."""
    if multiplier == 0:
        multiplier, shift = 3 << shift, 0
    scaled = (np.asarray(values, np.int64) * multiplier + ((1 << shift) >> 1)) >> shift
    entry, between = np.divmod(abs(scaled), 1 << point)
    table = _sigmoid_table()
    below, above = table.take(entry, mode="clip"), table.take(entry + 1, mode="clip")
    return scaled < 0, np.where(entry < 255, (below << point) + between * (above - below), ceiling)


def sigmoid_by_table(values: Any, multiplier: int = 0, shift: int = 0) -> Array:
    """The int16 sigmoid, in Q0.

    values * multiplier >> shift counts steps of 1 / (3 * 4096). With no multiplier, the values
    are in Q(3 + shift).
    """
    negative, upper = _read_sigmoid_table(values, multiplier, shift, 9, 0x7FFF << 10)
    return (np.where(negative, 2**25 - 1 - upper, upper) + 2**9) >> 10


def tanh_by_table(values: Any, multiplier: int = 0, shift: int = 0) -> Array:
    """The int16 tanh, as 2 sigmoid(2x) - 1. The arguments are those of `sigmoid_by_table`."""
    negative, upper = _read_sigmoid_table(values, multiplier, shift, 8, 0xFFFF << 8)
    return (np.where(negative, 2**23 - 1 - upper, upper - 2**23) + 2**7) >> 8


def inverse_sqrt_multiplier(values: Any) -> tuple[Array, Array]:
    """1 / sqrt(x) as a multiplier and shift for `multiply_by_quantized`. Below 1 counts as 1."""
    values = np.asarray(values, np.int64)
    # An even shift brings each value into [2**27, 2**29), where Newton's method converges from 1.
    pairs = (29 - bit_length(np.maximum(values, 2))) >> 1
    normal = (np.maximum(values, 2) << np.maximum(2 * pairs, 0)) >> np.maximum(-2 * pairs, 0)
    half = rounding_shift_right(normal >> 1, 1)
    root: Any = _constant(1.0, 3)
    for _ in range(5):
        cube = saturate(fraction_product(fraction_product(root, root), root) << 6)
        step = fraction_product(_constant(1.5, 3), root) - fraction_product(half, cube)
        root = saturate(step << 3)
    shift = pairs - 11
    multiplier = fraction_product(root, _constant(_SQRT_HALF)) << np.maximum(shift, 0)
    tiny = values <= 1
    return np.where(tiny, _constant(1.0), multiplier), np.where(tiny, 0, np.minimum(shift, 0))


def log_of_at_least_one(values: Array, integer_bits: int, result_bits: int) -> Array:
    """log(x) in Q(result_bits), for x >= 1.

    x is split into 2**power * r, with r near 2**-0.25 and the power an odd number of quarters;
    a ratio of polynomials gives log(r).
    """
    product, working_bits = fraction_product, result_bits + 1
    point = 31 - working_bits
    spare = 31 - bit_length(values)
    spare_when_reduced = 31 - bit_length(product(values, _constant(_SQRT_HALF)))
    r = np.minimum(
        saturate(product(values << spare, _constant(_SQRT_HALF)) << 1),
        saturate(values << spare_when_reduced),
    )
    quarters = np.maximum(-4 * spare - 3, -4 * spare_when_reduced - 1) + 4 * integer_bits
    centre = _constant(1 / _FOURTH_ROOT_OF_2)
    p, q = (r + centre + 1) >> 1, 2 * (r - centre)
    q2 = product(q, q)
    cubic = product(product(q, q2), _constant(11 / 240 * _FOURTH_ROOT_OF_2))
    numerator = rounding_shift_right(product(q, r) + cubic, working_bits)
    inner = _constant(2 / _FOURTH_ROOT_OF_2 - _FOURTH_ROOT_OF_2) + q
    inner += product(_constant(_FOURTH_ROOT_OF_2 / 20), q2)
    denominator = product(p, inner) + product(_constant(_FOURTH_ROOT_OF_2 / 4), q)
    whole = product(quarters << (point - 2), _constant(math.log(2)))
    return saturate((whole + product(numerator, one_over_one_plus(denominator))) << 1)


def input_radius(integer_bits: int, shift: int) -> int:
    """The greatest input that is sure to fit Q(integer_bits) after a left shift by `shift`."""
    return math.floor((2**integer_bits - 1) * 2.0 ** (31 - integer_bits - shift))


def power_of_two(scale: float) -> int | None:
    """The exponent of a scale that the runtimes take for a power of two."""
    exponent = math.log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None
