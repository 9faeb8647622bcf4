"""Pools, with a fixed window or with a fixed size of output."""

import math
from functools import partial
from typing import Any

import numpy as np

from inspector.formats.pytorch.bindings.common import (
    argument,
    entries,
    listed,
    operand,
    rank,
    unsupported,
    with_batch,
)
from inspector.formats.pytorch.bindings.layers import window
from inspector.formats.pytorch.bindings.steps import broadcast, count_up, positions, reduced
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ir.formula import names_in
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op
from inspector.ops.elementwise.arithmetic import FLOOR_MODULO, Binary
from inspector.ops.indexing.gather import Gather, GatherElements
from inspector.ops.indexing.placing import MaxUnpool
from inspector.ops.linear.window import Window
from inspector.ops.pooling.pool import AveragePool, MaxPool
from inspector.ops.recipes.composed import Adapted, Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.reduction.reductions import MEAN, SUM, PositionOfExtreme, Reduce


def _axes(node: Node) -> int:
    return int(node.op.removesuffix("_with_indices")[-2])


def _geometry(node: Node) -> dict[str, Any]:
    size = listed(node, "kernel_size", _axes(node))
    return {"window": window(node, len(size), size), "size": size, "channels_first": True}


def _max_pool(node: Node) -> Op:
    axes = _axes(node)
    if len(node.outputs) == 1:
        return with_batch(node, MaxPool(**_geometry(node)), axes + 2)
    pool = MaxPool(**_geometry(node), index_order="C")

    def recipe(do: Recorder, x: Proxy) -> tuple[Proxy, Proxy]:
        """Each index counts within its own channel."""
        largest, places = do(pool, x)
        return largest, do(Binary(FLOOR_MODULO), places, [math.prod(x.shape[2:])])

    return with_batch(node, Adapted.of(pool, recipe), axes + 2)


def _average_pool(node: Node) -> Op:
    if operand(node).dtype.kind in "iu":
        raise unsupported(node, "integers")
    divisor = argument(node, "divisor_override")
    counts_padding = bool(divisor or argument(node, "count_include_pad", True))
    pool = AveragePool(**_geometry(node), counts_padding=counts_padding)
    if not divisor:
        return with_batch(node, pool, _axes(node) + 2)
    if pool.window.rounds_up:
        raise unsupported(node, "both divisor_override and ceil_mode")
    scaled = Adapted.of(pool, lambda do, x: do(pool, x) * (math.prod(pool.size) / divisor))
    return with_batch(node, scaled, _axes(node) + 2)


def _cells(old: int, new: int) -> tuple[Any, Any]:
    """The input positions of each output, where a short window repeats its last; and weights."""
    outputs = np.arange(new)[:, None]
    starts, stops = outputs * old // new, -(-(outputs + 1) * old // new)
    cells = starts + np.arange((stops - starts).max(initial=1))
    return np.minimum(cells, stops - 1), (cells < stops) / (stops - starts)


def _adaptive_average(size: tuple[int, ...], do: Recorder, x: Proxy) -> Proxy:
    if names_in((*x.shape[-len(size) :], *size)):
        return do.blank((*x.shape[: -len(size)], *size), x.dtype)
    for axis, new in enumerate(size, x.ndim - len(size)):
        cells, weights = _cells(x.shape[axis], new)
        weights = weights.reshape(*weights.shape, *[1] * (x.ndim - axis - 1)).astype(x.dtype)
        x = reduced(do(Gather(axis), x, cells) * weights, [axis + 1], SUM, keep=False)
    return x


def _adaptive_average_pool(node: Node) -> Op:
    size = listed(node, "output_size", _axes(node))
    dims = operand(node).shape[-len(size) :]
    if set(size) == {1}:
        return Reduce(True, MEAN, axes=tuple(range(rank(node) - len(size), rank(node))))
    pairs = [] if names_in(size) else list(zip(dims, size, strict=True))
    if pairs and all(old > 0 and new and not old % new for old, new in pairs):
        cells = tuple(old // new for old, new in pairs)
        pool = AveragePool(Window(cells, (1,) * len(size), "VALID"), cells, channels_first=True)
        return with_batch(node, pool, len(size) + 2)
    return Composed(partial(_adaptive_average, size), Kind.AVERAGE_POOL, Trait.KEEPS_RANGE)


def _adaptive_max_pool(node: Node) -> Op:
    size = listed(node, "output_size", _axes(node))

    def recipe(do: Recorder, x: Proxy) -> tuple[Proxy, Proxy]:
        first = x.ndim - len(size)
        if names_in((*x.shape[first:], *size)):
            return (do.blank((*x.shape[:first], *size), x.dtype),) * 2
        places = broadcast(positions(do, x.shape[first:]), x.shape)
        # The last axis goes first, so that a tie goes to the first cell in row-major order.
        for axis, new in reversed(list(enumerate(size, first))):
            cells = _cells(x.shape[axis], new)[0]
            windows = [do(Gather(axis), each, cells) for each in (x, places)]
            best = do(PositionOfExtreme(True, largest=True, axes=(axis + 1,)), windows[0])
            shape = (*x.shape[:axis], new, *x.shape[axis + 1 :])
            x, places = (do(GatherElements(axis + 1), w, best).reshape(*shape) for w in windows)
        return x, places

    return Composed(recipe, Kind.MAX_POOL, Trait.KEEPS_RANGE)


def _unpool(node: Node) -> Op:
    size = listed(node, "output_size")
    op = MaxUnpool((1,) * len(size))

    def recipe(do: Recorder, x: Proxy, places: Proxy) -> Proxy:
        """Each index counts within its own channel."""
        outer, cells = x.shape[: -len(size)], math.prod(size)
        starts = positions(do, (*outer, *[1] * len(size))) * [cells]
        return do(op, x, do(Gather(), count_up(do, cells), places) + starts, [*outer, *size])

    return with_batch(node, Composed(recipe, op.kind, op.traits), len(size) + 2)


def _in_each_rank(*patterns: str) -> str:
    return " ".join(pattern.format(axes) for pattern in patterns for axes in (1, 2, 3))


OPERATORS = entries(
    Family.POOL,
    "input",
    {
        _in_each_rank("max_pool{}d"): ("The largest value in each window.", _max_pool),
        _in_each_rank("max_pool{}d_with_indices"): (
            "The largest value in each window, and where it is.",
            _max_pool,
        ),
        _in_each_rank("avg_pool{}d"): ("The mean of each window.", _average_pool),
        _in_each_rank("adaptive_avg_pool{}d") + " _adaptive_avg_pool2d _adaptive_avg_pool3d": (
            "The means of windows that are sized to give a chosen output.",
            _adaptive_average_pool,
        ),
        _in_each_rank("adaptive_max_pool{}d"): (
            "The largest values of windows that are sized to give a chosen output.",
            _adaptive_max_pool,
        ),
    },
) | entries(
    Family.POOL,
    "input indices",
    {"max_unpool2d max_unpool3d": ("Puts a max pool's values back where they were.", _unpool)},
)
