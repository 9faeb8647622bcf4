"""What all array code needs: a bound on its memory, wider floats, and a cache for weights."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from inspector.ir import Array
from inspector.limits import limits

T = TypeVar("T")

_BLOCK_ELEMENTS = 1 << 16


class Affine(NamedTuple):
    """Per-tensor quantization, with the stored type."""

    scale: float
    zero_point: int
    dtype: np.dtype[Any]


def is_float(dtype: np.dtype[Any]) -> bool:
    """NumPy's own floats, and ml_dtypes's narrow ones."""
    return dtype.kind == "f" or (dtype.kind == "V" and "float" in dtype.name)


def widened(x: Array) -> Array:
    """16-bit floats as float32: sums and squares soon overflow them, or stall."""
    return x.astype(np.float32) if x.dtype.itemsize == 2 and x.dtype.kind not in "iu" else x


def in_single_precision(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """For 16-bit floats, LiteRT works `function` out in float32 and rounds once."""

    def apply(x: Array) -> Array:
        wide = widened(x)
        return function(x) if wide is x else function(wide).astype(x.dtype)

    return apply


def in_blocks(function: Callable[[Array], Array], x: Array) -> Array:
    """An element-wise function of many passes, on pieces of x that stay in the cache."""
    if x.size <= _BLOCK_ELEMENTS:
        return function(x)
    result = np.empty_like(x)
    in_memory_order = np.argsort(result.strides)[::-1]
    source, target = (each.transpose(in_memory_order).reshape(-1) for each in (x, result))
    for start in range(0, x.size, _BLOCK_ELEMENTS):
        block = slice(start, start + _BLOCK_ELEMENTS)
        target[block] = function(source[block])
    return result


def reserve(shape: Sequence[int], dtype: Any) -> None:
    """Call before making an array whose size the model chooses freely."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    limits.enforce("run_bytes", size, f"Bytes for an array of shape {tuple(map(int, shape))}")


def cache_by_identity(derive: Callable[..., T]) -> Callable[..., T]:
    """Remember `derive`'s result for as long as it is called with the same arrays and shapes.

    A run's arrays are read-only, so this rearranges constant weights once, and is still right
    for weights that are computed, replaced or being trained.
    """
    last: tuple[tuple[Any, ...], T] | None = None

    def remembered(*arrays: Any) -> T:
        nonlocal last
        seen = last
        if seen is not None:
            for old, new in zip(seen[0], arrays):  # noqa: B905
                if old is not new and (type(new) is not tuple or old != new):
                    break
            else:
                return seen[1]
        seen = last = arrays, derive(*arrays)
        return seen[1]

    return remembered
