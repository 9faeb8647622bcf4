"""How both models' values spread over a tensor's range."""

import math

import numpy as np

from inspector.analysis.comparing.rows import HistogramPair
from inspector.ir import Array

_BINS = 64
_MOST_VALUES = 4096


def histograms(
    low: float, high: float, parts: list[tuple[Array, Array, float]]
) -> HistogramPair | None:
    """`parts` are the reference's real values, the candidate's, and their weight."""
    if not (math.isfinite(high - low) and low < high):
        return None
    counts = np.zeros((2, _BINS + 2))
    for *sides, weight in parts:
        for side, values in enumerate(sides):
            counts[side] += weight * _counted(values, low, high)
    ours, theirs = counts / counts.sum(axis=1, keepdims=True).clip(min=1e-300)
    shares = tuple(ours[1:-1].tolist()), tuple(theirs[1:-1].tolist())
    return HistogramPair(low, high, *shares, float(ours[0]), float(ours[-1]))


def _subsampled(values: Array) -> Array:
    """At most a few thousand of them, at a stride that visits every channel."""
    stride = 1 + values.size // _MOST_VALUES
    while math.gcd(stride, max(values.size, 1)) > 1:
        stride += 1
    return values.ravel()[::stride] if values.flags.c_contiguous else values.flat[::stride]


def _counted(values: Array, low: float, high: float) -> Array:
    """The first and the last count are of the values outside the range."""
    few = _subsampled(values).astype(np.float64)
    # The ends themselves are inside, whatever the rounding. NaN counts as below.
    place = (few - low) * ((_BINS - 2e-3) / (high - low)) + (1 + 1e-3)
    bins = np.fmin(np.fmax(place, 0), _BINS + 1).astype(np.intp)
    return np.bincount(bins, minlength=_BINS + 2) * (values.size / max(few.size, 1))
