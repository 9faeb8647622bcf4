"""Resampling one axis at a time: each new sample is a weighted sum of a few old ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from inspector.ir import Array
from inspector.kernels.arrays import reserve
from inspector.limits import limits

FRACTION_BITS = 10
"""Of the weights in the runtimes' integer kernel."""
_HALF = np.float32(0.5)


class Taps(NamedTuple):
    """For each new sample, a row of old samples and a row of their weights."""

    indices: Array
    weights: Array


def resample(values: Array, axis: int, taps: Taps) -> Array:
    """y[i] = Σₖ weights[i, k] · x[indices[i, k]] along `axis`, summed in the order of k."""
    along = [1] * values.ndim
    along[axis] = -1
    total: Any = None
    for column, weights in zip(taps.indices.T, taps.weights.T, strict=True):
        term = values.take(column, axis).astype(np.result_type(values, weights), copy=False)
        term *= weights.reshape(along)
        total = term if total is None else np.add(total, term, out=total)
    return total


def resample_gradient(gradient: Array, axis: int, taps: Taps, old_size: int) -> Array:
    """dx[j] = Σ weights[i, k] · dy[i], over the taps whose indices[i, k] is j."""
    new = np.moveaxis(gradient, axis, -1)
    old = np.zeros((old_size, *new.shape[:-1]), gradient.dtype)
    for column, weights in zip(taps.indices.T, taps.weights.T, strict=True):
        np.add.at(old, column, np.moveaxis(new * weights.astype(new.dtype), -1, 0))
    return np.moveaxis(old, 0, axis)


def resample_fixed_point(stored: Array, passes: Sequence[tuple[int, Taps]]) -> Array:
    """`resample` along each axis with weights of 10 fraction bits, rounded once at the end."""
    total: Any = stored.astype(np.int32 if stored.dtype == np.int8 else np.int64)
    for axis, taps in passes:
        total = resample(total, axis, taps)
    bits = FRACTION_BITS * len(passes)
    total -= total < 0  # ties round away from zero
    total += 1 << (bits - 1)
    total >>= bits
    return total.astype(stored.dtype)


def resample_uint8(stored: Array, passes: Sequence[tuple[int, Taps]]) -> Array:
    """⌊Σ corner · weight down · weight across + ½⌋, in LiteRT's order of float32 operations."""
    across, down = (
        [(axis, Taps(taps.indices[:, [k]], taps.weights[:, [k]])) for k in (0, 1)]
        for axis, taps in passes
    )
    rows = [resample(stored, *side) for side in down]
    total: Any = sum(resample(row, *side) for side, row in product(across, rows))
    return (total + _HALF).astype(np.uint8)


def triangle(x: Array) -> Array:
    """max(1 − |x|, 0): the filter of linear interpolation."""
    return np.maximum(1 - abs(x), 0)


def cubic(x: Array, a: float = -0.5) -> Array:
    """Keys's filter: (a + 2)|x|³ − (a + 3)x² + 1 to |x| = 1, then a(|x| − 1)(|x| − 2)² to 2."""
    x = np.minimum(abs(x), 2)
    return np.where(x > 1, (((x - 5) * x + 8) * x - 4) * a, ((a + 2) * x - (a + 3)) * x * x + 1)


def cubic_slope(x: Array, a: float = -0.5) -> Array:
    """The derivative of `cubic`."""
    far = np.minimum(abs(x), 2)
    outer, inner = ((3 * far - 10) * far + 8) * a, (3 * (a + 2) * far - 2 * (a + 3)) * far
    return np.sign(x) * np.where(far > 1, outer, inner)


@dataclass(frozen=True, eq=False)
class Filter:
    """A window, tabulated at even steps from -radius to radius and interpolated between them."""

    radius: float
    table: Array

    @classmethod
    def of(cls, window: Callable[[Array], Array], radius: float, entries: int) -> "Filter":
        return cls(radius, window(np.linspace(-radius, radius, entries)))


def region_taps(
    old: int,
    new: int,
    region: tuple[float, float],
    window: Filter | None,
    widening: float = 1,
    running_sum: bool = False,
) -> Taps:
    """For `new` samples spread over a region, where old sample i covers i to i + 1.

    A weight is window(distance / widening), and the edge samples repeat beyond the edges.
    With no window the nearest sample is taken; `running_sum` then adds up the positions step
    by step, which moves some ties. It is all worked out in float32, as in DALI.
    """
    start, end = np.float32(region[0]), np.float32(region[1])
    step, at = (end - start) / np.float32(new), np.arange(new, dtype=np.float32)[:, None]
    if window is None:
        centers = start + (at + _HALF) * step
        if running_sum:
            centers[1:] = step
            centers = centers.cumsum(axis=0)
        indices, weights = np.floor(centers), np.ones_like(at)
    else:
        intervals = np.float32(len(window.table) - 1)
        per_sample = intervals / np.float32(2 * window.radius * widening)
        radius, count = _HALF * intervals / per_sample, math.ceil(intervals / per_sample)
        limits.enforce("loop_iterations", count, "Samples under one resampling filter")
        reserve((new, count), np.float64)
        edge = at * step + (start + (_HALF * step - _HALF - radius))
        indices = np.ceil(edge) + np.arange(count, dtype=np.float32)
        places = (indices - edge) * per_sample
        weights = np.interp(places, np.arange(-1, len(window.table) + 1), np.pad(window.table, 1))
        weights = weights.astype(np.float32)
        weights /= weights.sum(axis=1, keepdims=True)
    return Taps(indices.clip(0, old - 1).astype(np.intp), weights)
