"""Running totals, so that any number of samples takes the same memory."""

import math
from dataclasses import dataclass

import numpy as np

from inspector.ir import Array, Tensor
from inspector.ir.quantization import integer_range

_MOST_COUNTED_BITS = 16


def is_numeric(tensor: Tensor) -> bool:
    return tensor.dtype.kind != "O"


def flat(values: Array) -> Array:
    """As a row of doubles; a complex number is two of them."""
    if values.dtype.kind == "c":
        return values.astype(np.complex128).ravel().view(np.float64)
    return values.astype(np.float64).ravel()


@dataclass(slots=True)
class Error:
    """How far some values are from the expected ones."""

    count: int = 0
    signal: float = 0.0
    noise: float = 0.0
    product: float = 0.0
    energy: float = 0.0
    largest: float = 0.0

    def add(self, expected: Array, found: Array) -> None:
        expected, found = flat(expected), flat(found)
        self.count += expected.size
        difference = found - expected
        noise = float(difference @ difference)
        if not math.isfinite(noise):
            # The same NaN or infinity on both sides is no error; on one side it has no bound.
            finite = np.isfinite(difference)
            if not np.array_equal(expected[~finite], found[~finite], equal_nan=True):
                self.noise = self.largest = math.inf
            expected, found, difference = expected[finite], found[finite], difference[finite]
            noise = float(difference @ difference)
        self.noise += noise
        self.signal += float(expected @ expected)
        self.energy += float(found @ found)
        self.product += float(expected @ found)
        self.largest = max(self.largest, float(abs(difference).max(initial=0)))

    @property
    def sqnr_db(self) -> float | None:
        """Infinite with no error; minus infinity with an error but no signal."""
        if not self.count:
            return None
        if not self.noise:
            return math.inf
        ratio = self.signal / self.noise
        return 10 * math.log10(ratio) if ratio > 0 else -math.inf

    @property
    def max_error(self) -> float | None:
        return self.largest if self.count else None

    @property
    def cosine(self) -> float | None:
        if self.count and not self.noise:
            return 1.0
        norms = math.sqrt(self.signal) * math.sqrt(self.energy)
        known = norms and math.isfinite(norms + self.noise)
        return max(-1.0, min(1.0, self.product / norms)) if known else None


def sqnr_between(expected: Array, found: Array) -> float:
    error = Error()
    error.add(expected, found)
    return math.inf if error.sqnr_db is None else error.sqnr_db


class RangeUse:
    """How a quantized tensor uses the integers that it has."""

    def __init__(self, tensor: Tensor) -> None:
        assert tensor.quantization is not None
        self._quantization = tensor.quantization
        self._low, self._high = integer_range(tensor.dtype)
        self.available = self._high - self._low + 1
        self._seen = np.zeros(self.available, bool) if tensor.bits <= _MOST_COUNTED_BITS else None
        self._count = self._at_ends = self._beyond = 0

    def add(self, stored: Array, expected: Array) -> None:
        scales, zero_points = self._quantization.spread(stored.shape)
        stored = stored.astype(np.int64)
        self._count += stored.size
        # After a ReLU the lowest integer is zero, which is no sign of trouble.
        at_ends = ((stored == self._low) | (stored == self._high)) & (stored != zero_points)
        self._at_ends += int(np.count_nonzero(at_ends))
        low, high = ((end - zero_points) * scales for end in (self._low - 1, self._high + 1))
        self._beyond += int(np.count_nonzero((expected < low) | (expected > high)))
        if self._seen is not None:
            self._seen[stored.ravel() - self._low] = True

    @property
    def saturation(self) -> float:
        return self._at_ends / max(self._count, 1)

    @property
    def clipped(self) -> float:
        return self._beyond / max(self._count, 1)

    @property
    def levels(self) -> int | None:
        return None if self._seen is None else int(self._seen.sum())
