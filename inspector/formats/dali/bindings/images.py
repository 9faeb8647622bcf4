"""Flipping, cropping and normalizing."""

import math

import numpy as np

from inspector.errors import ModelError, RunError
from inspector.formats.dali.bindings.binding import SampleArguments, converted, runnable
from inspector.formats.table import Family
from inspector.ir import Array
from inspector.kernels.arrays import reserve
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.shape.reshape import Reverse, Transpose

_POSITIONS = {"D": "crop_pos_z", "H": "crop_pos_y", "W": "crop_pos_x"}


def _flip(call: SampleArguments, x: Array) -> Array:
    wanted = {"W": call.one("horizontal", 1), "H": call.one("vertical"), "D": call.one("depthwise")}
    axes = [at for at, axis in enumerate(call.image_axes(x)) if wanted.get(axis)]
    return Reverse().forward(x, np.array(axes, int))


def _window(call: SampleArguments, x: Array, axes: str) -> list[range]:
    """The positions to keep along each axis. Under the policy `pad` some may lie outside."""
    sizes = call.several("crop") or [call.one(f"crop_{axis}", 0) for axis in "dhw"]
    wanted = dict(zip("WHD", map(int, reversed(sizes)), strict=False))
    policy = call.one("out_of_bounds_policy", "error")
    window = []
    for axis, dim in zip(axes, x.shape, strict=True):
        role = "D" if axis == "F" and "D" not in axes else axis
        size = wanted[role] if wanted.get(role, 0) > 0 else dim
        position = float(np.float32(call.one(_POSITIONS.get(role, ""), 0.5)))
        if not 0 <= position <= 1:
            raise RunError(f"{_POSITIONS[role]} is {position:g}, not between 0 and 1")
        start = position * (dim - size)
        start = int(
            start if call.one("rounding") == "truncate" else start + math.copysign(0.5, start)
        )
        if size > dim and policy not in ("pad", "trim_to_shape"):
            raise RunError(f"a crop of {size} does not fit in the {dim} of axis {axis}")
        window.append(range(dim) if size > dim and policy != "pad" else range(start, start + size))
    return window


def _inside(x: Array, window: list[range]) -> Array:
    return x[tuple(slice(max(span.start, 0), span.stop) for span in window)]


def _padded(call: SampleArguments, inside: Array, window: list[range], axes: str) -> Array:
    shape = tuple(map(len, window))
    if shape == inside.shape:
        return inside
    reserve(shape, inside.dtype)
    fill = converted(_per_channel(call, "fill_values", 0, axes, shape), inside.dtype)
    result = np.broadcast_to(fill, shape).copy()
    starts = (max(-span.start, 0) for span in window)
    result[tuple(slice(at, at + dim) for at, dim in zip(starts, inside.shape, strict=True))] = (
        inside
    )
    return result


def _per_channel(
    call: SampleArguments, name: str, default: float, axes: str, shape: tuple[int, ...]
) -> Array:
    values = np.array(call.several(name, default), np.float32)
    if values.size == 1:
        return values.reshape(())
    channel = axes.find("C")
    if channel < 0 or values.size != shape[channel]:
        raise ModelError(f"{name} has {values.size} values, which does not fit {shape} {axes}")
    return values.reshape(with_dim((1,) * len(axes), channel, -1))


def _crop(call: SampleArguments, x: Array) -> Array:
    axes = call.image_axes(x)
    window = _window(call, x, axes)
    return _padded(call, converted(_inside(x, window), call.dtype(x.dtype)), window, axes)


def _crop_mirror_normalize(call: SampleArguments, x: Array) -> Array:
    axes = call.image_axes(x)
    window = _window(call, x, axes)
    mean = _per_channel(call, "mean", 0, axes, x.shape).astype(np.float64)
    factor = call.one("scale", 1) / _per_channel(call, "std", 1, axes, x.shape).astype(np.float64)
    # DALI folds the shift into the mean, and multiplies where the formula divides.
    mean = (mean - call.one("shift", 0) / factor).astype(np.float32)
    real = (_inside(x, window).astype(np.float32) - mean) * factor.astype(np.float32)
    if call.one("pad_output") and "C" in axes:
        channel = axes.index("C")
        window[channel] = range(1 << (x.shape[channel] - 1).bit_length())
    result = _padded(call, converted(real, call.dtype(np.float32)), window, axes)
    if call.one("mirror"):
        result = Reverse().forward(result, np.array(axes.index("W")))
    target = call.one("output_layout", "CHW") or axes
    if sorted(target) != sorted(axes):
        raise ModelError(f"the layout {axes} cannot be reordered into {target}")
    return Transpose(tuple(map(axes.index, target))).forward(result)


OPERATORS = {
    "Flip": runnable(Family.SHAPE, "input", "Mirrors the image along the chosen axes.", _flip),
    "Crop": runnable(Family.SHAPE, "input", "Cuts a window out of the image.", _crop),
    "CropMirrorNormalize": runnable(
        Family.NORMALIZATION,
        "input",
        "Crops, mirrors if asked, gives scale * (x - mean) / std + shift, and reorders the axes.",
        _crop_mirror_normalize,
    ),
}
