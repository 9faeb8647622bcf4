"""Attention layers whose cache grows by the new keys and values."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.errors import UnsupportedError
from inspector.ir import Array, Shape
from inspector.ops.attention.dot_product import Heads
from inspector.ops.attention.layer import (
    AttentionLayer,
    HeadShapes,
    after_past,
    cut,
    shape_after_past,
    split,
    split_shape,
)
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Product
from inspector.ops.base.shape_rules import padded_operands
from inspector.ops.elementwise.arithmetic import ADD, Binary
from inspector.ops.linear.matmul import MatrixProduct
from inspector.ops.recipes.composite import Steps

_ADD = Binary(ADD)


class CachedAttention(AttentionLayer):
    """Operands: query, key, value, mask, past key, past value, and the count of true keys.

    With that count, the queries are the last of those keys. A short mask hides the keys past it.
    """

    def arranged(self, steps: Steps, *inputs: Any) -> Heads:
        query, key, value, mask, past_key, past_value, lengths = padded_operands(inputs, 7)
        query = split(steps, query, self.heads)
        key = after_past(steps, past_key, split(steps, key, self.key_heads))
        value = after_past(steps, past_value, split(steps, value, self.key_heads))
        offset = None if past_key is None else np.array(past_key.shape[2])
        if lengths is not None:
            lengths = lengths.reshape(-1, 1, 1, 1)
            offset = lengths - query.shape[2] if offset is None else offset
        if mask is not None and mask.ndim and (covered := mask.shape[-1]) < key.shape[2]:
            widths = [(0, 0)] * (mask.ndim - 1) + [(0, key.shape[2] - covered)]
            mask = steps.move(lambda short: np.pad(short, widths), mask)
            lengths = np.minimum(covered, covered if lengths is None else lengths)
        return Heads(query, key, value, mask, offset, lengths)

    def head_shapes(self, *inputs: Any) -> HeadShapes:
        query, key, value, _, past_key, past_value = padded_operands(inputs, 6)
        return HeadShapes(
            split_shape(query, self.heads),
            shape_after_past(past_key, split_shape(key, self.key_heads)),
            shape_after_past(past_value, split_shape(value, self.key_heads)),
        )


class _PaddedAttention(AttentionLayer):
    """A layer whose padding is given in integers, and only lowers the scores."""

    penalty: float = -10000.0
    """What is added to the score of a key that is padding."""

    def _with_masks(self, steps: Steps, heads: Heads, new: int, padding: Any, bias: Any) -> Heads:
        """`new` counts the keys that were not in the cache."""
        (batch, _, queries, _), keys = heads.query.shape, heads.key.shape[2]
        mask = bias
        if padding is not None:
            seen = _unpadded(padding, batch, keys)
            lowered = np.where(seen, 0, self.penalty).astype(np.float32)
            mask = lowered if bias is None else steps(_ADD, lowered, bias)
        # A lone query is the latest token, and sees every key.
        return heads._replace(mask=mask, offset=np.array(keys - (new if queries > 1 else 1)))


def _unpadded(padding: Array, batch: int, keys: int) -> Array:
    """From flags for the keys; or from each sample's end, and then perhaps each one's start."""
    if padding.ndim in (2, 3):
        return (padding > 0).reshape(len(padding), 1, -1, padding.shape[-1])
    if padding.shape not in ((batch,), (2 * batch,)):
        raise UnsupportedError(f"there is no kernel for a padding mask of shape {padding.shape}")
    ends, *starts = padding.reshape(-1, batch, 1, 1, 1)
    return (np.arange(keys) < ends) & (np.arange(keys) >= (starts[0] if starts else 0))


class MultiHeadAttention(_PaddedAttention):
    """Operands: query, key, value, their joint bias, padding, score bias, past key, past value.

    Keys and values that come as heads have had their bias already.
    """

    def arranged(self, steps: Steps, *inputs: Any) -> Heads:
        *parts, bias, padding, score_bias, past_key, past_value = padded_operands(inputs, 8)
        shapes = self.head_shapes(*(x if x is None else x.shape for x in parts))
        if bias is not None:
            biases = cut(steps, bias, [self.heads * shape[3] for shape in shapes])
            pairs = zip(parts, biases, strict=True)
            parts = [steps(_ADD, x, own) if x.ndim == 3 else x for x, own in pairs]
        query, key, value = (split(steps, x, self.heads) for x in parts)
        heads = Heads(query, after_past(steps, past_key, key), after_past(steps, past_value, value))
        return self._with_masks(steps, heads, key.shape[2], padding, score_bias)

    def head_shapes(self, *inputs: Any) -> HeadShapes:
        *parts, _, _, _, past_key, past_value = padded_operands(inputs, 8)
        if None in parts:
            raise UnsupportedError("there is no kernel for keys and values packed in one operand")
        query, key, value = (split_shape(shape, self.heads) for shape in parts)
        return HeadShapes(
            query, shape_after_past(past_key, key), shape_after_past(past_value, value)
        )


class SelfAttention(_PaddedAttention):
    """Operands: input, weights, bias, padding, past, score bias.

    One dense layer makes the queries, keys and values. The cache is the keys stacked on the values.
    """

    widths: tuple[int, ...] = ()
    """Of the queries, the keys and the values, if they are not all alike."""

    def _widths(self, weights: Shape) -> tuple[int, ...]:
        return self.widths or (weights[1] // 3,) * 3

    def _projected(self, steps: Steps, *inputs: Any) -> tuple[Array, Any, Any, Any]:
        """The dense layer's result, the padding, the past and the score bias."""
        x, weights, bias, padding, past, score_bias = padded_operands(inputs, 6)
        return steps(MatrixProduct(), x, weights, bias), padding, past, score_bias

    def _past(self, inputs: Sequence[Any]) -> Any:
        return padded_operands(inputs, 5)[4]

    def arranged(self, steps: Steps, *inputs: Any) -> Heads:
        projected, padding, past, score_bias = self._projected(steps, *inputs)
        parts = cut(steps, projected, self._widths(inputs[1].shape))
        query, key, value = (split(steps, x, self.heads) for x in parts)
        if past is not None:
            key = after_past(steps, steps.move(lambda both: both[0], past), key)
            value = after_past(steps, steps.move(lambda both: both[1], past), value)
        heads = Heads(query, key, value)
        return self._with_masks(steps, heads, query.shape[2], padding, score_bias)

    def head_shapes(self, *inputs: Any) -> HeadShapes:
        widths, past = self._widths(inputs[1]), self._past(inputs)
        query, key, value = (split_shape((*inputs[0][:2], n), self.heads) for n in widths)
        return HeadShapes(query, shape_after_past(past, key), shape_after_past(past, value))

    def caches(self, steps: Steps, heads: Heads) -> tuple[Array, ...]:
        return (steps.move(lambda *both: np.stack(both), heads.key, heads.value),)

    def cache_shapes(self, heads: HeadShapes) -> list[Shape]:
        return [(2, *heads.key)]

    def macs(self, inputs: Sequence[Any], outputs: Sequence[Shape]) -> list[Product]:
        depth, width = inputs[1]
        dense = {"tokens": math.prod(inputs[0][:2]), "outputs": width, "depth": depth}
        return [dense, *super().macs(inputs, outputs)]


class QuantizedSelfAttention(SelfAttention):
    """Its dense layer is on 8-bit integers, and the rest is in floats.

    Operands: input, weights, bias, their two scales, padding, their two zero points, past.
    """

    traits = Trait.HAS_MACS | Trait.ROUNDS

    def _projected(self, steps: Steps, *inputs: Any) -> tuple[Array, Any, Any, Any]:
        x, weights, bias, x_scale, scales, padding, *zeros, past = padded_operands(inputs, 9)
        left, right = (
            stored.astype(np.float64) - (0 if zero is None else zero)
            for stored, zero in zip((x, weights), zeros, strict=True)
        )
        return (left @ right).astype(bias.dtype) * (x_scale * scales) + bias, padding, past, None

    def _past(self, inputs: Sequence[Any]) -> Any:
        return padded_operands(inputs, 9)[8]

    def backward(self, step: BackwardContext) -> InputGradients:
        return {}
