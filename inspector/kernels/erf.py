"""The error function and its complement, which NumPy lacks."""

import math
from functools import cache

import numpy as np

from inspector.ir import Array

# erfc(z) = t * exp(-z**2) * P(t) with t = 2 / (2 + z), and P is smooth enough for a polynomial.
# Past z = 26, erfc is below 1e-295.
_LEAST_T = 2 / (2 + 26)
_ERF_IS_ONE = 4.5


@cache
def _coefficients(degree: int) -> list[float]:
    """P's, highest power first, with t's range mapped onto [-1, 1]."""

    def smooth_part(ts: Array) -> Array:
        return np.array([math.erfc(2 / t - 2) * math.exp((2 / t - 2) ** 2) / t for t in ts])

    series = np.polynomial.Chebyshev.interpolate(smooth_part, degree, [_LEAST_T, 1])
    return np.polynomial.chebyshev.cheb2poly(series.coef)[::-1].tolist()


@cache
def _tanh_coefficients() -> list[float]:
    """Of Q, highest power first, where erf(x) = tanh(x * Q(x**2)) to float32's precision."""
    x = np.linspace(0.01, _ERF_IS_ONE, 400)
    exact = np.array(list(map(math.erf, x)))
    # Each point weighs as much as an error in Q would change erf there.
    return np.polyfit(x * x, np.arctanh(exact) / x, 6, w=(1 - exact**2) * x / exact).tolist()


def erf(x: Array) -> Array:
    """2 ÷ √π × the integral of exp(−t²) from 0 to x.

    Unlike 1 - erfc(x), this keeps its precision near zero; and it takes half the passes.
    """
    if x.dtype == np.float64:
        return 1 - erfc(x)
    bounded = np.asarray(x, np.float32).clip(-_ERF_IS_ONE, _ERF_IS_ONE)
    square = bounded * bounded
    highest, *rest, lowest = _tanh_coefficients()
    total = square * highest
    for coefficient in rest:
        total += coefficient
        total *= square
    total += lowest
    total *= bounded
    return np.tanh(total).astype(x.dtype, copy=False)


def gelu(x: Array) -> Array:
    """x × (1 + erf(x ÷ √2)) ÷ 2 in float32, with the √2 folded into erf's polynomial."""
    coefficients = enumerate(reversed(_tanh_coefficients()))
    lowest, *rest, highest = (each / 2 ** (power + 0.5) for power, each in coefficients)
    square = np.minimum(x * x, 2 * _ERF_IS_ONE**2)
    total = square * highest
    for coefficient in reversed(rest):
        total += coefficient
        total *= square
    total += lowest
    total *= x
    gate = np.tanh(total)
    gate += 1
    gate *= 0.5
    gate *= x
    return gate


def erfc(x: Array) -> Array:
    """1 - erf(x), in x's own float type and to about its precision."""
    t = 2 / (2 + np.abs(x))
    mapped = (t - (1 + _LEAST_T) / 2) * (2 / (1 - _LEAST_T))
    highest, *rest = _coefficients(22 if x.dtype == np.float64 else 10)
    tail = np.full_like(mapped, highest)
    for coefficient in rest:
        tail *= mapped
        tail += coefficient
    tail *= t * np.exp(-x * x)
    # erfc(-z) = 2 - erfc(z)
    return np.copysign(tail, x) + 2 * np.signbit(x).astype(x.dtype)
