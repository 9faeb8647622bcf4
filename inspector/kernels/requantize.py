"""From an integer accumulator to the stored output: scale, round, add the zero point, clamp."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from inspector.ir import Array
from inspector.kernels.arrays import Affine
from inspector.kernels.fixed_point import (
    INT32_MAX,
    multiply_by_quantized,
    multiply_wide_by_quantized,
    quantize_multiplier,
    round_half_away,
)

_ROW_ELEMENTS = 1536
_BLOCK_ELEMENTS = 40_000
_SIGN_BIT = np.int64(-(2**63))


class Rounding(Enum):
    FIXED_POINT = auto()
    """An int32 accumulator, a 31-bit multiplier and a shift."""
    WIDE_FIXED_POINT = auto()
    """An int64 accumulator, a 15-bit multiplier and a shift."""
    DOUBLE = auto()
    """A product in double precision, as in LiteRT's reference fully-connected."""


@dataclass(frozen=True, eq=False)
class Requantizer:
    """stored = clamp(round(accumulator × ratio) + zero point), rounded as a runtime does."""

    ratio: Array
    """input scale * weight scale / output scale, for each channel."""
    rounding: Rounding
    output: Affine
    clamp: tuple[int, int]

    @cached_property
    def fixed_point(self) -> tuple[Array, Array]:
        """Each channel's multiplier and shift."""
        return quantize_multiplier(self.ratio)

    def requantize(self, accumulators: Array) -> Array:
        """clamp(round(accumulator × ratio) + zero point), with the channels last."""
        return self.store(self.scale(accumulators))

    def scale(self, accumulators: Array) -> Array:
        """Accumulators (channels last), in steps of the output."""
        if self.rounding is Rounding.DOUBLE:
            return round_half_away(accumulators * self.ratio)
        if self.rounding is Rounding.WIDE_FIXED_POINT:
            return multiply_wide_by_quantized(accumulators, *self.fixed_point)
        return multiply_by_quantized(accumulators, *self.fixed_point)

    def store(self, steps: Array) -> Array:
        return (steps + self.output.zero_point).clip(*self.clamp).astype(self.output.dtype)

    def for_sums(self, bias: Array, bound: Array, rows: int) -> Callable[[Array], Array]:
        """A quick `requantize(sums + bias)`, for `rows` rows within each channel's `bound`.

        The outputs come in the order of the sums, but in any shape.
        """
        quick = np.zeros(len(bias), bool)
        if self.rounding is Rounding.FIXED_POINT and self.output.dtype.itemsize == 1:
            quick = (self.fixed_point[1] <= 0) & (abs(bias) + bound <= INT32_MAX)
            quick[quick] = _is_exact_in_doubles(self.of_channels(quick), bias[quick], bound[quick])
        if quick.all():
            return _InDoubles(self, bias, rows)
        if not quick.any():
            return lambda sums: self.requantize(
                sums.astype(np.int64).reshape(rows, len(bias)) + bias
            )
        # A few dead channels, with tiny scales and huge biases, need not slow the others.
        rest = np.flatnonzero(~quick)
        most = _InDoubles(replace(self, ratio=self.ratio * quick), bias * quick, rows)
        few = self.of_channels(rest)

        def requantize(sums: Array) -> Array:
            stored = most(sums).reshape(rows, len(bias))
            accumulators = sums.reshape(stored.shape)[:, rest].astype(np.int64) + bias[rest]
            stored[:, rest] = few.requantize(accumulators)
            return stored

        return requantize

    def of_channels(self, channels: Array) -> "Requantizer":
        return replace(self, ratio=self.ratio[channels])


class _InDoubles:
    """The FIXED_POINT result from one multiply-add in float64: five passes in place of twenty.

    Rounding a product to 1/2**31 and then shifting it by s bits comes to adding 1/2 + 1/2**(s+1)
    to its magnitude and truncating. A nudge of half the product's last bit breaks ties upwards.
    """

    def __init__(self, rule: Requantizer, bias: Array, rows: int) -> None:
        multiplier, shift = rule.fixed_point
        zero_point = rule.output.zero_point
        factor = np.ldexp(multiplier, shift - 31)
        offset = bias * factor + np.ldexp(1.0, shift - 32)
        half = 0.5 + np.where(shift < 0, np.ldexp(0.5, shift), 0)
        self._low, self._high = (np.array(end - zero_point, np.int32) for end in rule.clamp)
        self._signed = bool(self._low < 0)
        if not self._signed:
            offset = offset + half  # Whatever is negative gets clamped, so its rounding is moot.
        self._factor, self._offset, self._half = tile_channels(
            np.array([factor, offset, half]), rows
        )
        self._half = self._half.view(np.int64)
        self._zero_point = np.array(zero_point).astype(rule.output.dtype)

    def __call__(self, sums: Array) -> Array:
        rows = sums.reshape(-1, len(self._factor))
        stored = np.empty(rows.shape, self._zero_point.dtype)
        if rows.size <= _BLOCK_ELEMENTS:
            stored[...] = self._steps(rows)
        else:
            # Block by block, so that the doubles stay in the cache.
            step = max(_BLOCK_ELEMENTS // len(self._factor), 1)
            for start in range(0, len(rows), step):
                stored[start : start + step] = self._steps(rows[start : start + step])
        stored += self._zero_point  # in 8 bits: any wrap-around above is undone here
        return stored

    def _steps(self, rows: Array) -> Array:
        scaled = rows.astype(np.float64)
        scaled *= self._factor
        scaled += self._offset
        if self._signed:
            # np.copysign, on the bits: NumPy's own is not vectorized.
            halves = scaled.view(np.int64) & _SIGN_BIT
            halves |= self._half
            scaled += halves.view(np.float64)
        steps = scaled.astype(np.int32)
        return steps.clip(self._low, self._high, steps)


def _is_exact_in_doubles(rule: Requantizer, bias: Array, bound: Array) -> Array:
    """For each channel."""
    multiplier, shift = rule.fixed_point
    # Unclamped values need 32 + s bits after the point, which leaves 21 - s before it.
    unit = np.ldexp(1.0, -shift)
    doubtful = (abs(bias) + np.minimum(bound, 257 * unit) + unit >= 2**21) & (multiplier > 0)
    if not doubtful.any():
        return ~doubtful
    # Both forms rise in steps, so they are equal if they are on both sides of every step.
    part = rule.of_channels(doubtful)
    bias, bound = bias[doubtful], bound[doubtful]
    first, last = (part.requantize(bias + end).astype(np.int64) for end in (-bound, bound))
    edges = first - rule.output.zero_point + np.arange((last - first).max() + 1)[:, None] - 0.5
    near = np.rint(edges / part.ratio - bias) + np.arange(-2, 3)[:, None, None]
    sums = np.concatenate([*near.clip(-bound, bound), [bound]]).astype(np.int64)
    exact = ~doubtful
    exact[doubtful] = (_InDoubles(part, bias, 1)(sums) == part.requantize(sums + bias)).all(axis=0)
    return exact


def tile_channels(per_channel: Array, rows: int) -> Array:
    """A per-channel vector, repeated for some divisor of `rows`.

    NumPy starts its inner loop afresh for each row, which costs more than the work on 8 channels.
    """
    most = min(max(_ROW_ELEMENTS // max(per_channel.shape[-1], 1), 1), max(rows, 1))
    return np.tile(per_channel, next(n for n in range(most, 0, -1) if rows % n == 0))
