"""A model's indices, checked and turned into NumPy's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.errors import ModelError, RunError
from inspector.ir import Array, Shape


def in_range(indices: Array, count: int, from_end: bool = False) -> Array:
    """The indices, once checked: NumPy would silently count a negative one from the end."""
    if indices.size:
        low, high = int(indices.min()), int(indices.max())
        if high >= count or low < (-count if from_end else 0):
            wrong = high if high >= count else low
            raise RunError(f"the index {wrong} is out of range for an axis of size {count}")
    return indices


def coordinates(indices: Array, shape: Shape, from_end: bool = False) -> tuple[Array, ...]:
    """A NumPy index: element [i, j] of it is (*indices[i, j],), on the first axes of `shape`."""
    if not 0 < indices.shape[-1] <= len(shape):
        raise ModelError(f"indices of length {indices.shape[-1]} do not fit the shape {shape}")
    return tuple(
        in_range(indices[..., axis], shape[axis], from_end) for axis in range(indices.shape[-1])
    )


def element_index(shape: Shape, indices: Array, axis: int | None) -> Any:
    """A NumPy index: for axis 1, element [i, j, k] of it is (i, indices[i, j, k], k).

    With no axis, the last axis of the indices lists coordinates.
    """
    if axis is None:
        return coordinates(indices, shape, from_end=True)
    at: list[Array] = list(np.indices(indices.shape, sparse=True))
    at[axis] = in_range(indices, shape[axis], from_end=True)
    return tuple(at)


def brackets(indices: Sequence[Array | None]) -> Any:
    """The NumPy index [i, :, j, ...], from i, None and j."""
    return (*(slice(None) if each is None else each for each in indices), ...)
