"""Statistics of tensors, stored and real, in constant memory however large they are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from inspector.ir import Array, Quantization, Tensor
from inspector.ir.quantization import extremes, integer_range
from inspector.view import protocol
from inspector.view.distribution import Chunk, Levels, byte_counts, distributions

_CHUNK = 1 << 18
_SMALL = 1 << 13
"""Tensors of up to this size are gone through together, since NumPy's calls outweigh them."""

_Description = dict[str, protocol.Statistics]
"""`stored` describes the values as they are; `real`, if quantized, what they stand for."""


@np.errstate(all="ignore")  # NaN and the infinities are counted apart.
def describe(values: Sequence[tuple[Tensor, Array]]) -> list[protocol.TensorStatistics]:
    """Small tensors are copied, so their total size is the caller's to bound."""
    descriptions: list[_Description] = [{} for _ in values]
    waiting: list[tuple[_Description, str, Levels, Array]] = []
    for found, (tensor, value) in zip(descriptions, values, strict=True):
        all_levels = _levels(tensor.quantization, value)
        if value.size <= _SMALL:
            for name, allowed in all_levels.items():
                waiting.append(
                    (found, name, allowed, tensor.real(value) if name == "real" else value)
                )
        elif all_levels:
            found |= _describe_large(tensor, value, all_levels)
    if waiting:
        owners, names, levels, arrays = zip(*waiting, strict=True)
        joined = np.concatenate(arrays, None, dtype=np.float64, casting="unsafe")
        chunk = Chunk(joined, [array.size for array in arrays])
        figures = distributions(lambda: [chunk], levels)
        for owner, name, own in zip(owners, names, figures, strict=True):
            owner[name] = own
    return [protocol.TensorStatistics(**found) for found in descriptions]


def _levels(quantization: Quantization | None, value: Array) -> dict[str, Levels]:
    if value.dtype.kind in "OSUc" or not value.size:
        return {}
    whole = value.dtype.kind in "biu" or "int" in value.dtype.type.__name__
    if quantization is None or not whole:
        return {"stored": Levels(1.0 if whole else None)}
    low, high = integer_range(value.dtype)
    scales, zero_points = quantization.scales, quantization.zero_points
    least, most = ((float(end) - zero_points) * scales for end in (low, high))
    step = quantization.scale if quantization.per_tensor and quantization.scale > 0 else None
    real = Levels(step, (extremes(least)[0], extremes(most)[1]))
    return {"stored": Levels(1.0, (low, high)), "real": real}


def _describe_large(tensor: Tensor, value: Array, all_levels: dict[str, Levels]) -> _Description:
    counted, quantization = _counted(value), tensor.quantization

    def stored() -> Iterable[Chunk]:
        return counted or (Chunk(_exact(part)) for (part,) in _parts(value))

    def real() -> Iterator[Chunk]:
        assert quantization is not None
        if quantization.per_tensor:
            yield from (Chunk(tensor.real(own.values), counts=own.counts) for own in stored())
            return
        scales, zero_points = quantization.spread(value.shape)
        exact = np.float32 if value.itemsize <= 2 else np.float64
        for part, scale, offset in _parts(value, scales, zero_points.astype(exact)):
            yield Chunk(np.asarray((part.astype(exact) - offset) * scale, np.float32))

    chunks: dict[str, Callable[[], Iterable[Chunk]]] = {"stored": stored, "real": real}
    if value.size <= _CHUNK:  # Both passes share the one chunk.
        chunks = {name: [*chunks[name]()].copy for name in all_levels}
    return {name: distributions(chunks[name], [allowed])[0] for name, allowed in all_levels.items()}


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
    count = byte_counts if value.itemsize == 1 else partial(np.bincount, minlength=patterns)
    counts: Any = sum(count(part.ravel()) for (part,) in _parts(value.view(bits)))
    present = np.flatnonzero(counts)
    return [Chunk(_exact(present.astype(bits).view(value.dtype)), counts=counts[present])]
