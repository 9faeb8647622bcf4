"""Reading and writing by tensors of indices."""

import math
from functools import partial
from typing import Any

import numpy as np

from inspector.formats.pytorch.bindings.common import (
    argument,
    axis,
    common_type,
    entries,
    moving,
    promoted,
    rank,
    result_type,
    unsupported,
)
from inspector.formats.pytorch.bindings.steps import broadcast, count_up, full, reduced, sliced
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Op
from inspector.ops.base.shapes import broadcast_shapes
from inspector.ops.elementwise import arithmetic
from inspector.ops.elementwise.arithmetic import Binary
from inspector.ops.elementwise.clamp import Clamp
from inspector.ops.indexing.advanced import Index, MaskedScatter
from inspector.ops.indexing.gather import Gather, GatherElements
from inspector.ops.indexing.scatter import Scatter, ScatterCombining
from inspector.ops.indexing.search import NonZero
from inspector.ops.indexing.select import Select
from inspector.ops.recipes.composed import Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.reduction.reductions import ANY, SUM
from inspector.ops.shape.identity import StopGradient

_COMBINATIONS: dict[str, tuple[np.ufunc, float]] = {
    "add": (np.add, 0),
    "sum": (np.add, 0),
    "mean": (np.add, 0),
    "multiply": (np.multiply, 1),
    "prod": (np.multiply, 1),
    "amax": (np.maximum, -math.inf),
    "amin": (np.minimum, math.inf),
}
"""With the value that leaves any other as it is."""

_PUT_AT, _ADD_AT = Scatter("each"), ScatterCombining("each", np.add)


def _index_select(node: Node) -> Op:
    op = Gather(axis(node))
    return op if rank(node, 1) else moving(op.kind, lambda do, x, at: do(op, x, at.reshape(1)))


def _gather(node: Node) -> Op:
    if rank(node, 0) and rank(node, 1):
        return GatherElements(axis(node))
    # Where one has no dims, the other has at most one.
    return moving(Kind.GATHER, lambda do, x, at: do(Gather(), x.reshape(-1), at))


def _take_along(node: Node) -> Op:
    def recipe(do: Recorder, x: Proxy, indices: Proxy) -> Proxy:
        if "dim" not in node.attributes:
            return do(Gather(), x.reshape(-1), indices.reshape(-1))
        along = axis(node)
        others = broadcast_shapes(
            *((*v.shape[:along], *v.shape[along + 1 :]) for v in (x, indices))
        )
        both = (
            broadcast(v, (*others[:along], v.shape[along], *others[along:])) for v in (x, indices)
        )
        return do(GatherElements(along), *both)

    return moving(GatherElements.kind, recipe)


def _index_put(node: Node) -> Op:
    return promoted(node, _ADD_AT if argument(node, "accumulate") else _PUT_AT, slots=[1])


def _along_one_axis(op: Op, node: Node) -> Op:
    along, alpha = axis(node), argument(node, "alpha", 1)

    def recipe(do: Recorder, x: Proxy, index: Proxy, source: Proxy) -> Proxy:
        source = source.astype(x.dtype)
        return do(
            op, x, source if alpha == 1 else source * alpha, *[None] * along, index.reshape(-1)
        )

    return Composed(recipe, op.kind, op.traits)


def _neutral(value: float, dtype: Any) -> Any:
    if dtype.kind in "iu" and math.isinf(value):
        return np.iinfo(dtype).max if value > 0 else np.iinfo(dtype).min
    return value


def _scatter(node: Node) -> Op:
    along, how = axis(node), argument(node, "reduce", "add" if node.op == "scatter_add" else None)
    put, includes_self = Scatter(along), argument(node, "include_self", True)

    def recipe(do: Recorder, x: Proxy, index: Proxy, source: Any, value: Any = None) -> Proxy:
        updates = (source or value).astype(x.dtype)
        for at in range(updates.ndim):
            updates = sliced(updates, at, 0, index.shape[at])
        updates = broadcast(updates, index.shape)
        if how is None:
            return do(put, x, index, updates)
        function, neutral = _COMBINATIONS[how]
        combine = ScatterCombining(along, function)
        if not includes_self:
            x = do(put, x, index, full(do, index.shape, _neutral(neutral, x.dtype), x.dtype))
        result = do(combine, x, index, updates)
        if how != "mean":
            return result
        starts = full(do, x.shape, includes_self, x.dtype)
        counts = do(Clamp(1), do(combine, starts, index, full(do, index.shape, 1, x.dtype)))
        divide = arithmetic.FLOOR_DIVIDE if x.dtype.kind in "iu" else arithmetic.DIVIDE
        return do(Binary(divide), result, counts)

    return Composed(recipe, put.kind)


