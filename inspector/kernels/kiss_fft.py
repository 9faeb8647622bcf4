"""Real Fourier transforms that round as KISS FFT does, which TFLite Micro uses.

Each stage of a fixed-point transform divides by its radix, so the result is divided by the length.
A complex array has a first axis of two, for the real and the imaginary part.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from inspector.ir import Array


class _Floats:
    """The arithmetic of one sample type."""

    working: Any = np.float32

    def stored(self, x: Array) -> Array:
        return x

    def rounded(self, product: Array) -> Array:
        return product

    def divided(self, x: Array, divisor: int) -> Array:
        return x

    def halved(self, x: Array) -> Array:
        return x * np.float32(0.5)

    def unit(self, phases: Array) -> Array:
        return np.array([np.cos(phases), np.sin(phases)], np.float32)

    def times(self, a: Array, b: Array) -> Array:
        return self.rounded(np.array([a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]))


class _FixedPoint(_Floats):
    working = np.int64

    def __init__(self, dtype: Any) -> None:
        self._dtype = dtype
        self._one = int(np.iinfo(dtype).max)
        self._bits = self._one.bit_length()

    def stored(self, x: Array) -> Array:
        """Sums wrap around in the sample's type."""
        return x.astype(self._dtype).astype(np.int64)

    def rounded(self, product: Array) -> Array:
        return (product + (1 << (self._bits - 1))) >> self._bits

    def divided(self, x: Array, divisor: int) -> Array:
        return self.rounded(self.stored(x) * (self._one // divisor))

    def halved(self, x: Array) -> Array:
        return x.astype(np.int32).astype(np.int64) >> 1

    def unit(self, phases: Array) -> Array:
        points = np.array([np.cos(phases), np.sin(phases)])
        return np.floor(0.5 + self._one * points).astype(np.int64)


_NUMBERS = {"float32": _Floats(), "int16": _FixedPoint(np.int16), "int32": _FixedPoint(np.int32)}


def has_butterflies(length: int) -> bool:
    """Whether half the length is a product of twos, threes and fives."""
    return length > 2 and length % 2 == 0 and pow(30, length.bit_length(), length) == 0


def real_fft(x: Array) -> Array:
    """y[k] = Σⱼ x[j] × exp(−2πi × j × k ÷ n); integers are also divided by n.

    From (rows, n) samples to (rows, n + 2): each frequency's real and imaginary part in turn.
    """
    numbers, half = _NUMBERS[x.dtype.name], x.shape[1] // 2
    packed = _fft(numbers, _complex(x, numbers), half, inverse=False)
    k = np.arange(1, half // 2 + 1)
    low = numbers.divided(packed[..., k], 2)
    high = numbers.divided(_conjugate(packed[..., half - k]), 2)
    even = numbers.stored(low + high)
    odd = numbers.times(numbers.stored(low - high), _split_twiddles(numbers, half, False))
    odd = numbers.stored(odd)
    spectrum = np.zeros((2, len(x), half + 1), numbers.working)
    real, imaginary = numbers.divided(packed[..., 0], 2)
    spectrum[0, :, 0], spectrum[0, :, half] = real + imaginary, real - imaginary
    spectrum[..., k] = numbers.halved(even + odd)
    spectrum[..., half - k] = numbers.halved(np.array([even[0] - odd[0], odd[1] - even[1]]))
    return _interleaved(spectrum, x.dtype)


def inverse_real_fft(x: Array) -> Array:
    """x[j] = Σₖ y[k] × exp(2πi × j × k ÷ n) ÷ n, from (rows, n + 2) back to (rows, n)."""
    numbers, half = _NUMBERS[x.dtype.name], x.shape[1] // 2 - 1
    spectrum = _complex(x, numbers)
    k = np.arange(1, half // 2 + 1)
    low = numbers.divided(spectrum[..., k], 2)
    high = numbers.divided(_conjugate(spectrum[..., half - k]), 2)
    even = low + high
    odd = numbers.times(numbers.stored(low - high), _split_twiddles(numbers, half, True))
    packed = np.empty((2, len(x), half), numbers.working)
    first, last = spectrum[0, :, 0], spectrum[0, :, half]
    packed[..., 0] = numbers.divided(np.array([first + last, first - last]), 2)
    packed[..., k] = even + odd
    packed[..., half - k] = _conjugate(even - odd)
    samples = _interleaved(_fft(numbers, packed, half, inverse=True), x.dtype)
    return samples / np.float32(2 * half) if x.dtype.kind == "f" else samples


def _complex(x: Array, numbers: _Floats) -> Array:
    return np.array([x[:, 0::2], x[:, 1::2]], numbers.working)


def _interleaved(z: Array, dtype: Any) -> Array:
    return z.transpose(1, 2, 0).astype(dtype).reshape(z.shape[1], 2 * z.shape[2])


def _conjugate(z: Array) -> Array:
    return np.array([z[0], -z[1]])


def _times_i(z: Array) -> Array:
    return np.array([-z[1], z[0]])


@lru_cache(maxsize=16)
def _split_twiddles(numbers: _Floats, half: int, inverse: bool) -> Array:
    phases = -np.pi * (np.arange(1, half // 2 + 1) / half + 0.5)
    return numbers.unit(-phases if inverse else phases)


@lru_cache(maxsize=64)
def _stage(numbers: _Floats, whole: int, length: int, inverse: bool) -> tuple[int, Array, Array]:
    """The radix, the roots of unity for the length, and each part's twiddles."""
    radix = next(radix for radix in _BUTTERFLIES if length % radix == 0)
    phases = -2 * np.pi * np.arange(0, whole, whole // length) / whole
    roots = numbers.unit(-phases if inverse else phases)
    return radix, roots, roots[:, np.outer(np.arange(1, radix), np.arange(length // radix))]


def _fft(numbers: _Floats, z: Array, whole: int, inverse: bool) -> Array:
    """Decimation in time. All the transforms of one stage are rows of one array."""
    _, rows, length = z.shape
    radix, roots, twiddles = _stage(numbers, whole, length, inverse)
    part = length // radix
    z = z.reshape(2, rows, part, radix).swapaxes(2, 3)
    if part > 1:
        z = _fft(numbers, z.reshape(2, rows * radix, part), whole, inverse).reshape(z.shape)
    z = numbers.divided(z, radix)
    turned = numbers.times(z[:, :, 1:], twiddles).transpose(2, 0, 1, 3)
    results = _BUTTERFLIES[radix](numbers, roots[:, ::part], z[:, :, 0], *turned)
    return np.concatenate(results, axis=2)


# Each takes the roots of unity for its radix. Floats are added in the order that KISS FFT has.


def _radix_2(numbers: _Floats, roots: Array, a: Array, b: Array) -> list[Array]:
    return [a + b, a - b]


def _radix_3(numbers: _Floats, roots: Array, a: Array, b: Array, c: Array) -> list[Array]:
    middle = a - numbers.halved(numbers.stored(b + c))
    side = _times_i(numbers.rounded(numbers.stored(b - c) * roots[1, 1]))
    return [a + (b + c), middle + side, middle - side]


def _radix_4(numbers: _Floats, roots: Array, a: Array, b: Array, c: Array, d: Array) -> list[Array]:
    even, odd, middle = a + c, b + d, a - c
    side = _times_i(b - d if roots[1, 1] > 0 else d - b)
    return [even + odd, middle + side, even - odd, middle - side]


def _radix_5(numbers: _Floats, roots: Array, a: Array, *others: Array) -> list[Array]:
    def scaled(z: Array, factor: Array) -> Array:
        return numbers.rounded(numbers.stored(z) * factor)

    b, c, d, e = others
    (cos_1, cos_2), (sin_1, sin_2) = roots[:, 1:3]
    near = a + scaled(b + e, cos_1) + scaled(c + d, cos_2)
    far = a + scaled(b + e, cos_2) + scaled(c + d, cos_1)
    near_side = _times_i(scaled(b - e, sin_1) + scaled(c - d, sin_2))
    far_side = _times_i(scaled(b - e, sin_2) - scaled(c - d, sin_1))
    total = a + ((b + e) + (c + d))
    return [total, near + near_side, far + far_side, far - far_side, near - near_side]


_BUTTERFLIES: dict[int, Callable[..., list[Array]]] = {
    4: _radix_4,
    2: _radix_2,
    3: _radix_3,
    5: _radix_5,
}
"""In the order in which a length is factored."""
