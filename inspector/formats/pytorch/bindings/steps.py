"""Small steps that several recipes take."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ops.base.shapes import broadcast_shapes
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.reduction.reductions import MEAN, Reduce, Reducer
from inspector.ops.shape.creation import Fill, Range
from inspector.ops.shape.join import BroadcastTo
from inspector.ops.shape.reshape import Transpose
from inspector.ops.shape.slicing import SliceAxes

TO_THE_END = 2**63 - 1


def full(do: Recorder, shape: Sequence[int], value: Any, dtype: Any) -> Proxy:
    return do(Fill(), list(shape), np.array(value).astype(dtype))


def count_up(do: Recorder, stop: int, start: int = 0, step: int = 1) -> Proxy:
    return do(Range(may_lead_away=True), [start], [stop], [step])


def positions(do: Recorder, shape: Sequence[int]) -> Proxy:
    """Each element's place in row-major order."""
    return count_up(do, math.prod(shape)).reshape(*shape)


def slicing(axis: int, start: int, stop: int = TO_THE_END, step: int = 1) -> SliceAxes:
    return SliceAxes(((start,), (stop,), (axis,), (step,)))


def sliced(x: Proxy, axis: int, start: int, stop: int = TO_THE_END) -> Proxy:
    return x.do(slicing(axis, start, stop), x)


def broadcast(x: Proxy, shape: Sequence[int]) -> Proxy:
    return x.do(BroadcastTo(), x, list(shape))


def broadcast_together(do: Recorder, *inputs: Proxy) -> tuple[Proxy, ...]:
    shape = broadcast_shapes(*(each.shape for each in inputs))
    return tuple(broadcast(each, shape) for each in inputs)


def permuted(x: Proxy, *order: int) -> Proxy:
    return x.do(Transpose(order), x)


def order_after_moving(
    rank: int, sources: Sequence[int], targets: Sequence[int]
) -> tuple[int, ...]:
    moves = {target % rank: source % rank for source, target in zip(sources, targets, strict=True)}
    rest = (axis for axis in range(rank) if axis not in moves.values())
    return tuple(moves[axis] if axis in moves else next(rest) for axis in range(rank))


def moved(x: Proxy, source: int, target: int) -> Proxy:
    return permuted(x, *order_after_moving(x.ndim, [source], [target]))


def reduced(x: Proxy, axes: Sequence[int], how: Reducer = MEAN, keep: bool = True) -> Proxy:
    return x.do(Reduce(keep, how, axes=tuple(axes)), x)


def by_channel(x: Proxy, rank: int) -> Proxy:
    """A vector, lined up with axis 1 of a tensor of that rank."""
    return x.reshape(-1, *[1] * (rank - 2))
