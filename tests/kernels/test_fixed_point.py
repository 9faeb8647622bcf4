"""Fixed-point arithmetic against exact fractions, and its functions against the real ones."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

from inspector.kernels import fixed_point as fixed
from inspector.kernels import fixed_point_math as maths
from inspector.kernels.arrays import Affine
from inspector.kernels.hybrid import quantize_rows
from inspector.kernels.lookup_tables import interpolated, rounded_once
from tests.support.strategies import generators

HALF = Fraction(1, 2)
INT16 = np.arange(-(2**15), 2**15, 7)


def ties_up(value):
    return math.floor(value + HALF)


def ties_away(value):
    return ties_up(value) if value >= 0 else -ties_up(-value)


def test_rounding_and_saturation():
    values = [*np.arange(-3, 3, 0.25), np.nextafter(0.5, 0)]
    assert fixed.round_half_away(values).tolist() == [ties_away(Fraction(x)) for x in values]
    for x in range(-40, 40):
        for bits in range(4):
            assert fixed.rounding_shift_right(x, bits) == ties_away(Fraction(x, 2**bits))
        assert maths.saturate(x, 5) == maths.saturate(np.array(x), 5) == sorted([-16, x, 15])[1]
        assert maths.bit_length(np.array(abs(x))) == abs(x).bit_length()
        assert fixed.minus_zero_point(np.int8(x), Affine(1, -128, np.int8)) == x + 128


@given(generators)
def test_products_round_as_their_formulas_say(rng):
    real = 2 ** rng.uniform(-20, 3)
    multiplier, shift = map(int, fixed.quantize_multiplier(real))
    assert 2**30 <= multiplier < 2**31
    assert multiplier == ties_away(Fraction(real) * Fraction(2) ** (31 - shift))
    short = min(ties_up(Fraction(multiplier, 2**16)), 2**15 - 1)
    assert fixed.short_multiplier(multiplier) == short
    for x in rng.integers(-(2**26), 2**26, 20).tolist():
        product = ties_up(Fraction(x * multiplier, 2**31))
        assert fixed.doubling_high_multiply(x, multiplier) == product
        assert maths.fraction_product(x, multiplier) == product
        high = ties_up(Fraction(x * 2 ** max(shift, 0) * multiplier, 2**31))
        assert fixed.high_product(x, multiplier, shift) == high
        twice = ties_away(Fraction(high, 2 ** max(-shift, 0)))
        assert fixed.multiply_by_quantized(x, multiplier, shift) == twice
        once = ties_up(Fraction(x * short, 2 ** (15 - shift)))
        assert fixed.multiply_wide_by_quantized(x, multiplier, shift) == once


@given(generators)
def test_32_bit_functions_are_near_the_real_ones(rng):
    steps = rng.integers(2**26, 2**31, 200) >> rng.integers(0, 5, 200)
    in_q5, in_q0 = steps / 2**26, steps / 2**31
    close = {"rtol": 0, "atol": 1e-6}
    np.testing.assert_allclose(maths.exp_of_negative(-steps, 5) / 2**31, np.exp(-in_q5), **close)
    np.testing.assert_allclose(maths.one_over_one_plus(steps) / 2**31, 1 / (1 + in_q0), **close)
    fraction, shift = maths.reciprocal(steps, 5)
    np.testing.assert_allclose(fraction / 2.0 ** (31 + shift), 1 / in_q5, rtol=1e-6)
    multiplier, shift = maths.inverse_sqrt_multiplier(steps)
    np.testing.assert_allclose(multiplier * 2.0 ** (shift - 31), steps**-0.5, rtol=1e-5)
    logs = maths.log_of_at_least_one(steps, 12, 5) / 2**26
    np.testing.assert_allclose(logs, np.log(steps / 2**19), **close)


def test_the_input_radius_is_the_last_value_that_fits():
    radius = maths.input_radius(5, 20)
    assert radius << 20 <= 31 << 26 < (radius + 1) << 20


def test_int16_tables_are_within_a_few_steps():
    x = INT16 / 2**12
    assert abs(maths.sigmoid_by_table(INT16) - 2**15 / (1 + np.exp(-x))).max() < 2
    assert abs(maths.tanh_by_table(INT16) - 2**15 * np.tanh(x)).max() < 2
    # This one also stretches both ranges by 65536 ÷ 65535, as the runtimes do.
    sides = Affine(2**-14, 0, np.int16), Affine(2**-15, 0, np.int16)
    table = interpolated(np.tanh, *sides, np.dtype(np.float64))
    assert abs(table(INT16.astype(np.int16)) - 2**15 * np.tanh(INT16 / 2**14)).max() < 3


def test_a_function_is_rounded_once():
    x = np.linspace(-5, 5, 99, dtype=np.float32)
    assert rounded_once(np.exp)(x).tolist() == [np.float32(math.exp(each)) for each in x]


@pytest.mark.parametrize("asymmetric", [False, True])
@given(generators)
def test_each_row_is_quantized_over_its_own_range(asymmetric, rng):
    rows = (rng.normal(size=(4, 9)) * [[1], [0.01], [100], [1]] + 1).astype(np.float32)
    for row, steps, (scale,) in zip(rows, *quantize_rows(rows, asymmetric), strict=True):
        span = (max(*row, 0) - min(*row, 0)) / 255 if asymmetric else max(abs(row)) / 127
        assert scale == pytest.approx(span)
        assert (steps == steps.round()).all()
        assert abs(steps - row / scale).max() <= 0.5001
