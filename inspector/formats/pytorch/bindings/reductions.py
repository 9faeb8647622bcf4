"""Sums, extremes, statistics, sorting and distances."""

import math
from functools import partial
from typing import Any

import numpy as np

from inspector.formats.pytorch.bindings import elementwise
from inspector.formats.pytorch.bindings.common import (
    argument,
    axis,
    entries,
    listed,
    promoted,
    rank,
    result_type,
)
from inspector.formats.pytorch.bindings.elementwise import applied
from inspector.formats.pytorch.bindings.steps import broadcast, reduced, sliced
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ir.formula import names_in
from inspector.ops.base.op import Op
from inspector.ops.base.shapes import broadcast_shapes
from inspector.ops.elementwise import unary
from inspector.ops.elementwise.arithmetic import NOT_EQUAL, SUBTRACT, Binary
from inspector.ops.elementwise.clamp import Clamp
from inspector.ops.indexing.gather import Gather, GatherElements
from inspector.ops.indexing.search import TopK
from inspector.ops.linear.determinant import Determinant
from inspector.ops.recipes.composed import Adapted, Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.reduction import reductions
from inspector.ops.reduction.cumulative import Cumulative
from inspector.ops.reduction.reductions import SUM, PositionOfExtreme, Reduce, Reducer
from inspector.ops.shape.join import Concatenate

_LARGEST, _SMALLEST = reductions.UNBOUNDED_MAXIMUM, reductions.UNBOUNDED_MINIMUM


def _axes(node: Node) -> tuple[int, ...]:
    """An empty list means all of them, except to `any` and `all`."""
    if node.op in ("any", "all") and argument(node, "dim") == ():
        return ()
    return listed(node, "dim") or tuple(range(rank(node)))


def _keeps(node: Node) -> bool:
    return bool(argument(node, "keepdim"))


def _reduce(how: Reducer, node: Node) -> Op:
    dtype = bool if node.op in ("any", "all") else None
    return promoted(node, Reduce(_keeps(node), how, axes=_axes(node)), dtype)


def _position(largest: bool, node: Node) -> Op:
    if "dim" in node.attributes and rank(node):
        return PositionOfExtreme(_keeps(node), largest, axes=(axis(node),))
    op, ones = PositionOfExtreme(False, largest, axes=(0,)), (1,) * rank(node) * _keeps(node)
    return Adapted.of(op, lambda do, x: do(op, x.reshape(-1)).reshape(*ones))


def _extreme(largest: bool, node: Node) -> Op:
    if node.input(1):
        return promoted(node, Binary(elementwise.MAXIMUM if largest else elementwise.MINIMUM))
    how = _LARGEST if largest else _SMALLEST
    if len(node.outputs) == 1:
        return _reduce(how, node)
    along = axis(node)

    def recipe(do: Recorder, x: Proxy) -> tuple[Proxy, ...]:
        lines = x if x.ndim else x.reshape(1)
        places = do(PositionOfExtreme(True, largest, axes=(along,)), lines)
        both = do(GatherElements(along), lines, places), places
        if _keeps(node) and x.ndim:
            return both
        return tuple(each.reshape(*x.shape[:along], *x.shape[along + 1 :]) for each in both)

    return Composed(recipe, Reduce(False, how).kind)


def _spread(node: Node) -> Op:
    axes, keep = _axes(node), _keeps(node)
    correction = argument(node, "correction", int(argument(node, "unbiased", True)))

    def recipe(do: Recorder, x: Proxy) -> Any:
        mean, count = reduced(x, axes), math.prod(x.shape[at] for at in axes if x.ndim)
        squares = reduced(applied(unary.SQUARE, x - mean), axes, SUM, keep)
        spread = squares / (1 if do.only_shapes else max(count - correction, 0))
        if node.op.startswith("std"):
            spread = applied(unary.SQRT, spread)
        return (spread, mean.reshape(*spread.shape))[: len(node.outputs)]

    return Composed(recipe, "standard deviation" if node.op.startswith("std") else "variance")


def _length(x: Proxy, power: float, axes: Any, keep: bool = False) -> Proxy:
    if math.isinf(power):
        return reduced(applied(unary.ABSOLUTE, x), axes, _LARGEST if power > 0 else _SMALLEST, keep)
    if power == 0:
        return reduced(x.do(Binary(NOT_EQUAL), x, 0).astype(x.dtype), axes, SUM, keep)
    return reduced(x, axes, reductions.norm(power), keep)


def _norm(node: Node) -> Op:
    power = argument(node, "ord", argument(node, "p", 2))
    if power and math.isfinite(power):
        return _reduce(reductions.norm(power), node)
    op = Composed(lambda do, x: _length(x, power, _axes(node), _keeps(node)), f"L{power:g} norm")
    return promoted(node, op)


def _cosine_similarity(node: Node) -> Op:
    axes, least = [argument(node, "dim", 1)], Clamp(argument(node, "eps", 1e-8))

    def recipe(do: Recorder, *pair: Proxy) -> Proxy:
        shape = broadcast_shapes(*(each.shape for each in pair))
        wide = (broadcast(each.astype(result_type(node)), shape) for each in pair)
        x, y = (each / do(least, _length(each, 2, axes, keep=True)) for each in wide)
        return reduced(x * y, axes, SUM, keep=False)

    return Composed(recipe, "cosine similarity")


