"""Exact statistics and histograms, in constant memory however large the tensor."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import starmap
from typing import Any

import numpy as np
from PIL import Image

from inspector.ir import Array, Quantization, Tensor
from inspector.ir.quantization import integer_range

_BINS = 64
_FEW = 8
_CHUNK = 1 << 17
_MANY_BYTES = 1 << 15

Chunk = tuple[Array, Array | None]
"""Values, and how often each occurs (None for once)."""
Range = tuple[float, float]


def describe(tensor: Tensor, value: Array) -> dict[str, Any]:
    """`stored` describes the values as they are; `real`, if quantized, what they stand for."""
    if value.dtype.kind in "OSUc" or not value.size:
        return {}
    if tensor.quantization is None and value.size <= _FEW:
        return _describe_few(value.dtype, value.tobytes())
    return _describe_both(tensor.quantization, value)


@lru_cache(maxsize=256)  # Exporters repeat the same few axes and shapes thousands of times.
def _describe_few(dtype: np.dtype[Any], content: bytes) -> dict[str, Any]:
    return _describe_both(None, np.frombuffer(content, dtype))


@np.errstate(all="ignore")  # NaN and the infinities are counted apart.
def _describe_both(quantization: Quantization | None, value: Array) -> dict[str, Any]:
    whole = value.dtype.kind in "biu" or "int" in value.dtype.type.__name__
    counted = _counted(value)

    def stored() -> Iterable[Chunk]:
        return counted or ((_exact(part), None) for (part,) in _parts(value))

    if quantization is None or not whole:
        return {"stored": _describe(stored, 1.0 if whole else None, None)}
    low, high = integer_range(value.dtype)
    found = {"stored": _describe(stored, 1.0, (low, high))}
    scales, zero_points = quantization.spread(value.shape)
    ends = [(end - zero_points) * scales.astype(np.float64) for end in (low, high)]
    representable = float(np.min(ends[0])), float(np.max(ends[1]))
    exact = np.float32 if value.itemsize <= 2 else np.float64
    offsets = zero_points.astype(exact)

    def real() -> Iterator[Chunk]:
        if quantization.per_tensor:
            yield from ((quantization.dequantize(part), counts) for part, counts in stored())
        else:
            for part, scale, offset in _parts(value, scales, offsets):
                yield np.asarray((part.astype(exact) - offset) * scale, np.float32), None

    step = quantization.scale if quantization.per_tensor and quantization.scale > 0 else None
    return found | {"real": _describe(real, step, representable)}


def _exact(values: Array) -> Array:
    fits = values.itemsize <= 2 or values.dtype == np.float32
    return values.astype(np.float32 if fits else np.float64, copy=False)


def _parts(*arrays: Array) -> Iterable[tuple[Array, ...]]:
    if arrays[0].size <= _CHUNK:
        return [arrays]
    parts: Any = np.nditer(arrays, ["external_loop", "buffered"], buffersize=_CHUNK)
    return parts if len(arrays) > 1 else ((part,) for part in parts)


def _counted(value: Array) -> list[Chunk]:
    """A narrow type has few possible values, and counting them is the quickest pass."""
    patterns = 256**value.itemsize
    if value.itemsize > 2 or value.size < 2 * patterns:
        return []
    bits = np.dtype(f"u{value.itemsize}")
    count = _byte_counts if value.itemsize == 1 else partial(np.bincount, minlength=patterns)
    counts: Any = sum(count(part.ravel()) for (part,) in _parts(value.view(bits)))
    present = np.flatnonzero(counts)
    return [(_exact(present.astype(bits).view(value.dtype)), counts[present])]


def _describe(
    chunks: Callable[[], Iterable[Chunk]], step: float | None, representable: Range | None
) -> dict[str, Any]:
    """`step` is the distance between possible values; bins hold a whole number of them."""
    count = skipped = 0
    low, high, total = math.inf, -math.inf, 0.0
    for values, counts in chunks():
        ends = float(values.min()), float(values.max())
        if not math.isfinite(ends[0]) or not math.isfinite(ends[1]):
            skipped += _count(values, counts)
            values, counts = _finite(values, counts)
            skipped -= _count(values, counts)
            ends = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        low, high, count = min(low, ends[0]), max(high, ends[1]), count + _count(values, counts)
        total += float(
            np.add.reduce(values, None, np.float64) if counts is None else values @ counts
        )
    if not count:
        return {"count": 0, "notFinite": skipped}
    start, stop = low, high
    # A 32-bit bias fills so little of its range that the range would hide it.
    if representable and representable[1] - representable[0] <= 300 * (high - low or step or 0):
        start, stop = min(low, representable[0]), max(high, representable[1])
    bins, width = _BINS, stop / _BINS - start / _BINS or 1.0
    if step:
        levels = round((stop - start) / step) + 1
        together = -(-levels // _BINS)
        start, width, bins = start - step / 2, together * step, -(-levels // together)
    mean, squares, zeros, histogram = total / count, 0.0, 0, np.zeros(256)
    for values, counts in starmap(_finite, chunks()) if skipped else chunks():
        zeros += int(np.count_nonzero(values == 0) if counts is None else counts @ (values == 0))
        work = values.astype(np.float64).ravel()
        work -= start
        slots = np.divide(work, width, np.empty(work.size, np.uint8), casting="unsafe")
        histogram += _byte_counts(slots) if counts is None else np.bincount(slots, counts, 256)
        work -= mean - start
        squares += float(work @ (work if counts is None else work * counts))
    histogram[bins - 1] += histogram[
        bins:
    ].sum()  # The greatest value is on the last bin's far edge.
    return {
        "count": count,
        "notFinite": skipped,
        "zeros": zeros,
        "min": low,
        "max": high,
        "mean": finite_or_none(mean),
        "std": finite_or_none(math.sqrt(squares / count)),
        "histogram": histogram[:bins].astype(np.int64).tolist(),
        "start": start,
        "width": width,
        "representable": representable if np.isfinite(representable or 0).all() else None,
    }


def _count(values: Array, counts: Array | None) -> int:
    return values.size if counts is None else int(counts.sum())


def _finite(values: Array, counts: Array | None) -> Chunk:
    keep = np.isfinite(values)
    return values[keep], None if counts is None else counts[keep]


def _byte_counts(values: Array) -> Array:
    """How often each byte occurs. Pillow counts many in a third of NumPy's time."""
    if values.size < _MANY_BYTES:
        return np.bincount(values, minlength=256)
    return np.array(Image.fromarray(values[None]).histogram())


def finite_or_none(number: float) -> float | None:
    """JSON has no NaN or infinity."""
    return number if math.isfinite(number) else None
