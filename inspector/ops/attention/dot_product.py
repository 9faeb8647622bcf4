"""Scaled dot-product attention: softmax(scale × query @ keyᵀ + mask) @ value."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Node, Shape
from inspector.kernels.arrays import reserve, widened
from inspector.ops.base.backward import BackwardContext, InputGradients, summed_to
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.base.shape_rules import differ, shape_rule
from inspector.ops.base.shapes import broadcast_shapes
from inspector.ops.base.worked_sums import largest, some_of
from inspector.ops.base.worksheet import Worksheet, grid_of, number


class Heads(NamedTuple):
    """The operands of `Attention`, in order."""

    query: Array
    """(..., heads, queries, size)"""
    key: Array
    """(..., key heads, keys, size). Neighbouring heads share a key head if there are fewer."""
    value: Array
    """(..., key heads, keys, value size)"""
    mask: Array | None = None
    """Floats to add to the scores, or booleans that are true where a query may look."""
    offset: Array | None = None
    """The first query's position among the keys, such as the length of a cache; 0 by default."""
    lengths: Array | None = None
    """How many keys are not padding. It broadcasts to the scores, as the two above do."""
    sink: Array | None = None
    """The score of one more key, whose value is zero. It takes its share from the others."""


class Attention(Op):
    """Each query gives a mean of the values, weighted by how well their keys match it.

    A query that may look at no key gives zeros.
    """

    causal: bool = False
    scale: float | None = None
    """By default, 1 ÷ √(head size)."""
    softcap: float = 0.0
    """If it is positive, scores become softcap × tanh(score ÷ softcap) before they are masked."""
    window: tuple[int | None, int | None] = (None, None)
    """How many keys before and after its own position a query sees; None for all of them."""

    kind = Kind.ATTENTION
    traits = Trait.HAS_MACS

    def scale_for(self, size: int) -> float:
        return 1 / math.sqrt(max(size, 1)) if self.scale is None else self.scale

    def products(self, heads: Heads) -> Array:
        query, key = widened(heads.query), widened(heads.key)
        reserve(_scores_shape(query.shape, key.shape), query.dtype)
        return _grouped_product(query * self.scale_for(query.shape[-1]), key.swapaxes(-1, -2))

    def capped(self, heads: Heads) -> Array:
        scores = self.products(heads)
        return np.tanh(scores / self.softcap) * self.softcap if self.softcap > 0 else scores

    def masked(self, heads: Heads) -> Array:
        scores = self.capped(heads)
        if heads.mask is not None and heads.mask.dtype != bool:
            scores += heads.mask
        for hidden in self._hidden(heads, *scores.shape[-2:]):
            np.copyto(scores, -np.inf, where=hidden)
        return scores

    def _hidden(self, heads: Heads, queries: int, keys: int) -> list[Array]:
        before, after = self.window[0], 0 if self.causal else self.window[1]
        key = np.arange(keys)
        own = np.arange(queries)[:, None] + (0 if heads.offset is None else heads.offset)
        hidden = [] if heads.mask is None or heads.mask.dtype != bool else [~heads.mask]
        if before is not None:
            hidden.append(key < own - before)
        if after is not None:
            hidden.append(key > own + after)
        if heads.lengths is not None:
            hidden.append(key >= heads.lengths)
        return hidden

    def attention_probabilities(self, *inputs: Any) -> Array:
        heads = Heads(*inputs)
        scores = self.masked(heads)
        top = scores.max(-1, keepdims=True, initial=-np.inf)
        if heads.sink is not None:
            top = np.maximum(top, heads.sink)
        scores -= np.where(np.isneginf(top), 0, top)
        exps = np.exp(scores, out=scores)
        total = exps.sum(-1, keepdims=True)
        if heads.sink is not None:
            total += np.exp(heads.sink - top)
        exps /= np.where(total == 0, 1, total)
        return exps

    def forward(self, *inputs: Any) -> Array:
        heads = Heads(*inputs)
        mixed = _grouped_product(self.attention_probabilities(*heads), widened(heads.value))
        return mixed.astype(heads.query.dtype, copy=False)

    def backward(self, step: BackwardContext) -> InputGradients:
        heads = Heads(*step.inputs)
        query, key, value = heads[:3]
        probabilities = self.attention_probabilities(*heads)
        to_probabilities = _grouped_product(step.dy, value.swapaxes(-1, -2))
        mean = (to_probabilities * probabilities).sum(-1, keepdims=True)
        to_masked = (to_probabilities - mean) * probabilities
        to_products = to_masked * self.scale_for(query.shape[-1])
        if self.softcap > 0:
            to_products *= 1 - (self.capped(heads) / self.softcap) ** 2
        return {
            0: _grouped_product(to_products, key),
            1: _summed_over_groups(to_products.swapaxes(-1, -2) @ query, key.shape),
            2: _summed_over_groups(probabilities.swapaxes(-1, -2) @ step.dy, value.shape),
            3: None if heads.mask is None or heads.mask.dtype == bool else to_masked,
            4: None,
            5: None,
            6: mean * (probabilities.sum(-1, keepdims=True) - 1),
        }

    @shape_rule
    def shapes(self, query: Shape, key: Shape, value: Shape, *_: Any) -> list[Shape]:
        *leading, queries, keys = _scores_shape(query, key)
        if differ(keys, value[-2]):
            raise ModelError(f"there are {keys} keys but {value[-2]} values")
        return [(*_leading_dims((*leading, queries, keys), value), queries, value[-1])]

    def macs(self, inputs: Sequence[Any], outputs: Sequence[Shape]) -> list[Product]:
        """Masked scores count too, as they do where attention is spelled out."""
        query, key, value = inputs[:3]
        scores = {"queries": math.prod(_scores_shape(query, key)[:-1]), "keys": key[-2]}
        return [scores | {"head size": query[-1]}, scores | {"value size": value[-1]}]

    def arguments(self, node: Node) -> dict[str, str]:
        query, key = (tensor.shape if tensor else None for tensor in node.inputs[:2])
        heads, key_heads = (each[-3] if each and len(each) > 2 else None for each in (query, key))
        return self.described(heads, key_heads, query[-1] if query else None)

    def described(self, heads: Any, key_heads: Any, size: Any) -> dict[str, str]:
        """The summary's entries. A count that is not known is left out."""
        entries = {
            "heads": heads,
            "key_value_heads": None if key_heads == heads else key_heads,
            "head_size": size,
            "causal": str(self.causal).lower(),
            "scale": number(self.scale_for(size)) if isinstance(size, int) else self.scale,
        }
        return {label: str(entry) for label, entry in entries.items() if entry is not None}

    def explain(self, sheet: Worksheet) -> None:
        self.narrate(sheet, Heads(*sheet.inputs), sheet.index, value_slot=2)

    def narrate(
        self, sheet: Worksheet, heads: Heads, index: Shape, value_slot: int | None = None
    ) -> None:
        """Works out the result at `index`. `value_slot` is given if the values are an operand."""
        *leading, query, feature = index
        result = self.forward(*heads).shape[:-2]
        scores, shares = (
            np.broadcast_to(each, result + each.shape[-2:])[(*leading, query)].astype(np.float64)
            for each in (self.masked(heads), self.attention_probabilities(*heads))
        )
        # A head of values serves a run of neighbouring heads; broadcasting is the longest run.
        dims = list(zip(leading[::-1], result[::-1], heads.value.shape[-3::-1], strict=False))
        head = tuple(at * own // full for at, full, own in dims[::-1])
        values = heads.value[(*head, slice(None), feature)].astype(np.float64)
        keys = largest(shares)[:, None]
        if keys.size:
            sheet.table(
                f"{some_of(len(keys), len(shares), 'keys')}, as query {query} weighs them",
                keys[:, 0],
                grid_of("score", scores[keys]),
                grid_of("probability", shares[keys], "→"),
                grid_of("value", values[keys], "×")
                if value_slot is None
                else sheet.grid("value", value_slot, (*head, keys, feature), "×"),
                grid_of("products", (shares * values)[keys], "="),
            )
        scale = self.scale_for(heads.query.shape[-1])
        sheet.step("scale", "a score is query · key × this, and is then masked", scale)
        seen = np.isfinite(scores)
        formula = f"of {len(scores):,}; the softmax of their scores gives the probabilities"
        sheet.step("keys in sight", formula, seen.sum())
        sheet.step("weighted mean", "the sum of probability × value", sheet.total(shares * values))


def _shares_heads(left: Shape, right: Shape) -> bool:
    if min(len(left), len(right)) < 3 or 1 in (left[-3], right[-3]):
        return False
    if not differ(left[-3], right[-3]):
        return False
    if not right[-3] or left[-3] % right[-3]:
        raise ModelError(f"{left[-3]} heads cannot share {right[-3]} heads of keys and values")
    return True


def _leading_dims(left: Shape, right: Shape) -> Shape:
    shared = _shares_heads(left, right)
    return broadcast_shapes(left[:-2], (*right[:-3], 1) if shared else right[:-2])


def _scores_shape(query: Shape, key: Shape) -> Shape:
    if min(len(query), len(key)) < 2 or differ(query[-1], key[-1]):
        raise ModelError(f"queries of shape {query} do not fit keys of shape {key}")
    return (*_leading_dims(query, key), query[-2], key[-2])


def _grouped_product(left: Array, right: Array) -> Array:
    """left @ right, where each head of `right` may serve several of `left`."""
    if not _shares_heads(left.shape, right.shape):
        return left @ right
    *batch, heads, rows, depth = left.shape
    groups = right.shape[-3]
    product = left.reshape(*batch, groups, heads // groups * rows, depth) @ right
    return product.reshape(*product.shape[:-3], heads, rows, right.shape[-1])


def _summed_over_groups(gradient: Array, shape: Shape) -> Array:
    if _shares_heads(gradient.shape, shape):
        *batch, heads, rows, columns = gradient.shape
        gradient = gradient.reshape(*batch, shape[-3], heads // shape[-3], rows, columns).sum(-3)
    return summed_to(gradient, shape)
