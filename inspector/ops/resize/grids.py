"""Where a resize puts the new samples of an axis among the old, and so which it mixes.

The runtimes work this out in two ways, both in float32, which break ties differently.
"""

import math
from typing import NamedTuple

import numpy as np

from inspector.errors import UnsupportedError
from inspector.frozen import Frozen
from inspector.ir import Array
from inspector.kernels.arrays import reserve
from inspector.kernels.fixed_point import round_half_away
from inspector.kernels.resampling import FRACTION_BITS, Taps, cubic, triangle


class ResizedAxis(NamedTuple):
    """`start` and `end` bound the region that is resized, from 0 to 1."""

    axis: int
    old: int
    new: int
    scale: float
    start: float = 0.0
    end: float = 1.0


class StepGrid(Frozen):
    """position = index × (old size / new size), as in TensorFlow."""

    align_corners: bool = False
    """The first and last samples stay where they are."""
    half_pixel: bool = False
    """A sample lies at the center of its pixel, not at its start."""

    crops = False

    def nearest(self, axis: ResizedAxis) -> Array:
        rounded = round_half_away if self.align_corners else np.floor
        return np.minimum(rounded(self._from_edge(axis)), axis.old - 1).astype(np.intp)

    def taps(self, axis: ResizedAxis) -> Taps:
        at = self._from_edge(axis) - np.float32(0.5 * self.half_pixel)
        indices = np.stack([np.floor(at), np.ceil(at)]).clip(0, axis.old - 1)
        fraction = at - indices[0]
        return Taps(indices.astype(np.intp).T, np.stack([1 - fraction, fraction]).T)

    def fixed_point_taps(self, axis: ResizedAxis) -> Taps:
        """The runtimes' integer kernel rounds the step to 10 bits, so its positions drift."""
        one, (old_span, new_span) = 1 << FRACTION_BITS, self._spans(axis)
        step = (one * old_span + new_span // 2) // new_span
        at = np.arange(axis.new) * step + (step // 2 - one // 2) * self.half_pixel
        lower = np.maximum(at >> FRACTION_BITS, 0)
        if lower[-1] >= axis.old:
            raise UnsupportedError(
                f"there is no kernel for resizing integers from {axis.old} to {axis.new} samples: "
                "the runtimes read past the end of the axis"
            )
        upper = np.minimum((at + one - 1) >> FRACTION_BITS, axis.old - 1)
        fraction = np.where(lower == upper, 0, at - one * lower).astype(np.int32)
        return Taps(np.stack([lower, upper]).T, np.stack([one - fraction, fraction]).T)

    def _spans(self, axis: ResizedAxis) -> tuple[int, int]:
        """Two lengths whose ratio is the distance between new samples."""
        shorter = self.align_corners and axis.new > 1
        return axis.old - shorter, axis.new - shorter

    def _from_edge(self, axis: ResizedAxis) -> Array:
        old_span, new_span = self._spans(axis)
        places = np.arange(axis.new, dtype=np.float32) + np.float32(0.5 * self.half_pixel)
        return places * (np.float32(old_span) / np.float32(new_span))


class ScaleGrid(Frozen):
    """position = index / scale, as in ONNX, whose names `mapping` and `rounding` take."""

    mapping: str
    rounding: str = "round_prefer_floor"
    cubic_coefficient: float | None = None
    """None is a linear filter."""
    antialias: bool = False
    excludes_outside: bool = False
    """Samples beyond an edge get no weight, rather than repeating the edge."""

    @property
    def crops(self) -> bool:
        return self.mapping == "tf_crop_and_resize"

    def positions(self, axis: ResizedAxis) -> Array:
        """Where the new samples lie among the old."""
        at, last = np.arange(axis.new, dtype=np.float32), axis.old - 1
        centers = (at + 0.5) / axis.scale
        match self.mapping:
            case "asymmetric":
                return at / axis.scale
            case "half_pixel":
                return centers - 0.5
            case "pytorch_half_pixel":
                return centers - 0.5 if axis.new > 1 else at
            case "tf_half_pixel_for_nn":
                return centers
            case "half_pixel_symmetric":
                return axis.old / 2 * (1 - axis.new / (axis.scale * axis.old)) + centers - 0.5
            case "align_corners":
                return at * last / max(axis.new - 1, 1)
            case "tf_crop_and_resize" if axis.new > 1:
                return axis.start * last + at * (axis.end - axis.start) * last / (axis.new - 1)
            case "tf_crop_and_resize":
                return at + (axis.start + axis.end) * last / 2
        raise UnsupportedError(f"there is no kernel for the mapping {self.mapping}")

    def nearest(self, axis: ResizedAxis) -> Array:
        rounding = self.rounding
        if rounding == "toward_the_inside":
            rounding = "floor" if axis.scale >= 1 else "ceil"
        shifts = {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5, "floor": 0, "ceil": 0}
        whole = np.ceil if rounding in ("ceil", "round_prefer_floor") else np.floor
        return whole(self.positions(axis) + shifts[rounding]).clip(0, axis.old - 1).astype(np.intp)

    def taps(self, axis: ResizedAxis) -> Taps:
        at, a = self.positions(axis).astype(np.float64)[:, None], self.cubic_coefficient
        squeeze = min(axis.scale, 1) if self.antialias else 1
        radius = math.ceil((1 if a is None else 2) / squeeze)
        reserve((axis.new, 2 * radius), np.float64)
        indices = np.floor(at) + np.arange(1 - radius, radius + 1)
        distances = (indices - at) * squeeze
        weights = triangle(distances) if a is None else cubic(distances, a)
        inside = indices.clip(0, axis.old - 1)
        if self.excludes_outside:
            weights *= inside == indices
        return Taps(inside.astype(np.intp), weights / weights.sum(1, keepdims=True))

    def outside(self, axis: ResizedAxis) -> Array:
        """Which new samples of a region lie beyond the old ones."""
        at = self.positions(axis)
        return (at < 0) | (at > axis.old - 1)