def _distances(node: Node) -> Op:
    power = argument(node, "p", 2)

    def recipe(do: Recorder, x: Proxy, y: Proxy | None = None) -> Proxy:
        if y:
            rows = x.reshape(*x.shape[:-1], 1, x.shape[-1])
            return _length(rows - y.reshape(*y.shape[:-2], 1, *y.shape[-2:]), power, [-1])
        count = x.shape[0]
        if names_in([count]):
            return do.blank((count * (count - 1) // 2,), x.dtype)
        first, second = (do(Gather(), x, rows) for rows in np.triu_indices(count, 1))
        return _length(first - second, power, [-1])

    return Composed(recipe, "distances")


def _cumulative(op: Op, node: Node) -> Op:
    def recipe(do: Recorder, x: Proxy) -> Proxy:
        lines = x.astype(result_type(node))
        if x.ndim:
            return do(op, lines, np.array(axis(node)))
        return do(op, lines.reshape(1), np.array(0)).reshape()

    return Adapted.of(op, recipe)


def _difference(node: Node) -> Op:
    along, dtype = axis(node, default=-1), result_type(node)
    subtract = Binary(NOT_EQUAL if dtype.kind == "b" else SUBTRACT)

    def recipe(do: Recorder, x: Proxy, before: Any = None, after: Any = None) -> Proxy:
        x = do(Concatenate(along), *(each.astype(dtype) for each in (before, x, after) if each))
        for _ in range(argument(node, "n", 1)):
            x = do(subtract, sliced(x, along, 1), sliced(x, along, 0, -1))
        return x

    return Composed(recipe, "difference")


def _sort(node: Node) -> Op:
    along, falling = axis(node, default=-1), bool(argument(node, "descending"))

    def recipe(do: Recorder, x: Proxy) -> Any:
        keys = x.astype(np.uint8) if x.dtype.kind == "b" else x
        if x.ndim:
            values, places = do(TopK(along, falling), keys, [x.shape[along]])
        else:
            values, places = _only_element(do, keys)
        return places if node.op == "argsort" else (values.astype(x.dtype), places)

    return Composed(recipe, "sort")


def _only_element(do: Recorder, x: Proxy) -> tuple[Proxy, Proxy]:
    """A tensor with no dims is in order already, and its element is at 0."""
    values, places = do(TopK(0, True), x.reshape(1), [1])
    return values.reshape(), places.reshape()


def _top(node: Node) -> Op:
    if not rank(node, 0):
        return Composed(_only_element, "sort")
    return TopK(axis(node, default=-1), bool(argument(node, "largest", True)), node.attributes["k"])


_DETERMINANT = "The determinant of each matrix.", Determinant()
_reductions = partial(entries, Family.REDUCTION)

OPERATORS = {
    **_reductions(
        "input",
        {
            "sum": ("The sum along some axes.", partial(_reduce, SUM)),
            "mean": ("The mean along some axes.", partial(_reduce, reductions.MEAN)),
            "prod": ("The product along an axis.", partial(_reduce, reductions.PRODUCT)),
            "amax": ("The largest value along some axes.", partial(_reduce, _LARGEST)),
            "amin": ("The smallest value along some axes.", partial(_reduce, _SMALLEST)),
            "any": ("Whether any value is true.", partial(_reduce, reductions.ANY)),
            "all": ("Whether every value is true.", partial(_reduce, reductions.ALL)),
            "logsumexp": (
                "The logarithm of the sum of exponentials.",
                partial(_reduce, reductions.LOG_SUM_EXP),
            ),
            "argmax": ("The position of the largest value.", partial(_position, True)),
            "argmin": ("The position of the smallest value.", partial(_position, False)),
            "var var_mean": ("The variance along some axes.", _spread),
            "std std_mean": ("The standard deviation along some axes.", _spread),
            "linalg_vector_norm norm": ("The length of each vector.", _norm),
            "cumsum": ("The running sum along an axis.", partial(_cumulative, Cumulative(np.add))),
            "cumprod": (
                "The running product along an axis.",
                partial(_cumulative, Cumulative(np.multiply)),
            ),
            "det": _DETERMINANT,
            "sort": ("The values in order, and where they were.", _sort),
            "argsort": ("The positions that put the values in order.", _sort),
            "topk": ("The largest or smallest values, and where they were.", _top),
            "pdist _pdist_forward": ("The distance between each pair of rows.", _distances),
        },
    ),
    **_reductions(
        "input other",
        {
            "max": ("The largest value, or the larger of each pair.", partial(_extreme, True)),
            "min": ("The smallest value, or the smaller of each pair.", partial(_extreme, False)),
        },
    ),
    **_reductions("A", {"linalg_det": _DETERMINANT}),
    **_reductions(
        "x1 x2",
        {
            "cosine_similarity": ("The cosine between two vectors.", _cosine_similarity),
            "cdist _cdist_forward": ("The distance from each row to each other's.", _distances),
        },
    ),
    **_reductions(
        "input prepend append", {"diff": ("Each value less the one before it.", _difference)}
    ),
}
