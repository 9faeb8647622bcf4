"""Ops that join, split, repeat and pad."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from inspector.formats.pytorch.bindings.common import (
    argument,
    axis,
    entries,
    listed,
    moving,
    promoted,
    rank,
    result_type,
    unsupported,
)
from inspector.formats.pytorch.bindings.steps import (
    TO_THE_END,
    broadcast,
    broadcast_together,
    count_up,
    sliced,
)
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ir.formula import Formula, Undecided
from inspector.kernels.arrays import reserve
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.elementwise.arithmetic import FLOOR_MODULO, Binary
from inspector.ops.indexing.diagonals import Triangle
from inspector.ops.indexing.gather import Gather
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.shape.join import Concatenate, Split, Stack, Tile, Unstack
from inspector.ops.shape.pad import Pad

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _concatenate(node: Node) -> Op:
    """An empty vector may stand among tensors of any rank, as a cache that has nothing yet."""
    dims, dtype = len(node.outputs[0].shape), result_type(node)
    op = Concatenate(argument(node, "dim", 0) % dims)
    kept = [slot for slot in range(len(node.inputs)) if rank(node, slot) == dims]
    if len(kept) == len(node.inputs):
        return promoted(node, op)
    return moving(op.kind, lambda do, *parts: do(op, *(parts[at].astype(dtype) for at in kept)))


def _stack_in_rank(least: int, along: int, node: Node) -> Op:
    def recipe(do: Recorder, *parts: Proxy) -> Proxy:
        raised = [x.reshape(*[1] * (least - x.ndim), *x.shape) for x in parts]
        joined = Concatenate(min(along, raised[0].ndim - 1))
        return do(joined, *(x.astype(result_type(node)) for x in raised))

    return moving(Kind.CONCATENATE, recipe)


def _split(node: Node) -> Op:
    count, along = len(node.outputs), axis(node)
    size = argument(node, "split_sizes", argument(node, "split_size"))
    return Split(count, along, size if isinstance(size, tuple) else (size,) * (count - 1) + (-1,))


def _chunk(node: Node) -> Op:
    count, along, chunks = len(node.outputs), axis(node), node.attributes["chunks"]

    def recipe(do: Recorder, x: Proxy) -> Any:
        size = -(-x.shape[along] // chunks)
        return do(Split(count, along, (size,) * (count - 1) + (-1,)), x)

    return moving(Split.kind, recipe)


def _tensor_split(node: Node) -> Op:
    if len(node.inputs) > 1:
        raise unsupported(node, "its places in a tensor")
    count, along = len(node.outputs), axis(node)

    def recipe(do: Recorder, x: Proxy) -> Any:
        places = argument(node, "indices")
        if places is None:
            dim = x.shape[along]
            lengths = tuple((dim + count - 1 - at) // count for at in range(count))
            return do(Split(count, along, lengths), x)
        return tuple(sliced(x, along, *span) for span in pairwise((0, *places, TO_THE_END)))

    return moving(Split.kind, recipe)


def _expand(node: Node) -> Op:
    size = listed(node, "size")

    def recipe(do: Recorder, x: Proxy, other: Proxy | None = None) -> Proxy:
        if other:
            return broadcast(x, other.shape)
        kept = [not isinstance(dim, Formula) and dim == -1 for dim in size]
        return broadcast(x, [x.shape[at] if kept[at] else size[at] for at in range(-len(size), 0)])

    return moving("broadcast", recipe)


def _meshgrid(node: Node) -> Op:
    places = list(range(len(node.inputs)))
    if argument(node, "indexing") == "xy":
        places[:2] = places[1::-1]

    def recipe(do: Recorder, *lines: Proxy) -> tuple[Proxy, ...]:
        pairs = zip(lines, places, strict=True)
        ones = (1,) * len(lines)
        return broadcast_together(do, *(x.reshape(*with_dim(ones, at, -1)) for x, at in pairs))

    return moving("broadcast", recipe)


def _repeat(node: Node) -> Op:
    counts = listed(node, "repeats" if node.op == "repeat" else "dims")

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        raised = x.reshape(*[1] * (len(counts) - x.ndim), *x.shape)
        return do(Tile(), raised, (1,) * (x.ndim - len(counts)) + counts)

    return moving(Tile.kind, recipe)


def _repeat_by_counts(node: Node, do: Recorder, *inputs: Proxy | None) -> Proxy:
    """Given only the counts, it repeats their positions."""
    if do.only_shapes:
        raise Undecided("the sum of the counts")
    *values, counts = (each for each in inputs if each)
    x = values[0] if values else count_up(do, counts.shape[0])
    x, along = (x, axis(node)) if "dim" in node.attributes else (x.reshape(-1), 0)
    reserve([counts.data.max(initial=0), x.shape[along]], bool)
    return do(Gather(along), x, np.arange(x.shape[along]).repeat(counts.data))


def _repeat_each(node: Node) -> Op:
    if "repeats" not in node.attributes:
        return moving("repeat each", partial(_repeat_by_counts, node))
    count = node.attributes["repeats"]

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        x, along = (x, axis(node)) if "dim" in node.attributes else (x.reshape(-1), 0)
        dim = x.shape[along]
        column = x.reshape(*with_dim(x.shape, along, dim, 1))
        copies = broadcast(column, with_dim(x.shape, along, dim, count))
        return copies.reshape(*with_dim(x.shape, along, dim * count))

    return moving("repeat each", recipe)


def _roll(node: Node) -> Op:
    axes = listed(node, "dims")

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        rolled = x if axes else x.reshape(-1)
        for along, shift in zip(axes or (0,), listed(node, "shifts"), strict=True):
            dim = rolled.shape[along]
            sources = do(Binary(FLOOR_MODULO), count_up(do, dim) - [shift], [dim])
            rolled = do(Gather(along % rolled.ndim), rolled, sources)
        return rolled if axes else rolled.reshape(*x.shape)

    return moving("roll", recipe)


def _pad(mode: str, node: Node) -> Op:
    """The margins are listed from the last axis backward."""
    margins = listed(node, "pad" if "pad" in node.attributes else "padding")
    mode, untouched = argument(node, "mode", mode), (0,) * (rank(node) - len(margins) // 2)
    if mode != "constant" and any(not isinstance(m, Formula) and m < 0 for m in margins):
        raise unsupported(node, f"negative margins in the mode {mode}")
    pads = (*untouched, *margins[::2][::-1], *untouched, *margins[1::2][::-1])
    return Pad(_PAD_MODES[mode], by_side=True, pads=pads, value=argument(node, "value", 0))


def _triangle(node: Node) -> Op:
    op, diagonal = Triangle(upper=node.op == "triu"), argument(node, "diagonal", 0)
    return moving(op.kind, lambda do, x: do(op, x, [diagonal]))


_shape = partial(entries, Family.SHAPE)
_PADS = "Adds margins around the values."

OPERATORS = {
    **_shape(
        "tensors*",
        {
            "cat concat concatenate": ("Joins tensors along an axis.", _concatenate),
            "stack": (
                "Joins tensors along a new axis.",
                lambda node: promoted(node, Stack(argument(node, "dim", 0))),
            ),
            "hstack": ("Joins tensors side by side.", partial(_stack_in_rank, 1, 1)),
            "vstack": ("Joins tensors one below another.", partial(_stack_in_rank, 2, 0)),
            "broadcast_tensors": (
                "Repeats tensors to one shape.",
                moving("broadcast", broadcast_together),
            ),
            "meshgrid": ("Spreads vectors over a grid.", _meshgrid),
        },
    ),
    **_shape(
        "input",
        {
            "split split_with_sizes split_copy split_with_sizes_copy unsafe_split": (
                "Cuts an axis into parts of given lengths.",
                _split,
            ),
            "chunk unsafe_chunk": ("Cuts an axis into a number of parts.", _chunk),
            "tensor_split": ("Cuts an axis evenly, or at given places.", _tensor_split),
            "unbind unbind_copy": (
                "Gives each slice along an axis.",
                lambda node: Unstack(axis(node), len(node.outputs)),
            ),
            "expand expand_copy broadcast_to": ("Repeats axes of size 1.", _expand),
            "repeat tile": ("Repeats the whole tensor.", _repeat),
            "repeat_interleave": ("Repeats each element.", _repeat_each),
            "roll": ("Shifts the elements, and wraps them around.", _roll),
            "pad constant_pad_nd": (_PADS, partial(_pad, "constant")),
            "reflection_pad1d reflection_pad2d reflection_pad3d": (_PADS, partial(_pad, "reflect")),
            "replication_pad1d replication_pad2d replication_pad3d": (
                _PADS,
                partial(_pad, "replicate"),
            ),
            "tril": ("Keeps the lower triangle of each matrix.", _triangle),
            "triu": ("Keeps the upper triangle of each matrix.", _triangle),
        },
    ),
    **_shape("input other", {"expand_as": ("Repeats to the shape of another tensor.", _expand)}),
}