def _masked(do: Recorder, x: Proxy, mask: Proxy, source: Proxy | None = None) -> Proxy:
    shape = broadcast_shapes(x.shape, mask.shape)
    x, mask = broadcast(x, shape), broadcast(mask, shape)
    return do(MaskedScatter(), x, mask, source) if source else do(Index(), x, mask)


def _coordinates(do: Recorder, x: Proxy) -> tuple[Proxy, ...]:
    rows = do(NonZero(in_columns=True), x)
    return tuple(sliced(rows, 0, at, at + 1).reshape(-1) for at in range(x.ndim))


COORDINATES = Composed(_coordinates, "coordinates")


def _one_hot(node: Node) -> Op:
    count = argument(node, "num_classes", -1)
    if count == -1:
        raise unsupported(node, "no num_classes")

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        classes = count_up(do, count)
        checked = do(Gather(), classes, x.reshape(*x.shape, 1))
        return do(Binary(arithmetic.EQUAL), checked, classes).astype(result_type(node))

    return Composed(recipe, "one-hot")


def _histogram(node: Node) -> Op:
    bins, low, high = (
        argument(node, "bins", 100),
        argument(node, "min", 0),
        argument(node, "max", 0),
    )
    if low == high:
        raise unsupported(node, "no range")

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        x = do(StopGradient(), x).reshape(-1)
        inside = do(Binary(arithmetic.EQUAL), x, do(Clamp(low, high), x))
        places = do(Clamp(0, bins - 1), (x - low) * bins / (high - low)).astype(np.int64)
        places = do(Select(), inside, places, 0)
        return do(_ADD_AT, full(do, [bins], 0, x.dtype), inside.astype(x.dtype), places)

    return Composed(recipe, "histogram")


def _is_in(node: Node) -> Op:
    dtype = common_type(node)

    def recipe(do: Recorder, *inputs: Proxy | None) -> Proxy:
        x, tests = (each.astype(dtype) for each in inputs if each)
        equal = do(Binary(arithmetic.EQUAL), x.reshape(*x.shape, 1), tests.reshape(-1))
        found = reduced(equal, [-1], ANY, keep=False)
        return do(Binary(arithmetic.NOT_EQUAL), found, np.bool_(argument(node, "invert", False)))

    return Composed(recipe, "is in")


def _search(node: Node) -> Op:
    if node.input(2):
        raise unsupported(node, "a sorter")
    right, dtype = argument(node, "right") or argument(node, "side") == "right", common_type(node)
    after = Binary(arithmetic.LESS if right else arithmetic.LESS_EQUAL)

    def recipe(do: Recorder, x: Proxy, bounds: Proxy) -> Proxy:
        """It counts the bounds that come after each value, so that NaN goes to the end."""
        *outer, count = bounds.shape
        rows = bounds.reshape(*outer, 1, count) if outer else bounds
        later = do(after, x.reshape(*x.shape, 1).astype(dtype), rows.astype(dtype))
        return reduced(later.astype(np.int64), [-1], SUM, keep=False) * -1 + count

    return Composed(recipe, "bucketize")


