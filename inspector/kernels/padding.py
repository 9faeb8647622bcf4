"""Filling and padding."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve

Margins = list[tuple[int, int]]
"""For each axis, how many elements go before and after."""


def filled(shape: Sequence[int], value: Any, dtype: Any) -> Array:
    """A new array of a size that the model chooses."""
    reserve(shape, dtype)
    result = np.empty(shape, dtype)
    result.fill(np.asarray(value).item())
    return result


def padded_shape(shape: Shape, margins: Margins) -> Shape:
    """before + dim + after, on each axis."""
    return tuple(before + dim + after for dim, (before, after) in zip(shape, margins, strict=True))


def pad(values: Array, margins: Margins, fill: Any) -> Array:
    """np.pad with a constant, without its fixed cost of some tens of microseconds."""
    result = filled(padded_shape(values.shape, margins), fill, values.dtype)
    spans = zip(margins, values.shape, strict=True)
    result[tuple(slice(before, before + dim) for (before, _), dim in spans)] = values
    return result


def crop_and_pad(values: Array, margins: Margins, mode: Any, fill: Any) -> Array:
    """result[i] = values[i - before]. Negative margins crop first; `mode` is np.pad's."""
    shape = padded_shape(values.shape, margins)
    if any(before < 0 or after < 0 for before, after in margins):
        ends = zip(margins, values.shape, strict=True)
        box: list[Any] = [
            slice(max(-before, 0), max(dim + min(after, 0), 0)) for (before, after), dim in ends
        ]
        values = values[(*box, ...)]
        # A crop past all the values takes from the other end's padding.
        rooms = zip(margins, np.subtract(shape, values.shape).tolist(), strict=True)
        befores = [(min(max(before, 0), room), room) for (before, _), room in rooms]
        margins = [(before, room - before) for before, room in befores]
    if mode == "constant":
        return pad(values, margins, fill)
    reserve(shape, values.dtype)
    return np.pad(values, margins, mode)
