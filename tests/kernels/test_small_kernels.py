"""Short kernels against their formulas."""

import math

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given

from inspector.kernels import kiss_fft
from inspector.kernels.arrays import cache_by_identity, is_float, widened
from inspector.kernels.farmhash import fingerprints
from inspector.kernels.normalization import mean_square
from inspector.kernels.padding import filled, padded_shape
from inspector.kernels.pooling import reduce_windows
from inspector.kernels.probabilities import log_softmax, sigmoid
from inspector.kernels.quantize import to_narrow_float
from inspector.kernels.requantize import tile_channels
from inspector.kernels.resampling import cubic, cubic_slope
from inspector.kernels.windows import PlacedWindow, contiguous_strides, subtract_zero_point
from tests.support.strategies import generators


@given(generators)
def test_probabilities_and_mean_squares(rng):
    x = rng.normal(size=(3, 5)) * 4
    np.testing.assert_allclose(sigmoid(x[0]), [1 / (1 + math.exp(-each)) for each in x[0]])
    logs = [[each - math.log(sum(map(math.exp, row))) for each in row] for row in x]
    np.testing.assert_allclose(log_softmax(x, 1), logs, atol=1e-12)
    for axis, lines in enumerate((x.T, x)):
        squares = [sum(each * each for each in line) / len(line) for line in lines]
        np.testing.assert_allclose(mean_square(x, (axis,)).ravel(), squares)


def test_the_cubic_filter_and_its_slope():
    def plain(x, a=-0.75):
        x = min(abs(x), 2)
        return (a + 2) * x**3 - (a + 3) * x**2 + 1 if x <= 1 else a * (x - 1) * (x - 2) ** 2

    x = np.linspace(-2.55, 2.55, 52)
    np.testing.assert_allclose(cubic(x, -0.75), list(map(plain, x)), atol=1e-12)
    slopes = [(plain(each + 1e-6) - plain(each - 1e-6)) / 2e-6 for each in x]
    np.testing.assert_allclose(cubic_slope(x, -0.75), slopes, atol=1e-8)


@pytest.mark.parametrize("length", [4, 6, 10, 16, 60])
def test_the_fft_is_the_sum_of_its_formula(length):
    x = np.random.default_rng(length).uniform(-1, 1, length).astype(np.float32)
    turns = np.exp(-2j * np.pi * np.arange(length) / length)
    sums = [
        sum(x[j] * turns[j * k % length] for j in range(length)) for k in range(length // 2 + 1)
    ]
    expected = np.array(sums, np.complex128).view(np.float64)
    spectrum = kiss_fft.real_fft(x[None])
    np.testing.assert_allclose(spectrum[0], expected, atol=1e-5)
    np.testing.assert_allclose(kiss_fft.inverse_real_fft(spectrum)[0], x, atol=1e-6)
    whole = kiss_fft.real_fft((x[None] * 2**30).astype(np.int32))
    np.testing.assert_allclose(whole[0] / 2**30, expected / length, atol=1e-6)


def test_the_lengths_that_the_fft_takes():
    smooth = {2**a * 3**b * 5**c for a in range(1, 8) for b in range(5) for c in range(4)}
    assert set(filter(kiss_fft.has_butterflies, range(200))) == {n for n in smooth if 2 < n < 200}


def test_fingerprints_are_those_that_tensorflow_publishes():
    keys = np.frombuffer(b"HelloWorld", np.uint8).reshape(2, 5)
    assert fingerprints(keys).tolist() == [15404698994557526151, 18308117990299812472]


@given(generators)
def test_windows_see_the_padded_input(rng):
    x = rng.integers(0, 9, (2, 7, 3))
    size, stride, gap = rng.integers(1, 4, 3).tolist()
    count = (10 - (size - 1) * gap - 1) // stride + 1
    placed = PlacedWindow((size,), (stride,), (gap,), ((1, 2),), (10,), (count,))
    padded = placed.pad(x, np.int64, fill=-5, zero_point=2)
    assert padded.shape == padded_shape(x.shape, [(0, 0), (1, 2), (0, 0)])
    assert contiguous_strides(padded.shape, padded.dtype) == padded.strides
    assert padded.tolist() == [[[-5] * 3, *(each - 2).tolist(), [-5] * 3, [-5] * 3] for each in x]
    assert (subtract_zero_point(x, 2, np.int64) == padded[placed.interior]).all()
    patches = placed.patches(2, 3, padded.dtype).of(padded)
    sums = reduce_windows(np.add, padded, placed)
    for n, i, c in np.ndindex(2, count, 3):
        under = [padded[n, i * stride + k * gap, c] for k in range(size)]
        assert patches[n, i, :, c].tolist() == under
        assert sums[n, i, c] == sum(under)


def test_a_narrow_float_is_the_nearest_of_its_type():
    dtype = np.dtype(ml_dtypes.float8_e5m2)
    every = np.arange(256, dtype=np.uint8).view(dtype).astype(np.float32)
    finite = every[np.isfinite(every)].tolist()
    x = np.array([0.3, -1.3, 700, 1e6, -1e6], np.float32)
    nearest = [min(finite, key=lambda each: abs(each - value)) for value in x.tolist()]
    assert to_narrow_float(x, dtype, True).astype(np.float32).tolist() == nearest
    assert to_narrow_float(x, dtype, False)[3] == np.inf


def test_arrays_are_widened_filled_and_tiled():
    halves = np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)
    assert all(is_float(dtype) and widened(np.ones(1, dtype)).dtype == "f4" for dtype in halves)
    assert not is_float(np.dtype(ml_dtypes.int4))
    assert widened(np.ones(1, np.int16)).dtype == np.int16
    assert filled((2, 1), np.array([7]), np.int8).tolist() == [[7], [7]]
    for rows in 1, 7, 1000, 1009:
        tiled = tile_channels(np.arange(3), rows).tolist()
        assert tiled * (3 * rows // len(tiled)) == [0, 1, 2] * rows


def test_a_result_is_kept_while_its_arrays_are_the_same():
    calls, x = [], np.zeros(2)
    derive = cache_by_identity(lambda *given: calls.append(given) or len(calls))
    copy = x.copy()
    assert [derive(x, (1,)), derive(x, (1,)), derive(copy, (1,)), derive(copy, (2,))] == [
        1,
        1,
        2,
        3,
    ]