def _embedding_bag(node: Node) -> Op:
    mode, padding = argument(node, "mode", 0), argument(node, "padding_idx", -1)
    if argument(node, "scale_grad_by_freq"):
        raise unsupported(node, "scale_grad_by_freq")
    spare = int(argument(node, "include_last_offset", False))

    def recipe(do: Recorder, table: Proxy, ids: Proxy, offsets: Proxy, weights: Any = None) -> Any:
        count, bags = ids.shape[0], offsets.shape[0] - spare
        starts = sliced(offsets, 0, 0, bags).astype(np.int64)
        begun = do(Binary(arithmetic.GREATER_EQUAL), count_up(do, count).reshape(count, 1), starts)
        bag = reduced(begun.astype(np.int64), [1], SUM, keep=False) - 1
        used = do(Binary(arithmetic.NOT_EQUAL), ids, padding).astype(table.dtype)
        rows = do(Gather(), table, ids) * (used * weights if weights else used).reshape(count, 1)
        sums = do(_ADD_AT, full(do, (bags, table.shape[1]), 0, table.dtype), rows, bag)
        sizes = do(_ADD_AT, full(do, [bags], 0, table.dtype), used, bag)
        result = sums / do(Clamp(1), sizes).reshape(bags, 1) if mode == 1 else sums
        if mode == 2:
            places = broadcast(bag.reshape(count, 1), rows.shape)
            rows = do(Select(), used.astype(bool).reshape(count, 1), rows, -math.inf)
            lowest = full(do, sums.shape, -math.inf, table.dtype)
            largest = do(ScatterCombining(0, np.maximum), lowest, places, rows)
            result = do(Select(), sizes.astype(bool).reshape(bags, 1), largest, 0)
        # The other results only serve PyTorch's backward pass.
        unused = (full(do, [max(dim, 0) for dim in t.shape], 0, t.dtype) for t in node.outputs[1:])
        return result, *unused

    return Composed(recipe, "sparse lookup")


_shape = partial(entries, Family.SHAPE)
_INDEX = "Picks elements by tensors of indices, or by a mask."

OPERATORS = {
    **_shape("input indices*", {"index _unsafe_index": (_INDEX, Index())}),
    **_shape(
        "input values indices*",
        {"index_put _unsafe_index_put": ("Writes or adds at tensors of indices.", _index_put)},
    ),
    **_shape(
        "input index",
        {
            "index_select": ("Picks slices along one axis.", _index_select),
            "gather": ("Picks an element along one axis for each index.", _gather),
            "take": (
                "Picks elements by their flat positions.",
                moving(Kind.GATHER, lambda do, x, at: do(Gather(from_end=True), x.reshape(-1), at)),
            ),
        },
    ),
    **_shape("input indices", {"take_along_dim": ("Picks elements along one axis.", _take_along)}),
    **_shape(
        "input index source",
        {
            "index_copy": ("Replaces slices of one axis.", partial(_along_one_axis, _PUT_AT)),
            "index_add": ("Adds to slices of one axis.", partial(_along_one_axis, _ADD_AT)),
        },
    ),
    **_shape(
        "input index value",
        {"index_fill": ("Fills slices of one axis.", partial(_along_one_axis, _PUT_AT))},
    ),
    **_shape(
        "input index src value",
        {
            "scatter": ("Writes an element along one axis for each index.", _scatter),
            "scatter_add scatter_reduce": ("Combines elements with those at indices.", _scatter),
        },
    ),
    **_shape(
        "input mask source",
        {
            "masked_select": ("The elements where a mask is true.", moving(Index.kind, _masked)),
            "masked_scatter": (
                "Puts a source's elements where a mask is true.",
                moving(MaskedScatter.kind, _masked),
            ),
        },
    ),
    **_shape(
        "input",
        {
            "nonzero argwhere": ("The coordinates of the elements that are not zero.", NonZero()),
            "nonzero_numpy": (
                "The coordinates of the elements that are not zero, axis by axis.",
                COORDINATES,
            ),
            "histc": ("Counts the values in bins of equal width.", _histogram),
            "one_hot": ("A row for each id, with a 1 at that position.", _one_hot),
        },
    ),
    **_shape(
        "elements element test_elements test_element",
        {"isin": ("Whether each element is among some others.", _is_in)},
    ),
    **_shape("input boundaries", {"bucketize": ("The interval of each value.", _search)}),
    **_shape(
        "input sorted_sequence sorter",
        {"searchsorted": ("Where each value belongs in a sorted list.", _search)},
    ),
    **_shape(
        "weight indices offsets per_sample_weights",
        {
            "embedding_bag _embedding_bag _embedding_bag_forward_only": (
                "Looks up rows, and combines those of each bag.",
                _embedding_bag,
            )
        },
    ),
}
