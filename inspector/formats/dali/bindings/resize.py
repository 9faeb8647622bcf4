"""Resize: how DALI gets from its many arguments to a size, a region and a filter for each axis."""

import numpy as np

from inspector.errors import ModelError, RunError, UnsupportedError
from inspector.formats.dali.bindings.binding import SampleArguments, converted, runnable
from inspector.formats.dali.loader.arguments import enum_name
from inspector.formats.table import Family
from inspector.ir import Array
from inspector.kernels.arrays import reserve
from inspector.kernels.fixed_point import round_half_away
from inspector.kernels.resampling import Filter, Taps, cubic, region_taps, resample, triangle
from inspector.ops.base.shape_rules import with_dim

# The tables have the sizes of DALI's, since the interpolation shows in the results.
_TRIANGLE = Filter.of(triangle, 1, 3)
_GAUSSIAN = Filter.of(lambda x: np.exp(-4 * x * x), 1, 65)
_FILTERS = {
    "INTERP_NN": None,
    "INTERP_LINEAR": _TRIANGLE,
    "INTERP_TRIANGULAR": _TRIANGLE,
    "INTERP_CUBIC": Filter.of(cubic, 2, 129),
    "INTERP_LANCZOS3": Filter.of(lambda x: np.sinc(x) * np.sinc(x / 3), 3, 193),
    "INTERP_GAUSSIAN": _GAUSSIAN,
}
_SIZE_ARGUMENTS = {"D": "resize_z", "H": "resize_y", "W": "resize_x"}


def _per_axis(call: SampleArguments, name: str, default: object, count: int) -> Array:
    return np.broadcast_to(np.array(call.several(name, default), np.float32), count)


def _requested(call: SampleArguments, spatial: str) -> tuple[Array, str]:
    """The size asked for on each axis, which is 0 where none is, and the mode."""
    for name, mode in (("resize_shorter", "not_smaller"), ("resize_longer", "not_larger")):
        if name in call:
            return _per_axis(call, name, 0, len(spatial)), mode
    separate = [call.one(_SIZE_ARGUMENTS[axis], 0) for axis in spatial]
    return _per_axis(call, "size", separate, len(spatial)), call.one("mode", "default")


def _fitted(wanted: Array, old: Array, mode: str, most: Array) -> Array:
    """The sizes, not yet rounded, once those left open are filled in and the mode is obeyed."""
    given = wanted != 0
    if not given.any():
        return old
    scales = (wanted / old).astype(np.float64)
    if mode in ("default", "stretch"):
        average = scales[given].prod() ** (1 / given.sum()) if mode == "default" else 1
        return np.minimum(np.where(given, wanted, old * np.float64(average)), most).astype(
            np.float32
        )
    if mode not in ("not_smaller", "not_larger"):
        raise ModelError(f"{mode!r} is not a resize mode")
    scale = scales[given].max() if mode == "not_smaller" else scales[given].min()
    scale = min(scale, (most.astype(np.float64) / old).min())
    return np.where(scales == scale, wanted, old * scale).astype(np.float32)


def _resize(call: SampleArguments, x: Array) -> Array:
    if call.one("save_attrs"):
        raise UnsupportedError("there is no kernel for save_attrs")
    axes = call.image_axes(x)
    spatial = "".join(axis for axis in axes if axis in _SIZE_ARGUMENTS)
    count = len(spatial)
    dims = np.array([x.shape[axes.index(axis)] for axis in spatial], np.float32)
    unit = dims if call.one("roi_relative") and "roi_end" in call else 1
    start = _per_axis(call, "roi_start", 0, count) * unit
    end = _per_axis(call, "roi_end", dims, count) * unit
    if not x.size or (start == end).any():
        raise RunError("an empty image or region cannot be resized")
    wanted, mode = _requested(call, spatial)
    most = _per_axis(call, "max_size", 0, count)
    exact = _fitted(abs(wanted), abs(end - start), mode, np.where(most > 0, most, np.inf))
    sizes = np.maximum(round_half_away(exact), 1)
    start, end = np.where(wanted < 0, end, start), np.where(wanted < 0, start, end)
    if call.one("subpixel_scale", True):
        # The region grows or shrinks about its center, so that rounding leaves the scale as it is.
        center, growth = (
            (start + end) * np.float64(0.5),
            np.minimum(sizes / exact.astype(float), 10),
        )
        start, end = center + (start - center) * growth, center + (end - center) * growth
    result = x
    for name, size, *region in zip(spatial, map(int, sizes), start, end, strict=True):
        axis = axes.index(name)
        reserve(with_dim(result.shape, axis, size), np.float32)
        result = resample(result, axis, _taps(call, name, x.shape[axis], size, *map(float, region)))
    return converted(result, call.dtype(x.dtype))


def _taps(call: SampleArguments, axis: str, old: int, size: int, start: float, end: float) -> Taps:
    shrink = float(abs(np.float32(end) - np.float32(start)) / np.float32(size))
    name = call.one("min_filter" if shrink > 1 else "mag_filter", call.one("interp_type"))
    window = _FILTERS[enum_name("interp_type", "INTERP_LINEAR" if name is None else name)]
    widening = max(shrink, 1) if call.one("antialias", True) else 1
    if window is _GAUSSIAN:
        # DALI goes by way of sigma, whose rounding decides if a sample at the very edge counts.
        widening = float(np.float32(widening / 8**0.5) * np.float32(8**0.5))
    return region_taps(old, size, (start, end), window, widening, running_sum=axis != "W")


OPERATORS = {
    "Resize": runnable(
        Family.SHAPE, "input", "Resamples the image, or a region of it, to another size.", _resize
    )
}
