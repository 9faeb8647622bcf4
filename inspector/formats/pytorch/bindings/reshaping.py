"""Ops that keep every element: views, transposes, copies and conversions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from inspector.formats.pytorch.bindings.common import (
    Binder,
    argument,
    axis,
    entries,
    listed,
    moving,
    operand,
    rank,
    result_type,
    with_operands,
)
from inspector.formats.pytorch.bindings.steps import broadcast, order_after_moving, permuted
from inspector.formats.table import Family
from inspector.ir import Node, Shape
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.elementwise.cast import Bitcast, Cast
from inspector.ops.recipes.composed import Adapted, Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.shape.blocks import DepthToSpace, SpaceToDepth
from inspector.ops.shape.identity import Identity, StopGradient
from inspector.ops.shape.reshape import ExpandDims, Reshape, Reverse, Transpose


def _reshaping(rule: Callable[..., Shape]) -> Binder:
    """`rule` takes the node and the shapes of its operands, and gives the new shape."""

    def bind(node: Node) -> Op:
        def recipe(do: Recorder, *inputs: Proxy) -> Proxy:
            return inputs[0].reshape(*rule(node, *(each.shape for each in inputs)))

        return Composed(recipe, Kind.RESHAPE, Reshape.traits)

    return bind


def _view(node: Node) -> Op:
    if argument(node, "overload") != "dtype":
        return Reshape(listed(node, "size" if "size" in node.attributes else "shape"))
    op, ratio = (
        Bitcast(result_type(node)),
        result_type(node).itemsize / operand(node).dtype.itemsize,
    )

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        if ratio > 1:
            return do(op, x.reshape(*x.shape[:-1], -1, int(ratio)))
        return do(op, x).reshape(*x.shape[:-1], -1)

    return op if ratio == 1 else Adapted.of(op, recipe)


def _flattened(node: Node, shape: Shape) -> Shape:
    first, last = axis(node, "start_dim"), axis(node, "end_dim", -1)
    return *shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :]


def _squeezed(node: Node, shape: Shape) -> Shape:
    """The declared dims decide, since a dynamic one stays even when it comes to 1."""
    declared = operand(node).shape
    axes = listed(node, "dim") if "dim" in node.attributes else range(len(shape))
    dropped = {at % len(shape) for at in axes if shape and declared[at] == 1}
    return tuple(dim for at, dim in enumerate(shape) if at not in dropped)


def _swap(node: Node, first: int, second: int) -> Op:
    order = list(range(rank(node)))
    if len(order) > 1:
        order[first], order[second] = order[second], order[first]
    return Transpose(tuple(order))


def _transpose(node: Node) -> Op:
    names = ("axis0", "axis1") if node.op == "swapaxes" else ("dim0", "dim1")
    return _swap(node, *(node.attributes[name] for name in names))


def _move_axes(node: Node) -> Op:
    ends = listed(node, "source"), listed(node, "destination")
    return Transpose(order_after_moving(rank(node), *ends) if rank(node) else ())


def _convert(node: Node) -> Op:
    if len(node.inputs) == 1 and operand(node).dtype == result_type(node):
        return Identity()
    return Cast(result_type(node))


def _copy(do: Recorder, target: Proxy, source: Proxy) -> Proxy:
    spare = max(source.ndim - target.ndim, 0)
    return broadcast(source.reshape(*source.shape[spare:]).astype(target.dtype), target.shape)


def _pixel_shuffle(layer: Any, name: str, node: Node) -> Op:
    op = layer(node.attributes[name], channels_first=True, depth_first=True)

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        result = do(op, x.reshape(math.prod(x.shape[:-3]), *x.shape[-3:]))
        return result.reshape(*x.shape[:-3], *result.shape[1:])

    return op if rank(node) == 4 else Adapted.of(op, recipe)


def _channel_shuffle(node: Node) -> Op:
    def recipe(do: Recorder, x: Proxy) -> Proxy:
        groups = node.attributes["groups"]
        split = x.reshape(x.shape[0], groups, x.shape[1] // groups, math.prod(x.shape[2:]))
        return permuted(split, 0, 2, 1, 3).reshape(*x.shape)

    return moving("channel shuffle", recipe)


_shape = partial(entries, Family.SHAPE)
_COPY = "Fills a tensor with the values of another.", moving("broadcast", _copy)

OPERATORS = {
    **_shape(
        "input",
        {
            "view reshape _unsafe_view view_copy _reshape_alias": (
                "The same elements in a new shape.",
                _view,
            ),
            "flatten": ("Merges a range of axes.", _reshaping(_flattened)),
            "ravel": ("Merges all the axes.", Reshape((-1,))),
            "unflatten": (
                "Splits an axis into several.",
                _reshaping(lambda node, s: with_dim(s, axis(node), *listed(node, "sizes"))),
            ),
            "squeeze squeeze_copy": ("Drops axes of size 1.", _reshaping(_squeezed)),
            "unsqueeze unsqueeze_copy": (
                "Adds an axis of size 1.",
                lambda node: ExpandDims(listed(node, "dim")),
            ),
            "permute permute_copy": (
                "Reorders the axes.",
                lambda node: Transpose(tuple(at % rank(node) for at in listed(node, "dims"))),
            ),
            "transpose transpose_copy swapaxes swapdims": ("Swaps two axes.", _transpose),
            "t t_copy mT": ("Swaps the last two axes.", partial(_swap, first=-2, second=-1)),
            "numpy_T": (
                "Reverses the order of the axes.",
                lambda node: Transpose(tuple(reversed(range(rank(node))))),
            ),
            "movedim moveaxis": ("Moves axes to other places.", _move_axes),
            "flip": (
                "Reverses the elements along some axes.",
                lambda node: with_operands(Reverse(), listed(node, "dims")),
            ),
            "clone contiguous alias alias_copy lift_fresh lift_fresh_copy positive resolve_conj "
            "resolve_neg": ("Passes the values on as they are.", Identity()),
            "detach detach_copy": ("Passes the values on, but no gradient back.", StopGradient()),
            "pixel_shuffle": (
                "Moves channels into blocks of pixels.",
                partial(_pixel_shuffle, DepthToSpace, "upscale_factor"),
            ),
            "pixel_unshuffle": (
                "Moves blocks of pixels into channels.",
                partial(_pixel_shuffle, SpaceToDepth, "downscale_factor"),
            ),
            "channel_shuffle": ("Interleaves groups of channels.", _channel_shuffle),
            "view_as_real": (
                "Gives complex numbers as pairs of real ones.",
                lambda node: Bitcast(result_type(node)),
            ),
            "view_as_complex": (
                "Gives pairs of real numbers as complex ones.",
                lambda node: Bitcast(result_type(node)),
            ),
            "item _local_scalar_dense": ("The one element of a tensor.", Reshape(())),
        },
    ),
    **_shape(
        "input other",
        {
            "view_as reshape_as": (
                "The same elements in the shape of another tensor.",
                _reshaping(lambda node, shape, other: other),
            ),
            "to _to_copy type_as": ("Converts to another type.", _convert),
        },
    ),
    **_shape("input src", {"copy": _COPY}),
    **_shape("input value", {"fill": _COPY}),
}
