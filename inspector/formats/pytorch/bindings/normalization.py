"""Normalizations."""

from functools import partial
from typing import Any

import numpy as np

from inspector.formats.pytorch.bindings.common import (
    argument,
    entries,
    listed,
    promoted,
    rank,
    result_type,
)
from inspector.formats.pytorch.bindings.elementwise import applied
from inspector.formats.pytorch.bindings.steps import full, reduced
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op
from inspector.ops.elementwise.unary import INVERSE_SQRT, SQUARE
from inspector.ops.normalization.batch_norm import BatchNormalization
from inspector.ops.normalization.layer_norm import (
    GroupNormalization,
    InstanceNormalization,
    LayerNormalization,
    RMSNormalization,
)
from inspector.ops.recipes.composed import Adapted, Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.reduction.reductions import norm
from inspector.ops.shape.identity import StopGradient


def _epsilon(node: Node) -> float:
    return argument(node, "eps", 1e-5)


def _filled_in(do: Recorder, x: Proxy, given: Any, defaults: tuple[int, ...]) -> list[Proxy]:
    """A value for each channel, in place of the operands that are left out."""
    pairs = zip((*given, *[None] * len(defaults)), defaults, strict=False)
    return [each or full(do, x.shape[1:2], default, x.dtype) for each, default in pairs]


def _statistics(x: Proxy, axes: Any, epsilon: float) -> tuple[Proxy, Proxy]:
    """The mean, and one over the standard deviation."""
    mean = reduced(x, axes)
    return mean, applied(INVERSE_SQRT, reduced(applied(SQUARE, x - mean), axes) + epsilon)


def _batch_norm(node: Node) -> Op:
    training = bool(argument(node, "training"))
    layer = BatchNormalization(
        1,
        _epsilon(node),
        1 - argument(node, "momentum", 0.1),
        slots=(3, 4, 1, 2),
        training=training,
        stores_unbiased=True,
    )
    if len(node.outputs) == 1 and all(map(node.input, range(5))):
        return layer

    def recipe(do: Recorder, x: Proxy, *given: Proxy | None) -> Any:
        y = do(layer, x, *_filled_in(do, x, given, (1, 0, 0, 1)))
        if len(node.outputs) == 1:
            return y
        if not training:
            return y, full(do, [0], 0, x.dtype), full(do, [0], 0, x.dtype)
        measured = _statistics(x, [0, *range(2, x.ndim)], layer.epsilon)
        return y, *(do(StopGradient(), each.reshape(-1)) for each in measured)

    return Adapted.of(layer, recipe)


def _instance_norm(node: Node) -> Op:
    if not argument(node, "use_input_stats", True):
        return _batch_norm(node)
    layer = InstanceNormalization(tuple(range(2, rank(node))), _epsilon(node), 1)
    if len(node.inputs) <= 3:
        return layer
    return Adapted.of(layer, lambda do, *inputs: do(layer, *inputs[:3]))


def _trailing_axes(node: Node) -> tuple[int, ...]:
    return tuple(range(-len(listed(node, "normalized_shape")), 0))


def _layer_norm(node: Node) -> Op:
    results = tuple(range(len(node.outputs)))
    return LayerNormalization(_trailing_axes(node), _epsilon(node), results=results)


def _rms_norm(node: Node) -> Op:
    least = np.finfo(np.float64 if result_type(node) == np.float64 else np.float32).eps
    layer = RMSNormalization(_trailing_axes(node), argument(node, "eps", float(least)))
    return promoted(node, layer, slots=[0])


def _group_norm(node: Node) -> Op:
    groups = argument(node, "num_groups") or node.attributes["group"]
    layer = GroupNormalization(groups, _epsilon(node))
    if len(node.outputs) == 1 and all(map(node.input, range(3))):
        return layer

    def recipe(do: Recorder, x: Proxy, *given: Proxy | None) -> Any:
        y = do(layer, x, *_filled_in(do, x, given, (1, 0)))
        if len(node.outputs) == 1:
            return y
        measured = _statistics(x.reshape(x.shape[0], groups, -1), [2], layer.epsilon)
        return y, *(each.reshape(x.shape[0], groups) for each in measured)

    return Adapted.of(layer, recipe)


def _weight_norm(node: Node) -> Op:
    kept = argument(node, "dim", 0)
    axes = [axis for axis in range(rank(node)) if kept == -1 or axis != kept % rank(node)]
    return Composed(
        lambda do, v, g: v * (g / reduced(v, axes, norm(2))),
        "weight normalization",
        Trait.LEARNS_SCALARS,
    )


_normalizations = partial(entries, Family.NORMALIZATION)

OPERATORS = {
    **_normalizations(
        "input weight bias running_mean running_var",
        {
            "batch_norm native_batch_norm _native_batch_norm_legit "
            "_native_batch_norm_legit_no_training": (
                "Scales each channel by stored statistics.",
                _batch_norm,
            ),
            "instance_norm": (
                "Scales each channel of each sample by its own statistics.",
                _instance_norm,
            ),
        },
    ),
    **_normalizations(
        "input weight bias",
        {
            "layer_norm native_layer_norm": (
                "Scales each sample by its own statistics.",
                _layer_norm,
            ),
            "rms_norm": ("Divides each sample by its root mean square.", _rms_norm),
            "group_norm native_group_norm": (
                "Scales each group of channels by its own statistics.",
                _group_norm,
            ),
        },
    ),
    **_normalizations(
        "v g", {"_weight_norm": ("Makes weights from a direction and a length.", _weight_norm)}
    ),
}
