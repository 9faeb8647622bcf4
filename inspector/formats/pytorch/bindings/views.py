"""Parts of a tensor that PyTorch gives as views, and the forms that write to the same parts."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from inspector.formats.pytorch.bindings.common import (
    argument,
    axis,
    entries,
    listed,
    moving,
    operand,
    rank,
    unsupported,
    with_batch,
    with_operands,
)
from inspector.formats.pytorch.bindings.layers import window
from inspector.formats.pytorch.bindings.steps import (
    TO_THE_END,
    count_up,
    full,
    moved,
    order_after_moving,
    permuted,
    positions,
    slicing,
)
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ir.formula import Formula, maximum, minimum
from inspector.ops.base.op import Op
from inspector.ops.indexing.advanced import Index
from inspector.ops.indexing.gather import Gather
from inspector.ops.indexing.placing import ColumnsToImage
from inspector.ops.indexing.scatter import Scatter
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.shape.pad import Pad
from inspector.ops.shape.reshape import Squeeze


def _slice(node: Node) -> Op:
    bounds = argument(node, "start", 0), argument(node, "end", TO_THE_END)
    return slicing(axis(node), *bounds, argument(node, "step", 1))


def _narrow(node: Node) -> Op:
    if len(node.inputs) > 1:
        raise unsupported(node, "its start in a tensor")
    start, length = node.attributes["start"], node.attributes["length"]
    to_the_end = not isinstance(start, Formula) and start < 0 and start + length == 0
    return slicing(axis(node), start, TO_THE_END if to_the_end else start + length)


def _select(node: Node) -> Op:
    along, index = axis(node), node.attributes["index"]
    line = slicing(along, index, TO_THE_END if index == -1 else index + 1)
    return moving(line.kind, lambda do, x: do(Squeeze((along,)), do(line, x)))


def _offset(node: Node) -> int:
    return argument(node, "offset", argument(node, "diagonal", 0))


def _diagonal(node: Node) -> Op:
    offset, axes = _offset(node), (axis(node, "dim1"), axis(node, "dim2", 1))
    row, column = max(-offset, 0), max(offset, 0)

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        x = permuted(x, *order_after_moving(x.ndim, axes, (-2, -1)))
        length = maximum(minimum(x.shape[-2] - row, x.shape[-1] - column), 0)
        lines = (count_up(do, start + length, start) for start in (row, column))
        return do(Index(), x, *[None] * (x.ndim - 2), *lines)

    return moving("diagonal", recipe)


def _strided(node: Node) -> Op:
    """Its strides count in PyTorch's memory, so the input has to fill that without gaps."""
    shape, strides = operand(node).shape, argument(node, "input_strides")
    if strides is None or argument(node, "input_offset", 0):
        raise unsupported(node, "an input whose place in memory is not known")
    order = sorted(range(len(shape)), key=lambda at: -strides[at])
    for place, at in enumerate(order):
        if shape[at] != 1 and strides[at] != math.prod(shape[i] for i in order[place + 1 :]):
            raise unsupported(node, "an input that has gaps in memory")

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        places = do.constant(np.int64(argument(node, "storage_offset", 0)))
        for dim, stride in zip(listed(node, "size"), listed(node, "stride"), strict=True):
            places = places.reshape(*places.shape, 1) + count_up(do, dim) * [stride]
        return do(Gather(), permuted(x, *order).reshape(-1), places)

    return moving("strided view", recipe)


def _windows(x: Proxy, along: int, size: int, step: int, gap: int = 1) -> Proxy:
    """The axis becomes two: the window's position, and the cell within it."""
    count = (x.shape[along] - (size - 1) * gap - 1) // step + 1
    starts = (count_up(x.do, count) * [step]).reshape(count, 1)
    return x.do(Gather(along), x, starts + count_up(x.do, size) * [gap])


def _unfold(node: Node) -> Op:
    along, size, step = axis(node, "dimension"), node.attributes["size"], node.attributes["step"]
    return moving("windows", lambda do, x: moved(_windows(x, along, size, step), along + 1, -1))


def _to_columns(node: Node) -> Op:
    size, sliding = listed(node, "kernel_size", 2), window(node, 2)
    margins = Pad(by_side=True, pads=(0, 0, *listed(node, "padding", 2, 0)) * 2)

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        x = do(margins, x)
        for at in (1, 0):
            x = _windows(x, 2 + at, size[at], sliding.strides[at], sliding.dilations[at])
        batch, channels, rows, _, columns, _ = x.shape
        patches = permuted(x, 0, 1, 3, 5, 2, 4)
        return patches.reshape(batch, channels * math.prod(size), rows * columns)

    return with_batch(node, moving("image to columns", recipe), 4)


def _from_columns(node: Node) -> Op:
    sliding = window(node, 2)
    op = ColumnsToImage(sliding.strides, sliding.dilations, listed(node, "padding", 2, 0) * 2)
    sizes = listed(node, "output_size", 2), listed(node, "kernel_size", 2)
    return with_batch(node, with_operands(op, *sizes), 3)


def _scatter(view: Callable[[Node], Op], node: Node) -> Op:
    """The view of the elements' numbers tells where each new value goes."""
    part = view(node)

    def recipe(do: Recorder, x: Proxy, source: Proxy) -> Proxy:
        places = do(part, positions(do, x.shape))
        return do(Scatter("each"), x.reshape(-1), source.astype(x.dtype), places).reshape(*x.shape)

    return moving(Scatter.kind, recipe)


def _embed_diagonal(node: Node) -> Op:
    offset = _offset(node)
    if node.op == "diag" and rank(node) == 2:
        return _diagonal(node)
    axes = argument(node, "dim1", -2), argument(node, "dim2", -1)

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        *outer, length = x.shape
        zeros = full(do, (*outer, *[length + abs(offset)] * 2), 0, x.dtype)
        lines = (count_up(do, at + length, at) for at in (max(-offset, 0), max(offset, 0)))
        matrices = do(Scatter("each"), zeros, x, *[None] * len(outer), *lines)
        return permuted(matrices, *order_after_moving(matrices.ndim, (-2, -1), axes))

    return moving("diagonal matrix", recipe)


_REPLACES = "A copy of the input, with new values in one part."

OPERATORS = {
    **entries(
        Family.SHAPE,
        "input",
        {
            "slice slice_copy": ("A range of one axis.", _slice),
            "narrow narrow_copy": ("A range of one axis, by its start and length.", _narrow),
            "select select_copy": ("One position of an axis.", _select),
            "diagonal diagonal_copy": ("The elements along a diagonal.", _diagonal),
            "diag diag_embed": ("Puts values along a diagonal, or reads them.", _embed_diagonal),
            "as_strided as_strided_copy": ("Reads the memory with other strides.", _strided),
            "unfold unfold_copy": ("Every window along one axis.", _unfold),
            "im2col": ("Each patch of an image, as a column.", _to_columns),
            "col2im": ("Adds patches up into an image.", _from_columns),
        },
    ),
    **entries(
        Family.SHAPE,
        "input src",
        {
            "slice_scatter": (_REPLACES, partial(_scatter, _slice)),
            "select_scatter": (_REPLACES, partial(_scatter, _select)),
            "diagonal_scatter": (_REPLACES, partial(_scatter, _diagonal)),
            "as_strided_scatter": (_REPLACES, partial(_scatter, _strided)),
        },
    ),
}
