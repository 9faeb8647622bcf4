"""A decoder's attention layer, whose cache is a buffer that each sample fills to its own length."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import RunError
from inspector.ir import Array, Shape
from inspector.ir.formula import maximum
from inspector.kernels.arrays import reserve
from inspector.ops.attention.dot_product import Heads
from inspector.ops.attention.layer import AttentionLayer, HeadShapes, cut, split, split_shape
from inspector.ops.attention.rotary import Rotation, at_positions
from inspector.ops.base.op import Operand, Product
from inspector.ops.base.shape_rules import known, padded_operands, with_dim
from inspector.ops.normalization.layer_norm import RMSNormalization
from inspector.ops.recipes.composite import Steps


class _Operands(NamedTuple):
    query: Any
    """With the keys and the values beside it, if those are omitted."""
    key: Any
    value: Any
    past_key: Any
    past_value: Any
    last: Any
    """The position of each sample's last token."""
    total: Any
    """The most tokens that a sample has, with the cached ones."""
    cos: Any
    sin: Any
    positions: Any
    score_bias: Any
    sinks: Any
    key_scale: Any
    value_scale: Any
    query_gain: Any
    key_gain: Any

    @classmethod
    def of(cls, inputs: Sequence[Any]) -> "_Operands":
        return cls(*padded_operands(inputs, len(cls._fields)))


class GroupedQueryAttention(AttentionLayer):
    """In a first pass, all tokens are new and any padding follows them. Later passes have none."""

    rotation: Rotation | None = None
    has_sink: bool = False
    """Whether the softmax has a sink with a score of 0, where no operand gives the sinks."""
    epsilons: tuple[float, float] = (1e-6, 1e-6)
    """For the RMS normalization of the queries and of the keys, if there are gains for them."""

    shape_inputs = (6,)
    frozen_inputs = (7, 8)

    def _widths(self, packed: int) -> list[int]:
        counts = self.heads, self.key_heads, self.key_heads
        return [packed // sum(counts) * count for count in counts]

    def _new_heads(self, steps: Steps, given: _Operands) -> list[Array]:
        parts: Sequence[Array] = given[:3]
        if given.key is None:
            parts = cut(steps, given.query, self._widths(given.query.shape[-1]))
        counts = self.heads, self.key_heads, self.key_heads
        heads = [split(steps, x, count) for x, count in zip(parts, counts, strict=True)]
        for slot, gain in enumerate((given.query_gain, given.key_gain)):
            if gain is not None:
                heads[slot] = steps(RMSNormalization((-1,), self.epsilons[slot]), heads[slot], gain)
        return heads

    def arranged(self, steps: Steps, *inputs: Any) -> Heads:
        given = _Operands.of(inputs)
        query, key, value = self._new_heads(steps, given)
        tokens, total, lengths = query.shape[2], given.total.item(), given.last.reshape(-1) + 1
        is_first = tokens == total
        starts = np.zeros_like(lengths) if is_first else lengths - tokens
        cached = 0 if given.past_key is None else given.past_key.shape[2]
        room = max(total, cached)
        if ((starts < 0) | (starts > cached) | (lengths < 1) | (lengths > room)).any():
            raise RunError(
                f"sequences of {lengths.tolist()} tokens do not fit {cached} cached tokens, "
                f"{tokens} new ones and a total of {total}"
            )
        if self.rotation:
            positions = starts[:, None] + np.arange(tokens)
            if given.positions is not None:
                positions = positions + given.positions.flat[0] if is_first else given.positions
            angles = [at_positions(steps, t, positions[:, None]) for t in (given.cos, given.sin)]
            query, key = (steps(self.rotation, x, *angles) for x in (query, key))

        def written(new: Array, past: Array | None = None) -> Array:
            reserve(shape := with_dim(new.shape, 2, room), new.dtype)
            buffer = np.zeros(shape, new.dtype)
            for sample, start in enumerate(starts):
                if past is not None:
                    buffer[sample, :, :start] = past[sample, :, :start]
                buffer[sample, :, start : start + tokens] = new[sample]
            return buffer

        key, value = (
            steps.move(written, new, *([] if past is None else [past]))
            for new, past in ((key, given.past_key), (value, given.past_value))
        )
        bias, sink = given.score_bias, np.zeros((), np.float32) if self.has_sink else None
        if bias is not None:
            widths = [(0, 0)] * 3 + [(0, max(room - bias.shape[3], 0))]
            bias = steps.move(lambda short: np.pad(short, widths)[..., :room], bias)
        if given.sinks is not None:
            sink = steps.move(lambda each: each.reshape(-1, 1, 1), given.sinks)
        offsets, ends = (each.reshape(-1, 1, 1, 1) for each in (starts, lengths))
        return Heads(query, key, value, bias, offsets, ends, sink)

    def head_shapes(self, *inputs: Any) -> HeadShapes:
        """For the new tokens alone: how many keys there are rests on a value."""
        given = _Operands.of(inputs)
        parts: Sequence[Shape] = given[:3]
        if given.key is None:
            parts = [(*given.query[:2], width) for width in self._widths(given.query[2])]
        return HeadShapes(*map(split_shape, parts, (self.heads, self.key_heads, self.key_heads)))

    def _with_keys(self, inputs: Sequence[Any], keys: int) -> HeadShapes:
        query, key, value = self.head_shapes(*inputs)
        return HeadShapes(query, with_dim(key, 2, keys), with_dim(value, 2, keys))

    def shapes(self, *inputs: Operand | None) -> list[Shape]:
        shapes, given = [operand and operand.shape for operand in inputs], _Operands.of(inputs)
        total = known(given.total)
        if total is None:
            return self.result_shapes(self.head_shapes(*shapes), flat=True)[:1]
        room = maximum(total.item(), given.past_key.shape[2] if given.past_key else 0)
        return self.result_shapes(self._with_keys(shapes, room), flat=True)

    def macs(self, inputs: Sequence[Any], outputs: Sequence[Shape]) -> list[Product]:
        """The whole buffer counts, however far it is filled."""
        past = _Operands.of(inputs).past_key
        keys = outputs[1][2] if len(outputs) > 1 else inputs[0][1] + (past[2] if past else 0)
        return self.attention.macs(self._with_keys(inputs, keys), outputs)
